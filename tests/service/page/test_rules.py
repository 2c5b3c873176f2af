"""The Rules view, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.service.page.browsing import ANALYSIS_MS, card

pytestmark = pytest.mark.browser


def test_rules_shows_the_way_back_and_the_yaml(page, address):
    page.goto(f"{address}#/rules")
    page.get_by_label("Find a test").fill("min_salary")
    expect(page.locator(".tests a")).to_have_count(1)
    expect(page.locator('.step[data-node="source.shop.ds2.employee"]')).to_contain_text(
        "salary >= 350000"
    )
    expect(page.locator('.step[data-node="source.shop.ds1.employee"]')).to_contain_text(
        "dept_id = 1, salary = 49999, if ds1.department has a row with dept_id = 1"
    )
    expect(card(page, "ds2.employee")).to_contain_text("gets a test")
    expect(page.locator(".written").last).to_contain_text("dbt_bcp_origins: [dw_ic1_min_salary]")
    expect(page.locator(".account header")).to_contain_text("Otherwise its generated tests go")

    page.get_by_label("Find a test").fill("")
    page.get_by_label("Status").select_option("at source")
    expect(page.locator(".account header")).to_contain_text("It is on a source or a seed already.")
    page.get_by_label("Status").select_option("kept")
    page.get_by_role("link", name="daily_cash_is_not_negative").click()
    page.reload()
    expect(page.locator(".account")).to_contain_text("Stops in daily_revenue")
    page.get_by_label("Find a test").fill("no such test")
    expect(page.get_by_text("No test matches.")).to_be_visible()


def test_a_linked_status_that_no_test_has_can_be_seen_and_undone(page, address):
    page.goto(f"{address}#/rules?status=contradiction")
    expect(page.get_by_label("Status")).to_have_value("contradiction")
    page.get_by_label("Status").select_option("")
    expect(page.get_by_role("link", name="dw_ic1_min_salary")).to_be_visible()


def test_rules_of_a_large_project_are_found_by_their_generated_tests(page, large_address):
    rules = page.request.get(f"{large_address}api/rules?limit=1", timeout=ANALYSIS_MS)
    (made,) = rules.json()["items"]
    page.goto(f"{large_address}#/rules")
    expect(page.locator(".tests a")).to_have_count(100)
    page.get_by_label("Find a test").fill(made["name"])
    expect(page.locator(".tests .match").first).to_have_text(f"generated test: {made['name']}")
    expect(page.locator(".account")).to_contain_text(made["name"])
