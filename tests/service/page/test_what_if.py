"""The What if view, in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from dbt_bcp.evolution.scenario import load_scenario, scenario_data
from tests.service.page.browsing import MARKUP, button, card, downloaded, what_if

pytestmark = pytest.mark.browser

RENAME = {"events": [{"rename": "shop.orders.total", "to": "amount"}]}


def test_answers_and_policies_move_the_result_and_the_patch(page, address, project):
    page.goto(f"{address}#/whatif")
    button(page, "Rename").click()
    page.get_by_label("Find a column").fill("orders.total")
    page.get_by_role("option", name="shop.orders.total").click()
    page.get_by_label("New name").fill("amount")
    button(page, "Try it").click()
    expect(card(page, "stg_orders")).to_contain_text("breaks · prompt")
    button(page.get_by_role("group", name="Question for stg_orders"), "Propagate").click()
    expect(card(page, "stg_orders")).to_contain_text("breaks · propagate")
    page.get_by_label("Policy of stg_orders on rename").select_option("block")
    expect(card(page, "stg_orders")).to_contain_text("breaks · block")

    page.get_by_role("button", name=re.compile("^Patch")).click()
    expect(page.locator(".diff")).to_contain_text("amount as order_total")
    patch = downloaded(page, "Download the patch")
    subprocess.run(["git", "apply", "--check", patch], cwd=project.root, check=True)


def test_quick_answers_all_count_and_a_policy_replaces_only_its_own(page, address):
    events = [*RENAME["events"], {"drop": "shop.orders.status"}]
    page.goto(what_if(address, {"events": events}))
    choices = button(page.get_by_role("group", name="Question for stg_orders"), "Propagate")
    expect(choices).to_have_count(2)
    choices.evaluate_all("buttons => buttons.forEach(button => button.click())")
    answers = page.get_by_role("button", name="Ask stg_orders again")
    expect(answers).to_have_count(2)
    page.get_by_label("Policy of stg_orders on rename").select_option("block")
    expect(answers).to_have_count(1)
    expect(answers).to_have_accessible_name(re.compile("drop shop.orders.status"))


def test_the_focus_stays_on_its_own_policy_among_those_of_one_node(page, address):
    events = [{"drop": "shop.orders.ordered_at"}, {"drop": "shop.orders.status"}]
    page.goto(what_if(address, {"events": events}))
    choices = page.get_by_label("Policy of stg_orders on drop")
    expect(choices).to_have_count(2)
    choices.last.press("ArrowDown")
    expect(choices.first).to_have_value("propagate")
    expect(choices.last).to_be_focused()


def test_a_narrow_window_opens_on_the_veto_and_counts_what_is_out_of_sight(page, address):
    page.set_viewport_size({"width": 1024, "height": 768})
    page.goto(what_if(address, {"events": [{"drop": "shop.orders.total"}]}))
    expect(card(page, "dim_customers")).to_be_in_viewport(ratio=0.99)
    beyond = page.get_by_role("button", name="out of sight")
    beyond.click()
    expect(card(page, "shop.orders")).to_be_in_viewport(ratio=0.99)
    expect(beyond).to_be_hidden()


@pytest.mark.parametrize(
    ("action", "finder", "subject", "inputs", "words"),
    [
        ("Retype", "Find a column", "shop.orders.total", {"New type": "int"}, "→ int"),
        ("Add", "Find a table", "shop.orders", {"New column": "note"}, "shop.orders.note"),
    ],
)
def test_the_other_changes_can_be_raised(page, address, action, finder, subject, inputs, words):
    page.goto(f"{address}#/whatif")
    button(page, action).click()
    page.get_by_label(finder).fill(subject)
    for label, text in inputs.items():
        page.get_by_label(label).fill(text)
    button(page, "Try it").click()
    expect(page.locator(".entries").first).to_contain_text(words)
    expect(card(page, "shop.orders")).to_contain_text("the change")


def test_a_veto_is_lifted_and_the_policy_saved(page, address, project):
    config = project.root / "dbt_bcp.yml"
    page.goto(what_if(address, {"events": [{"drop": "shop.orders.total"}]}))
    expect(page.locator(".verdict")).to_contain_text("Vetoed by dim_customers")
    card(page, "dim_customers").click()
    expect(page.locator(".drawer")).not_to_contain_text("stg_orders")
    page.get_by_label("Policy of dim_customers on drop").first.select_option("propagate")
    expect(page.locator(".verdict")).to_contain_text("This breaks")
    button(page, "Save to dbt_bcp.yml…").click()
    expect(page.get_by_role("dialog")).to_contain_text("on_drop: propagate")
    assert not config.exists()
    button(page.get_by_role("dialog"), "Save").click()
    expect(page.get_by_text("Saved to dbt_bcp.yml.")).to_be_visible()
    assert (
        config.read_text() == "policies:\n  models:\n    dim_customers:\n      on_drop: propagate\n"
    )
    config.unlink()


def test_a_scenario_is_saved_opened_exported_and_imported(page, address):
    page.goto(what_if(address, RENAME))
    button(page, "Save").click()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=f"Scenario: {MARKUP}")).to_be_visible()
    file = downloaded(page, "Export")
    assert scenario_data(load_scenario(file)) == {"version": 1, "name": MARKUP, **RENAME}

    for restore in ("open", "import"):
        button(page, "Clear").click()
        expect(page.get_by_text("What if a column changed?")).to_be_visible()
        if restore == "open":
            button(page, "Open").click()
            button(page, f"Open {MARKUP}").click()
        else:
            page.locator("input[type=file]").set_input_files(file)
        expect(card(page, "stg_orders")).to_contain_text("breaks")
