"""Generated tests in real dbt, in one project that holds every awkward file and value."""

import duckdb
import pytest

from dbt_bcp import plan_removal
from dbt_bcp.project.loading import load_project
from tests.dbt_runner import write_project
from tests.written_rules import derived, files_under, generate, write

TEXTS = ["it's", "{{ 1+1 }}", "a{%b", "a{#b", "{% endraw %}", "env_var('X','d')", "ref('nope')",
         'say "x"', "a\\x\\", "007", "null", "", "end\n", "a\r\nb", "é😀", "-- c"]  # fmt: skip
LITERALS = ["'" + text.replace("'", "''") + "'" for text in TEXTS]
COLUMNS = '(id int, code text, "Odd Name" int, "order" int, "a""{{b" int)'
TABLES = ["plain", "flow", "first", "second", "merged", "packaged", "texts"]

FILES = {
    "dbt_project.yml": """
        name: p
        profile: p
        flags: {send_anonymous_usage_stats: false}
        vars: {floor: 0}
    """,
    "dbt_packages/lib/dbt_project.yml": "name: lib",
    "dbt_packages/lib/models/lib_model.sql": "select * from {{ source('lib', 'packaged') }}",
    "dbt_packages/lib/models/sources.yml": (
        "sources: [{name: lib, schema: main, tables: [{name: packaged}]}]"
    ),
    "models/windows.yaml": (
        b"\xef\xbb\xbfsources:\r\n- name: raw\r\n  schema: main\r\n  tables:\r\n"
        b"  - name: texts\r\n  - {name: flow, columns: [{name: id, tests: [unique]}]}\r\n"
        b"  - name: plain\r\n    columns:\r\n    - name: CODE\r\n"
        b"      description: |\r\n        Text"
    ),
    "models/anchors.yml": """
        sources:
          - name: shared
            schema: main
            tables:
              - name: first
                columns: &columns
                  - name: id
              - &second
                name: second
                columns: *columns
              - <<: *second
                name: merged
    """,
    "models/models.yml": """
        models:
          - name: contracted
            config: {contract: {enforced: true}}
            columns:
              - {name: id, data_type: int}
              - {name: code, data_type: text}
          - name: versioned
            latest_version: 1
            versions:
              - v: 1
              - v: 2
          - name: inheriting
            data_tests:
              - unique: {name: inherited, arguments: {column_name: id}}
            versions:
              - v: 1
    """,
    "snapshots/history.yml": """
        snapshots:
          - name: history
            relation: ref('contracted')
            config: {strategy: check, unique_key: id, check_cols: all}
    """,
    "seeds/seeded.csv": "id,code\n1,1\n2,x\n",
    "models/deep/fleeting.sql": "{{ config(materialized='ephemeral') }} select id, code from plain",
    **{
        f"models/{name}.sql": "select id, code from {{ source('raw', 'plain') }}"
        for name in ("contracted", "versioned_v1", "versioned_v2", "inheriting_v1")
    },
}
NODES = ["raw.plain", "raw.flow", "shared.first", "shared.second", "shared.merged", "lib.packaged",
         "lib_model", "contracted", "versioned.v2", "inheriting.v1", "history", "seeded",
         "fleeting"]  # fmt: skip
MATCH = "exists(select 1 from {} z where z.id = {})"


def cases(project):
    """Each rule, with the failures that it finds in rows (1, '1') and (2, 'x')."""

    def on(node, violation="true", guard="true", key=None, **fields):
        return derived(project, node, violation, guard, key, severity="warn", **fields)

    for node in NODES:
        yield on(node, "code <> '1'"), 1
    for node in ("versioned.v2", "shared.second", "fleeting"):
        yield on(node, MATCH.format("plain", "cast(code as int) + 1"), "code <> 'x'"), 1
    for column in ('"Odd Name"', '"order"', '"a""{{b"'):
        yield on("raw.plain", f"{column} is null", "id > var('floor') + 1"), 1
    for parent, failures in (("fleeting", 0), ("lib_model", 0), ("texts", 2)):
        yield on("raw.plain", "id is not null and not " + MATCH.format(parent, "id")), failures
    for node in ("raw.plain", "lib.packaged"):
        yield on(node, key=["id * 0", '"order"'], guard=MATCH.format("fleeting", "id")), 1
        yield on(node, key=[], window="id > {{ var('floor') }} -- all"), 1
        yield on(node, MATCH.format("flow", "id"), window="code <> '\\x'"), 2
    yield on("raw.plain", key=["id"], guard="id is not null", window="id = 1"), 0
    yield on("raw.plain", MATCH.format("flow", "id"), window="id = 1"), 1
    yield on("raw.plain", "code is null", "code <> 'x' and cast(code as int) > 0"), 0
    # `texts` has one row for each text, and a last one that is none of them.
    every = ", ".join(LITERALS)
    yield on("raw.texts", f"code not in ({every})"), 1
    yield on("raw.texts", f"code in ({every})"), len(TEXTS)
    yield on("raw.texts", "code not in ('007', 'null')"), len(TEXTS) - 1
    yield (
        on(
            "lib.packaged",
            f"exists(select 1 from texts z where z.code not in ({every}) and z.id = 0)",
        ),
        2,
    )
    yield (
        on(
            "lib.packaged",
            f"exists(select 1 from texts z where z.code not in ({every}) and z.id < 0)",
        ),
        0,
    )
    in_config = [literal for literal in LITERALS if "\\" not in literal]
    yield on("raw.texts", '"order" is null', f"code in ({', '.join(in_config)})"), len(in_config)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    dbt = write_project(tmp_path_factory.mktemp("awkward"), FILES)
    with duckdb.connect(dbt.root / "warehouse.duckdb") as db:
        for name in TABLES:
            rows = (
                [(1, "1"), (2, "x")] if name != "texts" else [*((-1, t) for t in TEXTS), (0, "z")]
            )
            db.execute(f'create table "{name}" {COLUMNS}')
            db.executemany(f'insert into "{name}" (id, code) values (?, ?)', rows)
    dbt.dbt("compile")
    project, before = load_project(dbt.root), files_under(dbt.root)
    expected = dict(cases(project))
    write(project, expected)
    # Any warning but that of a failing test is an error.
    options = '{"error": "all", "warn": ["LogTestResult"], "silence": ["RunResultWarning"]}'
    return dbt, before, expected, dbt.dbt("build", "--warn-error-options", options)


def failures(run):
    return {r.name: r.failures for r in run.results.values() if r.name.startswith("bcp_")}


def test_each_test_finds_just_its_rows(written):
    dbt, _, expected, run = written
    tests = generate(load_project(dbt.root), expected)
    assert failures(run) == {test.name: expected[test.derived] for test in tests}
    assert sum(".bcp_" in unique_id for unique_id in run.results) == len(expected)
    assert "inherited" in run.names("pass")


def test_dbt_records_parents_tag_and_origins(written):
    dbt, _, expected, _ = written
    project = load_project(dbt.root)
    recorded = {test.name: test for test in project.tests.values() if test.is_generated}
    for test in generate(project, expected):
        assert test.node.unique_id in recorded[test.name].depends_on
        assert len(recorded[test.name].depends_on) == test.sql.count("source(") + test.sql.count(
            "{{ ref("
        )
        assert recorded[test.name].meta == {"dbt_bcp_origins": ["origin"]}


def test_a_rerun_changes_nothing_and_removal_restores_every_byte(written, tmp_path):
    dbt, before, expected, _ = written
    project = load_project(dbt.copy_to(tmp_path / "copy").root)
    assert write(project, expected) == ()
    (project.root / "target/manifest.json").unlink()
    plan_removal(project.root).write()
    assert files_under(project.root) == before


def test_in_files_of_their_own_the_tests_keep_their_names_and_find_the_same_rows(written, tmp_path):
    dbt, before, expected, run = written
    dbt = dbt.copy_to(tmp_path / "copy")
    write(load_project(dbt.root), expected, own_files=True)
    assert files_under(dbt.root).items() >= before.items()
    moved = dbt.dbt("test", "--select", "tag:dbt_bcp")
    assert failures(moved) == failures(run)
