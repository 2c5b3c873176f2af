"""Where generated tests go, and what a rerun does to them."""

import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from dbt_bcp import plan_removal
from dbt_bcp.edits.generated_tests.writes import plan_writes
from dbt_bcp.edits.generated_tests.yaml_form import yaml_of
from dbt_bcp.edits.skip_tags import set_tags
from dbt_bcp.edits.transaction import apply_edits
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.errors import BcpError
from dbt_bcp.project.project_file import read_project_file
from tests.edits.generated_tests.sources import (
    LONG,
    PLAIN,
    PROJECT,
    SOURCES,
    names_in,
    project_in,
    some_rules,
)
from tests.edits.yaml_styles import styled
from tests.projects import generic, make_project
from tests.written_rules import derived, files_under, generate, write


def table(project, index=0):
    return yaml.safe_load((project.root / SOURCES).read_bytes())["sources"][0]["tables"][index]


TESTS = st.sampled_from(
    [
        *[{}] * 3,
        *({"tests": tests} for tests in (["unique"], [], None)),
        {"data_tests": [{"not_null": {"config": {"tags": ["dbt_bcp"]}}}]},
    ]
)
ABOUT = st.fixed_dictionaries({}, optional={"description": st.sampled_from(["x", "a\nb\n"])})


def entries(name, more=None):
    parts = st.tuples(TESTS, st.just({}) if more is None else more, ABOUT)
    return parts.map(lambda dicts: {"name": name, **{k: v for d in dicts for k, v in d.items()}})


COLUMNS = st.lists(entries("ID") | entries("amount") | entries("other"), max_size=2)
TABLE = st.fixed_dictionaries({}, optional={"columns": COLUMNS | st.none()})
FILES = st.tuples(entries("orders", TABLE), entries("customers", TABLE)).flatmap(
    lambda tables: styled({"version": 2, "sources": [{"name": "raw", "tables": list(tables)}]})
)


RUNS = st.lists(st.tuples(st.sets(st.integers(0, 5)), st.booleans()), min_size=1, max_size=3)


@given(FILES, RUNS, st.booleans())
@settings(max_examples=60)
def test_any_history_of_runs_ends_in_the_original_bytes(tmp_path_factory, content, runs, removes):
    project = project_in(tmp_path_factory.mktemp("p"), content)
    before = files_under(project.root)
    for chosen, own_files in runs:
        rules = [rule for index, rule in enumerate(some_rules(project)) if index in chosen]
        write(project, rules, own_files=own_files)
        assert names_in(project.root) == {test.name for test in generate(project, rules)}
        assert write(project, rules[::-1], own_files=own_files) == ()
        assert not own_files or files_under(project.root)[SOURCES] == content
    if removes:
        set_tags(files := Workspace(project), project, {("shop", "a"): ["dbt_bcp_skip"]})
        apply_edits(files.edits(), project.root)
        plan_removal(project.root).write()
    else:
        write(project, [])
    assert files_under(project.root) == before


def test_the_text_that_is_written(tmp_path):
    project = project_in(tmp_path)
    rules = [derived(project, "raw.orders", "s not in ('a', 'no')", "n > 0", catches=("other",))]
    write(project, rules)
    (test,) = generate(project, rules)
    expected = f"""\
        columns:
          - name: s  # added by dbt-bcp
            data_tests:
              - accepted_values:
                  name: {test.name}
                  arguments:
                    values: [a, "no"]
                  config:
                    where: n > 0
                    tags: [dbt_bcp]
                    meta: {{dbt_bcp_origins: [origin], dbt_bcp_catches: [other]}}
"""
    assert files_under(tmp_path) == {
        "dbt_project.yml": PROJECT.encode(),
        SOURCES: PLAIN.replace("orders\n", f"orders\n{expected}").encode(),
    }
    assert yaml.safe_load(yaml_of(test, project)) == yaml.safe_load(expected)


def test_a_plain_test_has_three_lines_and_long_sql_is_folded():
    project = make_project(sources={"orders": None})
    rules = [derived(project, "raw.orders", "n is null", guard) for guard in ("true", LONG)]
    plain, long = (generate(project, [rule])[0] for rule in rules)
    assert yaml_of(plain, project).splitlines()[3:] == [
        "      - not_null:",
        f"          name: {plain.name}",
        "          config: {tags: [dbt_bcp], meta: {dbt_bcp_origins: [origin]}}",
    ]
    assert [line.strip() for line in yaml_of(long, project).splitlines()[6:10]] == [
        "where: >-",
        "column_number_0 <> 'one and two' and column_number_1 <> 'one and two'",
        "and column_number_2 <> 'one and two' and column_number_3 <> 'one and two'",
        "and column_number_4 <> 'one and two' and column_number_5 <> 'one and two'",
    ]
    (item,) = yaml.safe_load(yaml_of(long, project))["columns"][0]["data_tests"]
    assert item["not_null"]["config"]["where"] == LONG


def test_the_text_of_a_file_of_its_own(tmp_path):
    project = project_in(tmp_path)
    write(project, rules := [derived(project, "raw.orders", "n < 0")], own_files=True)
    (test,) = generate(project, rules)
    assert (tmp_path / f"tests/dbt_bcp/{test.name}.sql").read_text().splitlines() == [
        "{# Written by dbt-bcp, which overwrites any changes. #}",
        "{{ config(tags=['dbt_bcp'], meta={'dbt_bcp_origins': ['origin']}) }}",
        "-- n >= 0",
        "select *",
        "from {{ source('raw', 'orders') }}",
        "where n < 0",
    ]


@pytest.mark.parametrize("own_files", [False, True])
def test_error_is_spelled_out_once_the_project_has_a_severity_of_its_own(tmp_path, own_files):
    def severities():
        text = b"".join(v for k, v in files_under(tmp_path).items() if k != "dbt_project.yml")
        return re.findall(r"severity\W+(\w+)", text.decode())

    project = project_in(tmp_path)
    write(project, rules := some_rules(project), own_files=own_files)
    assert severities() == []
    (tmp_path / "dbt_project.yml").write_text(PROJECT + "data_tests: {shop: {+severity: warn}}")
    write(replace(project, **read_project_file(tmp_path).fields), rules, own_files=own_files)
    assert severities() == ["error"] * len(rules)


def test_a_test_that_needs_a_file_of_its_own_gets_one_beside_those_that_do_not(tmp_path):
    project = project_in(tmp_path, dialect="bigquery")
    rules = [derived(project, "raw.orders", "n < 0", on) for on in ("true", "_table_suffix > '1'")]
    write(project, rules)
    assert len(table(project)["data_tests"]) == len([*tmp_path.glob("tests/*/*.sql")]) == 1


@pytest.mark.parametrize(
    ("version", "flag", "key", "parts"),
    [
        ((1, 7, 0), None, "tests", ["name", "values", "config"]),
        ((1, 8, 0), True, "data_tests", ["name", "values", "config"]),
        ((1, 10, 5), None, "data_tests", ["name", "values", "config"]),
        ((1, 11, 0), False, "data_tests", ["name", "values", "config"]),
        ((2, 0, 0), None, "data_tests", ["name", "arguments", "config"]),
    ],
)
def test_syntax_follows_the_version(tmp_path, version, flag, key, parts):
    project = project_in(
        tmp_path, dbt_version=version, require_generic_test_arguments_property=flag
    )
    write(project, [derived(project, "raw.orders", "s <> 'a'")])
    assert list(table(project)["columns"][0][key][0]["accepted_values"]) == parts


def test_column_case_and_quoting(tmp_path):
    text = """
        sources:
          - name: raw
            quoting: {column: true}
            tables:
              - name: orders
                columns:
                  - name: A
                  - name: b
                  - name: '"e"'
                    quote: false
    """
    project = project_in(tmp_path, text, dialect="snowflake")
    write(
        project,
        [derived(project, "raw.orders", f"{c} is null") for c in ("a", "b", "c", '"d"', '"e"')],
    )
    orders = table(project)
    assert [(c["name"], c.get("quote"), "data_tests" in c) for c in orders["columns"]] == [
        ("A", None, True),
        ("b", None, False),  # that is "b", another column
        ('"e"', False, True),
        ("c", False, True),
        ("d", None, True),
    ]
    assert orders["data_tests"][0]["not_null"]["arguments"] == {"column_name": "b"}


def test_a_flow_list_of_tests_stays_short(tmp_path):
    text = """
        sources:
          - name: raw
            tables:
              - name: orders
                columns:
                  - name: id
                    data_tests: [unique]
    """
    project = project_in(tmp_path, text)
    write(project, [derived(project, "raw.orders", "id is null")])
    assert table(project)["columns"][0]["data_tests"] == ["unique"]
    assert table(project)["data_tests"][0]["not_null"]["arguments"] == {"column_name": "id"}


def test_an_external_table_gets_no_columns(tmp_path):
    project = project_in(tmp_path, PLAIN + "        external: {location: x}\n")
    write(project, [derived(project, "raw.customers", "id is null")])
    assert list(table(project, 1)) == ["name", "external", "data_tests"]


def test_a_selection_leaves_other_origins_alone(tmp_path):
    tests = [generic("not_null", "stg", "id", name="b", severity="warn")]
    package = {"customers": {"package": "lib", "yaml_package": "lib"}}
    project = project_in(tmp_path, tests=tests, overrides=package)

    def rules(origins, severity="error"):
        places = ("raw.orders", "raw.customers")
        return [derived(project, on, "n < 0", origins=origins, severity=severity) for on in places]

    write(project, rules(("b",), "warn"))
    only_b = files_under(tmp_path)
    write(project, rules(("a", "b")))
    both = files_under(tmp_path)
    assert write(project, [], frozenset("c")) == write(project, rules(("a",)), frozenset("a")) == ()
    write(project, [], frozenset("a"))
    assert files_under(tmp_path) == only_b != both
    write(project, rules(("a",)), frozenset("a"))
    assert files_under(tmp_path) == both


def test_what_the_user_adds_survives(tmp_path):
    project = project_in(tmp_path)
    write(project, some_rules(project))
    text, marked = (tmp_path / SOURCES).read_text(), "id  # added by dbt-bcp\n"
    (tmp_path / SOURCES).write_text(
        text.replace(marked, f"{marked}{' ' * 12}description: Mine\n", 1)
    )
    write(project, [])
    assert table(project) == {"name": "orders", "columns": [{"name": "id", "description": "Mine"}]}


def test_a_formatter_does_not_make_tests_stale(tmp_path):
    project = project_in(tmp_path, overrides={"customers": {"yaml_package": "lib"}})
    write(project, some_rules(project))
    for name, content in files_under(tmp_path).items():
        text = yaml.safe_dump(yaml.safe_load(content)) if name.endswith("yml") else content.decode()
        (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode())
    assert write(project, some_rules(project)) == ()


def test_the_macros_stay_while_the_user_needs_them(tmp_path):
    project = project_in(tmp_path)
    write(project, some_rules(project))
    (tmp_path / "models/mine.yml").write_text("models: [{name: m, tests: [bcp_key_rule]}]")
    write(project, [])
    assert "macros/dbt_bcp_tests.sql" in files_under(tmp_path)


def test_an_entry_that_moved_is_followed(tmp_path):
    project = project_in(tmp_path)
    write(project, some_rules(project))
    (tmp_path / SOURCES).rename(tmp_path / "models/staging.yaml")
    assert write(project, some_rules(project)) == ()


def test_a_model_has_singular_tests_until_it_is_described(tmp_path):
    project = project_in(tmp_path)
    rules = [derived(project, "stg", "id is null")]
    assert [edit.path.parent.as_posix() for edit in write(project, rules)] == ["tests/dbt_bcp"]
    names = names_in(tmp_path)
    (tmp_path / "models/stg.yml").write_text("models:\n  - name: stg\n")
    write(project, rules)
    assert (names_in(tmp_path), (tmp_path / "tests").exists()) == (names, False)


def test_an_alias_of_a_generated_test_is_refused(tmp_path):
    project = project_in(tmp_path)
    write(project, rules := [derived(project, "raw.orders", "id is null")])
    text = (tmp_path / SOURCES).read_text().replace("columns:", "columns: &c")
    (tmp_path / SOURCES).write_text(text + "        columns: *c\n")
    with pytest.raises(BcpError, match=r"sources\.yml: cannot edit .* anchor"):
        write(project, rules)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"orders": {"yaml_path": "../sources.yml"}}, "outside the project"),
        ({"orders": {"name": "orders2", "yaml_path": "models/gone.yml"}}, "Run dbt compile"),
        ({}, "dbt_bcp_tests.sql exists"),
    ],
)
def test_bad_input(tmp_path, overrides, message):
    project = project_in(tmp_path, overrides=overrides)
    (tmp_path / "macros").mkdir()
    (tmp_path / "macros/dbt_bcp_tests.sql").write_text("mine")
    with pytest.raises(BcpError, match=message):
        write(project, [derived(project, unique_id, "n < 0") for unique_id in project.nodes])


def test_without_a_root_there_is_a_preview_but_no_plan():
    project = make_project(sources={"orders": None})
    tests = generate(project, [derived(project, "raw.orders", "n < 0")] * 2)
    assert len({test.name for test in tests}) == 2
    assert "fails_when: n < 0" in yaml_of(tests[0], project)
    with pytest.raises(BcpError, match="--project-dir"):
        plan_writes(project, tests)


def test_a_file_behind_a_linked_folder(tmp_path):
    linked = {"orders": {"yaml_path": "models/link/sources.yml"}}
    project = project_in(tmp_path, overrides=linked)
    (tmp_path / "common").mkdir()
    (tmp_path / SOURCES).rename(tmp_path / "common/sources.yml")
    (tmp_path / "models/link").symlink_to("../common")
    write(project, [derived(project, "raw.orders", "n < 0")])
    assert (tmp_path / "macros/dbt_bcp_tests.sql").exists()
    plan_removal(tmp_path).write()
    assert (tmp_path / "common/sources.yml").read_text() == PLAIN
