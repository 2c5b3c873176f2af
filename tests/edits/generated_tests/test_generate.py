"""Where generated tests go, and what a rerun does to them."""

from textwrap import dedent

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_bcp.edits.generated_tests.writes import plan_writes
from dbt_bcp.edits.generated_tests.yaml_form import yaml_of
from dbt_bcp.errors import BcpError
from tests.edits.yaml_styles import styled
from tests.projects import generic, make_project
from tests.written_rules import derived, files_under, generate, write

SOURCES = "models/sources.yml"
PLAIN = "sources:\n  - name: raw\n    tables:\n      - name: orders\n      - name: customers\n"


def project_in(root, text=PLAIN, **options):
    (root / "models").mkdir(exist_ok=True)
    (root / SOURCES).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
    return make_project(
        {"stg": "select 1"}, {"orders": None, "customers": None}, root=root, **options
    )


def some_rules(project):
    return [
        derived(project, "raw.orders", "id is null"),
        derived(project, "raw.orders", "amount is null", "status = '{{ it''s'"),
        derived(project, "raw.orders", "amount < 0"),
        derived(project, "raw.customers", key=["id"], guard="id is not null"),
        derived(project, "raw.customers", '"Full Name" not in (1, 2)'),
        derived(project, "stg", "id is null"),
    ]


def table(project, index=0):
    return yaml.safe_load((project.root / SOURCES).read_bytes())["sources"][0]["tables"][index]


def names_in(root):
    return {
        word.removesuffix(".sql")
        for name, content in files_under(root).items()
        for word in f"{name} {content.decode()}".replace("/", " ").replace(",", " ").split()
        if word.startswith(("bcp_raw", "bcp_stg"))
    }


TESTS = st.fixed_dictionaries({}, optional={"tests": st.just(["unique"])}) | st.just(
    {"data_tests": [{"not_null": {"config": {"tags": ["dbt_bcp"]}}}]}
)
ABOUT = st.fixed_dictionaries({}, optional={"description": st.sampled_from(["x", "a\nb\n"])})


def entries(name, more=None):
    parts = st.tuples(TESTS, st.just({}) if more is None else more, ABOUT)
    return parts.map(lambda dicts: {"name": name, **{k: v for d in dicts for k, v in d.items()}})


COLUMNS = st.lists(entries("ID") | entries("amount") | entries("other"), min_size=1, max_size=2)
TABLE = st.fixed_dictionaries({}, optional={"columns": COLUMNS})
FILES = st.tuples(entries("orders", TABLE), entries("customers", TABLE)).flatmap(
    lambda tables: styled({"version": 2, "sources": [{"name": "raw", "tables": list(tables)}]})
)


@given(FILES, st.sets(st.integers(0, 5)), st.sets(st.integers(0, 5)))
@settings(max_examples=60)
def test_any_history_of_runs_ends_in_the_original_bytes(tmp_path_factory, content, first, second):
    project = project_in(tmp_path_factory.mktemp("p"), content)
    for chosen in (first, second):
        rules = [rule for index, rule in enumerate(some_rules(project)) if index in chosen]
        write(project, rules)
        assert names_in(project.root) == {test.name for test in generate(project, rules)}
        assert write(project, rules[::-1]) == ()
    write(project, [])
    assert files_under(project.root) == {SOURCES: content}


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
                  description: s in ('a', 'no') where n > 0
                  arguments:
                    values: [a, "no"]
                  config:
                    where: n > 0
                    severity: error
                    tags: [dbt_bcp]
                    meta:
                      dbt_bcp_origins: [origin]
                      dbt_bcp_catches: [other]
"""
    assert files_under(tmp_path) == {
        SOURCES: PLAIN.replace("orders\n", f"orders\n{expected}").encode()
    }
    assert yaml.safe_load(yaml_of(test, project)) == yaml.safe_load(expected)


@pytest.mark.parametrize(
    ("version", "flag", "key", "parts"),
    [
        ((1, 7, 0), None, "tests", ["name", "values", "config"]),
        ((1, 8, 0), True, "data_tests", ["name", "values", "config"]),
        ((1, 10, 5), None, "data_tests", ["name", "description", "values", "config"]),
        ((1, 11, 0), False, "data_tests", ["name", "description", "values", "config"]),
        ((2, 0, 0), None, "data_tests", ["name", "description", "arguments", "config"]),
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
    for name in (SOURCES, "models/_dbt_bcp.yml"):
        text = (tmp_path / name).read_text()
        margin = " " * (8 if "_dbt_bcp" in name else 12)
        marked = "id  # added by dbt-bcp\n"
        (tmp_path / name).write_text(
            text.replace(marked, f"{marked}{margin}description: Mine\n", 1)
        )
    write(project, [])
    assert table(project) == {"name": "orders", "columns": [{"name": "id", "description": "Mine"}]}
    assert sorted(files_under(tmp_path)) == ["models/_dbt_bcp.yml", SOURCES]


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
    (tmp_path / "models/_dbt_bcp.yml").rename(tmp_path / "models/staging.yaml")
    assert write(project, some_rules(project)) == ()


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
        ({"stg": {"path": "/stg.sql"}}, "outside the project"),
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
    write(project, [])
    assert (tmp_path / "common/sources.yml").read_text() == PLAIN
