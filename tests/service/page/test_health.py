"""The Health view, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from dbt_bcp.api.store import open_store
from tests.cli.command import edited_manifest
from tests.service.page.browsing import button, card
from tests.service.serving import served
from tests.store.samples import add_run

pytestmark = pytest.mark.browser


def test_health_shows_statuses_fragility_and_recorded_rows(page, address, project):
    page.goto(f"{address}#/health")
    history = page.get_by_role("region", name="Check history")
    expect(history).to_contain_text("No check is recorded yet")
    add_run(open_store(project.root), 1, a="fail", b="pass", rows=25)
    add_run(open_store(project.root), 2, a="pass", b="pass")
    page.reload()
    expect(history.locator(".bars button")).to_have_count(2)
    history.get_by_role("button", name=re.compile("^Run 1 .* 1 failed, 1 passed")).click()
    expect(history.locator(".rows tbody tr")).to_have_count(20)
    button(history, "Show more (5 left)").click()
    expect(history.locator(".rows tbody tr").last).to_have_text("24-5.00NULL")

    expect(page.get_by_role("region", name="Test statuses")).to_contain_text("moved")
    redundant = page.get_by_role("region", name="Redundant tests")
    expect(redundant).to_contain_text("dw_ic1_min_salary")
    expect(redundant).to_contain_text("Keep a moved test")
    page.get_by_role("link", name="shop.orders.total").click()
    expect(card(page, "stg_orders")).to_contain_text("breaks")


def test_fragility_says_how_much_of_a_reach_is_only_possible(page, sample):
    with edited_manifest(sample) as data:
        data["nodes"]["model.shop.stg_orders"]["language"] = "python"
    with served(sample) as address:
        page.goto(f"{address}#/health")
        row = page.get_by_role("row").filter(has_text="shop.orders.total")
        expect(row).to_contain_text("possible")
