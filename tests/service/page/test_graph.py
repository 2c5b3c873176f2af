"""The Graph view, in Chromium."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.service.page.browsing import button, card, downloaded

pytestmark = pytest.mark.browser


def test_the_graph_goes_from_models_to_columns_to_axioms(page, address):
    page.goto(address)
    card(page, "fct_orders").click()
    details = page.get_by_role("complementary", name="Details")
    expect(details).to_contain_text("models/marts/fct_orders.sql")
    expect(details).to_contain_text("order_total_is_not_negative")
    expect(card(page, "shop.orders")).to_have_class(re.compile("lit"))
    expect(card(page, "shop.refunds")).not_to_have_class(re.compile("lit"))

    button(page, "Columns").click()
    page.locator('[data-id="model.shop.fct_orders::order_total"]').click()
    button(details, "Trace it").click()
    expect(page.locator('[data-id="source.shop.shop.orders::total"]')).to_be_visible()

    button(page, "Axioms").click()
    expect(card(page, "left join")).to_have_count(2)
    page.reload()
    expect(card(page, "filter")).to_contain_text("status <> 'cancelled'")
    page.go_back()
    expect(button(page, "Columns")).to_have_attribute("aria-pressed", "true")


def test_the_graph_pans_zooms_and_opens_a_neighbourhood(page, address):
    page.goto(address)
    node = card(page, "stg_orders")
    before = node.bounding_box()
    page.mouse.move(1200, 130)
    page.mouse.down()
    page.mouse.move(1250, 160, steps=3)
    page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(before["x"] + 50, abs=1)
    button(page, "Zoom in").click()
    assert node.bounding_box()["width"] == pytest.approx(before["width"] * 1.25, abs=1)
    button(page, "Fit").click()
    assert node.bounding_box() == pytest.approx(before, abs=1)
    node.dblclick()
    expect(card(page, "ds1.employee")).to_have_count(0)
    expect(page.locator(".scope")).to_contain_text("Aroundstg_orders")


def test_the_keyboard_alone_finds_a_column_and_drops_it(page, address):
    page.goto(address)
    expect(card(page, "fct_orders")).to_be_visible()
    page.keyboard.type("/orders.status")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="shop.orders.status")).to_be_visible()
    card(page, "stg_orders").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="stg_orders.status")).to_be_visible()
    page.keyboard.press("3")
    expect(page.get_by_text("What if a column changed?")).to_be_visible()
    page.keyboard.type("/shop.orders.status")
    page.keyboard.press("Enter")
    expect(button(page, "Try it")).to_be_focused()
    page.keyboard.press("Enter")
    expect(card(page, "stg_orders")).to_contain_text("breaks")


def test_an_exported_svg_stands_alone_in_the_chosen_theme(page, address):
    page.goto(address)
    expect(card(page, "fct_orders")).to_be_visible()
    backgrounds = []
    for theme in ("Dark", "Light"):
        button(page, theme).click()
        picture = ElementTree.parse(downloaded(page, "Export as SVG")).getroot()
        (title,) = (text for text in picture.findall(".//{*}text") if text.text == "fct_orders")
        assert "mono" in title.get("font-family")
        backgrounds.append(int(re.search(r"\d+", picture[0].get("fill"))[0]))
    assert backgrounds[0] < 50 < 200 < backgrounds[1]


def test_a_large_project_opens_on_a_neighbourhood(page, large_address):
    page.goto(large_address)
    expect(page.locator(".scope")).to_contain_text("Around")
