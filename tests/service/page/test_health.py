"""The Health view, in Chromium."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from dbt_bcp.api.store import open_store
from tests.cli.command import edited_manifest
from tests.service.page.browsing import ANALYSIS_MS, MARKUP, button, card
from tests.service.serving import served
from tests.service.stored import TEST, check, named, result, why

pytestmark = pytest.mark.browser


def tile(page, title):
    return page.get_by_role("region", name=title)


def test_health_leads_with_what_is_failing_and_why(page, address, project):
    page.goto(f"{address}#/health")
    now, history = tile(page, "Failing now"), tile(page, "Check history")
    expect(now).to_contain_text("Not known yet")
    expect(history).to_contain_text("No check is recorded yet")
    store = open_store(project.root)
    handled = {"quarantine": "main_quarantine.total", "handler_errors": (f"page raised {MARKUP}",)}
    check(store, 1, result("total", **handled), result("id"), result("fee", handlers=("warn",)))
    check(store, 2, result("id", "pass"), selection="--select id")
    check(store, 3, result("total", "pass"), target="dev")
    why(store, 4, named(project, TEST), owners=("sales",))
    page.reload()

    prod = now.get_by_role("group", name="prod")
    expect(now.get_by_role("group").last).to_contain_text("dev: No rule is failing")
    expect(prod).to_contain_text("2 rules are failing, of which 1 only warns")
    expect(prod.locator(".badge")).to_have_text(["failing", "warning", "recovered"])
    expect(prod).to_contain_text("Its rows were copied to main_quarantine.total")
    expect(prod).to_contain_text(f"A handler failed: page raised {MARKUP}")
    button(prod, "150 rows").first.click()
    expect(prod).to_contain_text("A sample: 25 of 150 rows")
    button(prod, "Show more (5 left)").click()
    rows = prod.locator(".rows").first.locator("tbody tr")
    expect(rows).to_have_count(25)
    expect(rows.last.locator("td")).to_have_text(
        ["1234567890123456789", "'placed '", "0.10", "NULL"]
    )
    expect(card(prod, "shop.orders")).to_contain_text("cause: 3 rows")
    expect(card(prod, "stg_orders")).to_contain_text("on the way")
    expect(card(prod, "fct_orders")).to_contain_text("fails here")
    expect(prod.locator(".cause")).to_contain_text("Owned by sales")
    expect(tile(page, "Traced failures")).to_contain_text(TEST)

    history.get_by_role("button", name=re.compile("^Run 1 .* 2 failed, 1 warned")).click()
    expect(history.locator(".badge")).to_have_text(["fail", "fail", "warn"])
    history.get_by_label("Target").select_option("prod")
    expect(history.locator(".bars button")).to_have_count(2)
    expect(history.locator(".badge")).to_have_text(["recovered"])

    page.goto(f"{address}#/rules?q={TEST}")
    expect(page.locator(".account")).to_contain_text("On prod, its rule on shop.orders has been")
    expect(page.locator(".account .cause")).to_contain_text("shop.orders, 3 rows: total < 0")
    check(store, 5, result("total", "pass"), result("fee", "pass"))
    page.clock.set_fixed_time(time.time() + 60)  # the page asks the store again now and then
    expect(page.locator(".account")).not_to_contain_text("has been failing")


def test_health_shows_statuses_savings_and_fragility(page, address):
    page.goto(f"{address}#/health")
    expect(tile(page, "Test statuses")).to_contain_text("at source")
    skipping = tile(page, "Tests that can be skipped")
    expect(skipping).to_contain_text(re.compile(r"\d+ of \d+ tests can be skipped"))
    expect(skipping.get_by_role("link", name="unique_fct_orders_order_id")).to_be_visible()
    skipping.get_by_text("must still run").click()
    expect(skipping.get_by_role("row").filter(has_text="dw_ic1_min_salary")).to_contain_text(
        "propagate --write"
    )
    page.get_by_role("link", name="shop.orders.total").click()
    expect(card(page, "stg_orders")).to_contain_text("breaks")


def test_fragility_says_how_much_of_a_reach_is_only_possible(page, sample):
    with edited_manifest(sample) as data:
        data["nodes"]["model.shop.stg_orders"]["language"] = "python"
    with served(sample) as address:
        page.goto(f"{address}#/health")
        row = page.get_by_role("row").filter(has_text="shop.orders.total")
        expect(row).to_contain_text("possible")


def test_a_large_project_with_a_long_history(page, large_address, large_project):
    store = open_store(path=large_project.store)
    name = json.loads((large_project.root / "manifest.json").read_bytes())["metadata"][
        "project_name"
    ]
    for number in range(1, 16):
        rules = (result(f"r{n}", "fail" if n < number else "pass") for n in range(30))
        check(store, number, *rules, project=name)
    page.set_viewport_size({"width": 420, "height": 768})  # too narrow for 15 bars
    page.goto(f"{large_address}#/health")
    now = tile(page, "Failing now")
    expect(now).to_contain_text("15 rules are failing")
    button(now, "Show more (5 left)").click()
    expect(now.locator(".badge")).to_have_count(15)
    page.request.get(f"{large_address}api/skip", timeout=ANALYSIS_MS)
    expect(tile(page, "Tests that can be skipped").locator("tbody .badge")).to_have_count(10)
    expect(tile(page, "Most fragile source columns").get_by_role("link")).to_have_count(10)

    bars = page.locator(".bars button")
    page.locator(".chart").scroll_into_view_if_needed()
    expect(bars.last).to_be_in_viewport(ratio=0.9)
    expect(bars.first).not_to_be_in_viewport()
    page.goto(f"{large_address}#/health?run=1")
    expect(bars.first).to_be_in_viewport(ratio=0.9)
