"""Build, write the generated tests, tag, and build without the tagged tests, with real dbt."""

import shutil

from tests.cli.command import bcp

CANNOT_FAIL = "select 1 from {{ ref('fct_orders') }} where amount_paid is null"
NEGATIVE_TOTAL = "update {} set total = -5 where status <> 'cancelled'"
AWKWARD = {
    "tests/it's,odd+.sql": CANNOT_FAIL,
    "tests/marts.sql": CANNOT_FAIL,  # named like a folder of tests
    "tests/fct_orders.sql": CANNOT_FAIL,  # and like a model
    "tests/stored.sql": "{{ config(store_failures=true) }}" + CANNOT_FAIL,
    "dbt_packages/extra/dbt_project.yml": "name: extra",
    "dbt_packages/extra/models/one.sql": "select 1 as n",
    "dbt_packages/extra/tests/in_a_package.sql": "select 1 from {{ ref('one') }} where n is null",
    "models/more/log.sql": """
        {{ config(materialized='incremental') }}
        select id, status from {{ source('shop', 'orders') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}
    """,
    "models/more/kinds_v1.sql": "select 1 as n, nullif(1, 2 * random()) as r",
    "models/more/_more.yml": """
        models:
          - name: log
            columns: [{name: status, data_tests: [not_null]}]
          - name: kinds
            versions: [{v: 1}]
            columns:
              - {name: n, data_tests: [not_null, unique: {name: twin}]}
              - {name: r, data_tests: [not_null: {name: twin}]}
    """,
}


def test_the_whole_loop(sample, tmp_path):
    sample.write(AWKWARD)
    untagged = (sample.root / "dbt_project.yml").read_bytes()
    sample.dbt("build")
    base = shutil.copytree(sample.target, tmp_path / "base")
    assert bcp(sample, "propagate", "--write").status == 0
    report = bcp(sample, "skip", "--write", "--format", "json").json
    skipped = {test["unique_id"] for test in report["tests"]}
    names = {test["name"] for test in report["tests"]}
    assert {"it's,odd+", "fct_orders", "in_a_package", "not_null_log_status"} <= names
    assert {"not_null_kinds_v1_n", "order_total_is_not_negative"} <= names
    held = {test["name"]: test["code"] for test in report["held_back"]}
    assert {"marts": "shares_a_name", "stored": "has_other_use"}.items() <= held.items()
    assert "twin" not in names
    assert 0 < report["saving"]["seconds"] < report["saving"]["of_seconds"]

    # No compile is needed in between, and nothing is written twice.
    assert bcp(sample, "skip", "--write", "--format", "json").json == report | {"written": False}
    for command in ("skip --check", "propagate --check", "propagate --write"):
        assert bcp(sample, *command.split()).status == 0
    selection = bcp(sample, "skip", "--list").out.strip()
    listing = "ls", "--quiet", "--output", "json", "--output-keys", "unique_id"
    listed = sample.dbt(*listing, "--no-write-json", "--select", selection).stdout.splitlines()
    assert {line.split('"')[3] for line in listed} == skipped

    orders = sample.manifest()["sources"]["source.shop.shop.orders"]
    sample.sql(NEGATIVE_TOTAL.format(f"{orders['schema']}.{orders['identifier']}"))
    build = sample.dbt("build", "--warn-error", "--exclude", "tag:dbt_bcp_skip", check=False)
    tests = {uid for uid in sample.manifest()["nodes"] if uid.startswith("test.")}
    assert tests - build.results.keys() == skipped
    assert len(tests) == report["saving"]["of_queries"]
    assert any(name.startswith("bcp_shop_orders_total") for name in build.names("fail"))
    assert {"fct_orders", "daily_revenue", "log"} <= build.names("skipped")
    assert "without --select or --exclude" in bcp(sample, "skip", "--check").err

    # A branch lets a skipped test fail, and its author restores it.
    sample.write({"models/more/kinds_v1.sql": "select nullif(1, 2 * random()) as n, 1 as r"})
    assert "WARNING" not in sample.dbt("compile").output
    gate = bcp(sample, "impact", "--state", str(base), "--format", "json")
    assert (gate.status, [t["name"] for t in gate.json["restore"]]) == (1, ["not_null_kinds_v1_n"])
    assert bcp(sample, "skip", "--check").status == 1
    assert bcp(sample, "skip", "--write").status == 0
    assert bcp(sample, "skip", "--check").status == 0
    tagged = (sample.root / "dbt_project.yml").read_bytes()
    assert tagged.startswith(untagged)
    assert b"not_null_kinds_v1_n" not in tagged
    assert b"not_null_log_status: {+tags: [dbt_bcp_skip, dbt_bcp_passed_" in tagged
