"""Each view of the page, in Chromium, on the sample project."""

import json
import re
import subprocess
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from dbt_bcp.api.store import open_store
from dbt_bcp.evolution.scenario import load_scenario, scenario_data
from tests.cli.command import edited_manifest
from tests.service.serving import served
from tests.store.samples import add_run

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
RENAME = {"events": [{"rename": "shop.orders.total", "to": "amount"}]}


@pytest.fixture(scope="module")
def project(built_sample, tmp_path_factory):
    return built_sample.copy_to(tmp_path_factory.mktemp("page") / "sample")


@pytest.fixture(scope="module")
def address(project):
    with served(project) as address:
        yield address


def what_if(address, scenario):
    return f"{address}#/whatif?{urlencode({'scenario': json.dumps(scenario)})}"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def card(page, label):
    return page.locator(f'.card .head[aria-label^="{label},"]')


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path()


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


def test_rules_shows_the_way_back_and_the_yaml(page, address):
    page.goto(f"{address}#/rules")
    page.get_by_label("Find a test").fill("min_salary")
    expect(page.locator(".tests a")).to_have_count(1)
    expect(page.locator('.step[data-node="source.shop.ds2.employee"]')).to_contain_text(
        "salary >= 350000"
    )
    expect(card(page, "ds2.employee")).to_contain_text("gets a test")
    expect(page.locator(".written").last).to_contain_text("dbt_bcp_origins: [dw_ic1_min_salary]")
    expect(page.locator(".account header")).to_contain_text("--write removes its generated tests")

    page.get_by_label("Find a test").fill("")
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


@pytest.mark.parametrize(
    ("fragment", "words"),
    [
        ("/graph?around=stg_ordres", "Did you mean 'stg_orders'"),
        ("/rules?test=gone", "There is no such test"),
        ('/whatif?scenario={"events":[{"drop":"shop.orders.totl"}]}', "Did you mean 'total'"),
        ('/whatif?scenario={"eve', "This link holds no scenario"),
        ("/health?run=999", "There is no run 999"),
        ("/constructor", "There is no such view"),
    ],
)
def test_a_stale_link_says_what_is_wrong(page, address, fragment, words):
    page.goto(f"{address}#{fragment}")
    expect(page.locator("main")).to_contain_text(words)


def test_a_guarded_page_follows_the_manifest_and_keeps_names_as_text(page, sample):
    manifest = sample.target / "manifest.json"
    whole = manifest.read_bytes()
    with served(sample, "--token", "secret", "--read-only") as address:
        page.goto(address.partition("#")[0] + "#/whatif")
        page.get_by_label("Token").fill("secret")
        page.keyboard.press("Enter")
        expect(button(page, "Import")).to_be_visible()
        expect(button(page, "Save")).to_have_count(0)

        page.evaluate("localStorage.clear()")
        page.goto(address)
        expect(card(page, "revenue_dashboard")).to_be_visible()
        assert "secret" not in page.url
        manifest.write_bytes(whole[:1000])
        expect(page.locator("#notices")).to_contain_text("Showing the analysis of")
        manifest.write_bytes(whole)
        with edited_manifest(sample) as data:
            data["exposures"]["exposure.shop.revenue_dashboard"]["name"] = MARKUP
        card(page, MARKUP).click()
        expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)
        expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("#notices")).to_contain_text("The server does not answer")
