"""`dbt-bcp propagate` on the sample project, as dbt compiled it."""

import json
import subprocess
import sys

import pytest

from tests.cli.command import bcp, edited_manifest, files_of

TOTAL, QUANTITY = "order_total_is_not_negative", "quantity_is_positive"


def report(project, *options):
    done = bcp(project, "propagate", "--format", "json", *options)
    assert done.status == 0, done.err
    return done.json


def names(found):
    return {test["name"] for test in found["tests"]}


def made_for(found, name):
    (origin,) = (test for test in found["tests"] if test["name"] == name)
    return [test for test in found["generated"] if test["name"] in origin["caught_by"]]


def written(project):
    return b"".join(files_of(project).values()).decode()


def test_the_preview_fits_a_screen_and_changes_nothing(sample):
    before = files_of(sample)
    done = bcp(sample, "propagate")
    lines = done.out.splitlines()
    assert (done.status, done.err) == (0, "")
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100
    assert TOTAL in done.out
    assert files_of(sample) == before


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_verbose_names_every_generated_test_and_every_test(built_sample, format):
    found = report(built_sample)
    text = bcp(built_sample, "propagate", "--verbose", "--format", format).out
    assert [t["name"] for t in found["tests"] + found["generated"] if t["name"] not in text] == []


def test_json_has_a_status_and_a_reason_for_every_test(built_sample):
    found = report(built_sample)
    nodes = built_sample.manifest()["nodes"]
    assert found["version"] == 1
    assert {test["unique_id"] for test in found["tests"] if test["status"] and test["reason"]} >= {
        unique_id for unique_id in nodes if unique_id.startswith("test.")
    }
    assert (found["opaque"], found["contradictions"], found["files"]) == ([], [], None)
    assert set(found["redundant"]) == {t["unique_id"] for t in found["tests"] if t["is_redundant"]}


def test_a_manifest_alone_is_enough_to_preview_but_not_to_write(built_sample, tmp_path):
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(built_sample.manifest()))
    command = [sys.executable, "-m", "dbt_bcp", "propagate", "--manifest", manifest]
    preview = subprocess.run([*command, "-s", TOTAL], cwd=tmp_path, capture_output=True, check=True)
    refusal = subprocess.run([*command, "--write"], cwd=tmp_path, capture_output=True, check=False)
    assert b"shop.orders" in preview.stdout
    assert (refusal.returncode, refusal.stdout) == (2, b"")
    assert b"Pass --project-dir" in refusal.stderr


def test_check_fails_until_write_and_the_diff_is_what_write_does(sample, tmp_path):
    before, patched = files_of(sample), sample.copy_to(tmp_path / "patched")
    stale, patch = bcp(sample, "propagate", "--check"), bcp(sample, "propagate", "--diff")
    assert (stale.status, patch.status, files_of(sample)) == (1, 0, before)
    assert "Out of date" in stale.out

    changed = {file["path"] for file in report(sample, "--write")["files"]}
    subprocess.run(["git", "apply"], input=patch.out.encode(), cwd=patched.root, check=True)
    after = files_of(sample)
    assert after == files_of(patched)
    assert changed == {path for path in after if after[path] != before.get(path)}
    assert report(sample, "--check")["files"] == []


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        (["--select", TOTAL], TOTAL, QUANTITY),
        (["-s", "fct_orders", "-s", "fct_refunds"], TOTAL, QUANTITY),
        (["-s", "stg_order_items+"], QUANTITY, "dw_ic1_min_salary"),
        (["-s", "path:models/hr"], "dw_ic1_min_salary", TOTAL),
        (["--exclude", "fct_orders"], QUANTITY, TOTAL),
        (["-s", "marts", "--exclude", QUANTITY], TOTAL, QUANTITY),
    ],
)
def test_selection(built_sample, options, present, absent):
    found = report(built_sample, *options)
    assert names(found) & {present, absent} == {present}
    assert {o for t in found["generated"] for o in t["origins"]} <= {
        test["unique_id"] for test in found["tests"]
    }


def test_a_configured_rule_is_selected_by_its_name_or_its_model(sample):
    sample.write(
        {"dbt_bcp.yml": "rules: [{name: few, model: fct_order_items, holds: quantity < 99}]"}
    )
    assert names(report(sample, "-s", "few")) == {"few"}
    assert names(report(sample, "-s", "fct_order_items")) >= {"few", QUANTITY}
    assert "few" not in names(report(sample, "-s", "fct_order_items", "--exclude", "few"))


def test_a_selection_leaves_the_other_generated_tests_alone(sample):
    report(sample, "--write")
    everything = files_of(sample)
    for options in (["-s", TOTAL], ["--exclude", TOTAL], ["-s", "path:models/hr"]):
        report(sample, "--check", *options)
        report(sample, "--write", *options)
        assert files_of(sample) == everything


def test_an_exclusion_in_the_config_removes_what_was_generated(sample):
    (made,) = made_for(report(sample, "--write"), TOTAL)
    assert made["name"] in written(sample)
    sample.write({"dbt_bcp.yml": f"propagate: {{exclude: [{TOTAL}]}}"})
    report(sample, "--write")
    assert made["name"] not in written(sample)


def test_stop_at_staging(built_sample):
    found = report(built_sample, "--stop-at", "staging", "-s", TOTAL)
    assert [test["node"].rpartition(".")[2] for test in found["generated"]] == ["stg_orders"]


def test_warnings_stop_nothing_and_make_nothing_redundant(built_sample):
    found = report(built_sample, "--severity", "warn", "-s", "fct_orders")
    assert {(test["severity"], len(test["skips"])) for test in found["generated"]} == {("warn", 0)}
    assert not any(test["is_redundant"] for test in found["tests"] if test["status"] == "moved")


def test_the_config_gives_defaults_and_options_override_them(sample):
    sample.write({"dbt_bcp.yml": f"propagate: {{strict: true, severity: warn, select: [{TOTAL}]}}"})
    (made,) = report(sample)["generated"]
    assert (made["severity"], made["strength"]) == ("warn", "sufficient")
    (made,) = report(sample, "--no-strict", "--severity", "error")["generated"]
    assert (made["severity"], made["strength"]) == ("error", "exact")
    assert names(report(sample, "-s", QUANTITY)) == {QUANTITY}


def test_scans_have_the_sizes_in_the_catalog(sample_with_catalog):
    path = sample_with_catalog.target / "catalog.json"
    catalog = json.loads(path.read_bytes())
    (orders,) = (entry for key, entry in catalog["sources"].items() if key.endswith(".orders"))
    stats = {"row_count": 2_500_000, "bytes": 3_200_000_000}
    orders["stats"] = {k: {"id": k, "value": v, "include": True} for k, v in stats.items()}
    path.write_text(json.dumps(catalog))
    out = bcp(sample_with_catalog, "propagate", "-s", TOTAL).out
    assert "Scans added: 1, of shop.orders x1 (2,500,000 rows, 3.2 GB)" in out

    sample_with_catalog.write({"dbt_bcp.yml": "sources: {shop: {max_bytes: 1 GB}}"})
    found = report(sample_with_catalog, "-s", TOTAL)
    assert (found["scans"], found["tests"][0]["status"]) == ([], "kept")


def test_an_opt_out_in_meta(sample):
    with edited_manifest(sample) as manifest:
        (test,) = (node for node in manifest["nodes"].values() if node["name"] == TOTAL)
        test["meta"] = test["config"]["meta"] = {"dbt_bcp_ignore": True}
    found = report(sample, "-s", TOTAL, QUANTITY)
    assert [test["rule"] for test in found["generated"]] == ["quantity >= 1"]


def test_a_window_is_written_into_the_test(sample):
    sample.write({"dbt_bcp.yml": "sources: {shop.orders: {where: id > 12345}}"})
    assert "1 in a window" in bcp(sample, "propagate", "--write", "-s", TOTAL).out
    assert "id > 12345" in (sample.root / "models/staging/_sources.yml").read_text()


def test_a_contradiction_is_a_finding(sample):
    rule = "{name: only_cancelled, model: fct_orders, holds: status = 'cancelled'}"
    sample.write({"dbt_bcp.yml": f"rules: [{rule}]"})
    for options in ([], ["--diff"]):
        done = bcp(sample, "propagate", "-s", "only_cancelled", *options)
        assert done.status == 1
        assert "only_cancelled" in done.out + done.err


def test_an_unparsable_model_is_named_and_the_rest_goes_on(sample):
    with edited_manifest(sample) as manifest:
        (model,) = (key for key in manifest["nodes"] if key.endswith(".fct_order_items"))
        manifest["nodes"][model]["compiled_code"] = "select ( from"
    found = report(sample)
    assert [opaque["unique_id"] for opaque in found["opaque"]] == [model]
    assert made_for(found, TOTAL)
    assert not made_for(found, QUANTITY)


def test_a_partly_compiled_manifest_removes_nothing(sample):
    report(sample, "--write")
    before = files_of(sample)
    sample.dbt("compile", "--select", "+fct_order_items", "stg_orders")
    for action in ("--write", "--check", "--diff"):
        done = bcp(sample, "propagate", action)
        assert (done.status, done.out) == (2, "")
        assert "Run `dbt compile` without --select" in done.err.splitlines()[-1]
    assert bcp(sample, "propagate").status == 0
    report(sample, "--write", "-s", "fct_order_items")
    assert files_of(sample) == before


def test_a_stale_manifest_gives_a_warning(sample):
    sample.write({"models/marts/fct_orders.sql": "select 1 as order_id"})
    done = bcp(sample, "propagate", "--format", "json", "-s", TOTAL)
    assert (done.status, names(done.json)) == (0, {TOTAL})
    assert "older than the models: models/marts/fct_orders.sql" in done.err


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"target/manifest.json": '{"metadata": {'}, [], "manifest.json"),
        ({}, ["--target-path", "nowhere"], "dbt compile"),
        ({"dbt_bcp.yml": "propagate: {stict: true}"}, [], "strict"),
        ({}, ["-s", "fct_ordrs"], "Did you mean 'fct_orders'"),
        ({}, ["--dialect", "sequel"], "sequel"),
        ({"models/staging/_sources.yml": "sources: ["}, [], "_sources.yml"),
    ],
)
def test_bad_input_gives_one_message_and_changes_nothing(sample, files, options, message):
    sample.write(files)
    before = files_of(sample)
    done = bcp(sample, "propagate", "--write", *options)
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert message in done.err
    assert files_of(sample) == before


@pytest.mark.parametrize("options", [["--write", "--check"], ["--diff", "--format", "json"]])
def test_options_that_do_not_go_together(built_sample, options):
    done = bcp(built_sample, "propagate", *options)
    assert (done.status, done.out) == (2, "")
    assert options[0] in done.err


@pytest.mark.parametrize("command", [[], ["propagate"], ["explain"]])
def test_help_imports_nothing_heavy(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dbt_bcp", *command, "--help"],
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"sqlglot", "msgspec", "z3", "sympy", "yaml", "jinja2", "duckdb"}
