"""`skip` on the compiled sample project, as its files change."""

import json

from tests.cli.command import bcp, edited_manifest, files_of

MOVED = "order_total_is_not_negative"


def report(sample, *flags):
    return bcp(sample, "skip", *flags, "--format", "json").json


def edit(sample, name, old, new):
    path = sample.root / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_moved_test_is_skipped_only_while_its_generated_test_is_intact(sample):
    before = files_of(sample)
    assert MOVED in {test["name"] for test in report(sample)["held_back"]}
    assert "wait for generated ones" in bcp(sample, "skip").out
    assert files_of(sample) == before
    bcp(sample, "propagate", "--write")
    assert MOVED in {test["name"] for test in report(sample, "--write")["tests"]}

    edit(sample, "models/staging/_sources.yml", "total < 0", "total < -100")
    checked = bcp(sample, "skip", "--check", "--format", "json")
    assert (checked.status, [test["name"] for test in checked.json["restore"]]) == (1, [MOVED])

    edit(sample, "dbt_project.yml", "  shop:\n    hr:", '  shop:\n    +error_if: ">9"\n    hr:')
    assert "moved" not in {test["status"] for test in report(sample)["tests"]}
    assert "dbt_project.yml changed since the compile" in bcp(sample, "skip", "--write").err


def test_a_generated_test_counts_though_others_would_need_more_macros(sample):
    bcp(sample, "propagate", "--select", MOVED, "--write")
    assert MOVED in {test["name"] for test in report(sample)["tests"]}
    edit(sample, "macros/dbt_bcp_tests.sql", "select", "select 1 where false --")
    assert MOVED in {test["name"] for test in report(sample)["held_back"]}


def test_tags_that_were_set_by_hand(sample):
    bcp(sample, "skip", "--write")
    edit(sample, "dbt_project.yml", "    marts:\n      not_null_", "    marts:\n      gone_")
    (unused,) = report(sample)["unused_tags"]
    assert unused.startswith("shop.marts.gone_")

    name = "tests/orders_are_not_overpaid.sql"
    text = "{{ config(tags=['dbt_bcp_skip']) }}\n" + (sample.root / name).read_text()
    sample.write({name: text})
    with edited_manifest(sample) as manifest:
        test = manifest["nodes"]["test.shop.orders_are_not_overpaid"]
        test.update(raw_code=text, tags=["dbt_bcp_skip"])
    written = bcp(sample, "skip", "--write")
    assert written.status == 1
    assert f"Take its tag out of {name} by hand" in " ".join(written.out.split())
    assert report(sample)["unused_tags"] == []


def test_a_partial_manifest_is_no_reason_to_restore_a_test(sample):
    bcp(sample, "skip", "--write")
    manifest = sample.manifest()
    del manifest["nodes"]["model.shop.fct_order_items"]["compiled_code"]
    sample.write({"target/manifest.json": json.dumps(manifest).encode()})
    found = report(sample)
    assert found["restore"] == [] and "no compiled SQL for fct_order_items" in found["doubts"][0]


def test_propagate_counts_only_what_skip_will_skip(sample):
    assert "can be skipped" in bcp(sample, "propagate", "--select", MOVED).out
    edit(sample, "dbt_project.yml", "\nvars:", "\ndata_tests: {+limit: 0}\nvars:")
    assert "can be skipped" not in bcp(sample, "propagate", "--select", MOVED).out
