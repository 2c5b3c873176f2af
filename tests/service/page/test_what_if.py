"""The What if view, in Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from dbt_bcp.evolution.scenario import load_scenario, scenario_data
from tests.service.page.browsing import MARKUP, button, card, downloaded, what_if
from tests.service.serving import served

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
    expect(page.locator(".verdict")).to_contain_text("6 models and 3 tests break")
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


def test_an_import_replaces_its_saved_namesake_only_on_request(page, address):
    path = f"{address}api/scenarios/taken"
    page.request.put(path, data=RENAME)
    file = b"name: taken\nevents: [drop: shop.orders.status]"
    page.goto(f"{address}#/whatif")
    upload = {"name": "taken.yml", "mimeType": "text/yaml", "buffer": file}
    page.locator("input[type=file]").set_input_files(upload)
    expect(page.get_by_role("heading", name="Scenario: taken")).to_be_visible()
    for choice in ("Cancel", "Replace"):
        assert page.request.get(path).json()["events"] == RENAME["events"]
        button(page, "Save").click()
        page.get_by_label("Name", exact=True).press("Enter")
        button(page.get_by_role("dialog", name="Replace the scenario?"), choice).click()
    expect(page.get_by_text("Saved taken.")).to_be_visible()
    assert page.request.get(path).json()["events"] == [{"drop": "shop.orders.status"}]


def test_answers_go_with_their_event(page, address):
    events = [*RENAME["events"], {"drop": "SHOP.orders.status"}, {"drop": "shop.orders.ordered_at"}]
    keys = [
        "rename:shop.orders.total",
        *(f"drop:shop.orders.{c}" for c in ("status", "ordered_at", "id")),
    ]
    given = {f"{key}@model.shop.stg_orders": "propagate" for key in keys}
    page.goto(what_if(address, {"events": events, "answers": given}))
    answers = page.get_by_role("button", name="Ask stg_orders again")
    expect(answers).to_have_count(3)
    button(page, "Remove: drop SHOP.orders.status").click()
    expect(answers).to_have_count(2)
    button(page, "Rename").click()
    page.get_by_label("Find a column").fill("shop.orders.total")
    page.get_by_label("New name").fill("price")
    button(page, "Try it").click()
    expect(answers).to_have_count(1)
    expect(answers).to_have_accessible_name(re.compile("drop shop.orders.ordered_at"))
    expect(page.get_by_role("group", name="Question for stg_orders")).to_contain_text("to price")


def test_a_break_names_its_places_and_whose_dashboard_goes_stale(page, address):
    page.goto(what_if(address, {**RENAME, "policy": "block"}))
    verdict = page.locator(".verdict")
    expect(verdict).to_contain_text("The patch edits 2 files, and mends everything.")
    expect(verdict).to_contain_text("revenue_dashboard (Finance team)")
    expect(card(page, "revenue_dashboard")).to_contain_text("goes stale")
    expect(page.locator(".drawer")).to_contain_text("models/staging/stg_orders.sql:13")
    button(page, "Stale (1)").click()
    expect(page.locator(".drawer tbody")).to_contain_text("finance@example.com")

    page.goto(what_if(address, {"events": [{"drop": "shop.orders.total"}]}))
    page.get_by_label("Type", exact=True).select_option("exposure")
    expect(page.locator(".drawer tbody tr")).to_contain_text(["Owned by Finance team"])
    expect(verdict).not_to_contain_text("mends")


def test_a_pasted_migration_is_simulated_and_its_link_restores_it(page, address):
    page.goto(f"{address}#/whatif")
    button(page, "Paste a migration…").click()
    sql = page.get_by_label("SQL of the migration")
    sql.fill("ALTER TABLE `sessions` ADD expires_at datetime;\nCALL `tidy_up`();")
    sql.press("Escape")  # which must not throw the text away
    page.get_by_label("Dialect").select_option("mysql")
    button(page, "Try the migration").click()
    verdict = page.locator(".verdict")
    expect(verdict).to_contain_text("1 statement could not be fully analysed")
    expect(verdict).to_contain_text("dbt does not read sessions")
    expect(page.locator(".drawer")).to_contain_text(re.compile("migration:2.*`tidy_up`"))

    page.reload()
    button(page, "Edit the migration").click()
    expect(page.get_by_label("Dialect")).to_have_value("mysql")
    expect(sql).to_have_value(re.compile("tidy_up"))
    sql.fill("ALTER TABLE `products` DROP `category`;")
    button(page, "Try the migration").click()
    expect(verdict).to_contain_text("2 models break")
    expect(page.locator(".migration")).to_contain_text("drop shop.products.category")
    button(page.get_by_role("group", name="Question for stg_products"), "Propagate").click()
    expect(card(page, "stg_products")).to_contain_text("breaks · propagate")
    button(page, "Remove the migration").click()
    expect(page).to_have_url(f"{address}#/whatif")


def test_escape_closes_the_suggestions_then_clears_then_leaves(page, address):
    page.goto(f"{address}#/whatif")
    box = page.get_by_label("Find a column")
    box.fill("orders.tot")
    expect(page.get_by_role("option").filter(has_text="as typed")).to_have_text(
        "orders.totas typed"
    )
    box.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()
    expect(box).to_have_value("orders.tot")
    box.press("Escape")
    expect(box).to_have_value("")
    box.press("Escape")
    expect(box).not_to_be_focused()


def test_a_large_result_has_the_worst_first_and_a_filter_that_the_link_keeps(page, large_address):
    events = [{"drop": "raw.table_6.id"}, {"drop": "raw.table_6.parent_id"}]
    page.goto(what_if(large_address, {"events": events}))
    expect(page.locator(".drawer .more")).to_contain_text("Show more")
    rows = page.locator(".drawer tbody tr")
    effects = rows.locator("td:nth-child(2)").all_inner_texts()
    assert effects == sorted(effects, key=["goes NULL", "breaks", "changes", "possible"].index)

    page.get_by_label("Type", exact=True).select_option("test")
    page.get_by_label("Effect", exact=True).select_option("breaks")
    box = page.get_by_label("Filter the impacts")
    box.fill("not_null")
    expect(page).to_have_url(re.compile("q=not_null"))
    expect(box).to_be_focused()
    page.reload()
    expect(box).to_have_value("not_null")
    expect(rows.first).to_be_visible()
    assert all(re.match(r"not_null_.*\btest\b.*breaks", t, re.S) for t in rows.all_inner_texts())
    button(page, "Show all").click()
    expect(rows).to_have_count(100)


def test_a_current_patch_mends_a_project_in_a_subfolder(page, built_sample, tmp_path):
    project = built_sample.copy_to(tmp_path / "repository" / "analytics")
    subprocess.run(["git", "init", "--quiet"], cwd=project.root.parent, check=True)
    (project.target / "catalog.json").unlink()
    model = project.root / "models/staging/stg_orders.sql"
    compiled, downloads = model.read_bytes(), []
    page.on("download", lambda download: downloads.append(download))
    with served(project) as address:
        page.goto(f"{address}#/whatif")
        page.get_by_label("Find a column").fill("shop.orders.never_heard_of")
        page.keyboard.press("Enter")
        expect(page.locator(".verdict")).to_contain_text("othing names the column")

        rename = {"rename": "shop.orders.status", "to": "state"}
        page.goto(what_if(address, {"events": [rename], "policy": "propagate"}) + "&tab=patch")
        expect(page.locator(".diff")).to_contain_text("state")
        model.write_bytes(compiled + b"where true\n")
        button(page, "Download the patch").click()
        expect(page.locator(".verdict")).to_contain_text("stg_orders.sql changed since the compile")
        expect(button(page, "Download the patch")).to_have_count(0)
        assert downloads == []

        model.write_bytes(compiled)
        button(page, "Try again").click()
        patch = downloaded(page, "Download the patch")
    project.sql("alter table raw_shop.orders rename status to state")
    subprocess.run(["git", "apply", patch], cwd=project.root, check=True)
    assert {"stg_orders", "fct_orders"} <= project.dbt("build").names("success")
