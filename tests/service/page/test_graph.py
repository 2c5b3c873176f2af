"""The Graph view, in Chromium."""

import re
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.projects import make_project
from tests.service.page.browsing import button, card, downloaded
from tests.service.serving import answer, client_of

pytestmark = pytest.mark.browser

LIT = re.compile("lit")


def part(page, name):
    return page.locator(f'[data-id="{name}"]')


def expect_selection_on_screen(page):
    expect(page.locator('.canvas [data-id][aria-pressed="true"]')).to_be_in_viewport(ratio=0.99)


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
    expect(card(page, "filter")).to_contain_text(re.compile("where.*status.*'cancelled'"))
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


def test_a_column_is_followed_past_a_filter_and_says_where_the_drawing_ends(page, address):
    query = {"level": "column", "around": "model.shop.stg_orders"}
    page.goto(f"{address}#/graph?{urlencode(query)}")
    status = part(page, "model.shop.stg_orders::status")
    status.click()
    expect(card(page, "fct_orders")).to_have_class(LIT)
    expect(card(page, "daily_revenue")).to_have_count(0)
    details = page.get_by_role("complementary", name="Details")
    expect(details).to_contain_text("goes on beyond this drawing")
    button(details, "Trace it").click()
    expect(card(page, "revenue_dashboard")).to_have_class(LIT)
    expect(card(page, "daily_revenue")).to_have_class(LIT)
    expect(details).not_to_contain_text("goes on beyond")


def test_the_readers_of_a_python_model_light_up(page, address):
    """The drawing is the server's own, of a project that the sample is not."""
    models = {"py": "@a", "m": "select 1 as one from @py", "n": "select y from @a"}
    project = make_project(models, {"a": {"x": "int", "y": "int"}})
    sketch = {"level": "column", "around": "source.shop.raw.a"}
    drawing = answer(client_of(project).post("/api/drawing", json=sketch))
    page.route("**/api/drawing*", lambda route: route.fulfill(json=drawing))
    page.goto(f"{address}#/graph?{urlencode({**sketch, 'selected': 'source.shop.raw.a::x'})}")
    expect(card(page, "m")).to_have_class(LIT)
    expect(part(page, "model.shop.n::y")).not_to_have_class(LIT)


def test_a_large_project_keeps_its_selection_on_screen(page, large_address):
    page.goto(large_address)
    expect(page.locator(".scope")).to_contain_text("Around")
    button(page, "Whole project").click()
    expect(page.locator(".scope")).to_contain_text("The whole project")
    heads = page.locator(".card .head")
    tops = heads.evaluate_all("heads => heads.map((head) => head.getBoundingClientRect().top)")
    farthest = heads.nth(tops.index(max(tops, key=abs)))
    expect(farthest).not_to_be_in_viewport()
    farthest.dispatch_event("click")
    expect_selection_on_screen(page)
    page.reload()
    expect_selection_on_screen(page)
    button(page, "Around it").click()
    expect(page.locator(".scope")).to_contain_text("Around")
    page.go_back()
    expect(page.locator(".scope")).to_contain_text("The whole project")
    expect_selection_on_screen(page)


def test_a_double_click_is_not_lost_to_the_panel_that_it_opens(page, address):
    page.goto(address)
    box = card(page, "revenue_dashboard").bounding_box()
    page.mouse.move(20, 130)
    page.mouse.down()
    page.mouse.move(20 + 1200 - box["x"], 130, steps=2)  # to where the panel will be
    page.mouse.up()
    card(page, "revenue_dashboard").dblclick(delay=100)
    expect(page.locator(".scope")).to_contain_text("Aroundrevenue_dashboard")


def test_a_search_starts_afresh_and_esc_clears_it(page, address):
    page.goto(f"{address}#/graph?around=fct_orders&direction=upstream")
    expect(page.get_by_label("Direction")).to_have_value("upstream")
    page.keyboard.type("/stg_orders")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Direction")).to_have_value("both")
    details = page.get_by_role("complementary", name="Details")
    button(details, "Its axioms").focus()
    page.keyboard.type("/stg")
    page.keyboard.press("Escape")
    expect(details).to_be_visible()  # that was for the suggestions
    page.get_by_role("combobox", name="Find a model").fill("fct_orders")
    page.keyboard.press("Enter")
    expect(details.get_by_role("heading", name="fct_orders")).to_be_visible()
    page.keyboard.press("Escape")
    expect(details).to_be_hidden()
