"""The macros that tests of a batch need, and the tests that a compile cannot derive again."""

from types import SimpleNamespace

import jinja2
import pytest

from dbt_bcp.api.propagate import PropagationResult
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.dbt_test import MACROS
from dbt_bcp.rules.render.runs import RUN_MACROS
from tests.projects import generic, make_project
from tests.written_rules import files_under, write

MACRO_FILE = "macros/dbt_bcp_tests.sql"
SOURCES = "sources:\n  - name: raw\n    tables:\n      - name: t\n"
SELECT = "select a, v from @t"
FILTER = "where v > (select max(v) from {{ this }})"
HIDDEN = "where v > {{ run_query('select 1').rows[0][0] }}"


def project_in(root, only=FILTER, tests=("mart",)):
    (root / "models").mkdir(exist_ok=True)
    if not (root / "models/sources.yml").exists():
        (root / "models/sources.yml").write_text(SOURCES)
    mart = f"{SELECT} {{% if is_incremental() %}}{only}{{% endif %}}", f"{SELECT} "
    return make_project(
        {"mart": mart, "whole": SELECT},
        {"t": None},
        [generic("not_null", model, "a") for model in tests],
        materialized={"mart": "incremental"},
        overrides={"mart": {"macros": ("macro.dbt.is_incremental",)}},
        root=root,
    )


def rules_of(project):
    return propagate(Graph(project), Options()).rules


def result_of(project):
    return PropagationResult(project, propagate(Graph(project), Options()), None)


@pytest.mark.parametrize("is_singular", [False, True])
def test_the_macros_come_with_the_first_test_and_go_with_the_last(tmp_path, is_singular):
    project = project_in(tmp_path)
    if is_singular:
        (tmp_path / "models/sources.yml").write_text(SOURCES.replace(": t", ": \"{{ 't' }}\""))
    before = files_under(tmp_path)
    write(project, rules_of(project))
    text = (tmp_path / MACRO_FILE).read_text()
    assert (RUN_MACROS in text, MACROS in text) == (True, not is_singular)
    assert write(project, rules_of(project)) == ()
    write(project, [])
    assert files_under(tmp_path) == before


def test_macros_with_an_older_text_are_written_anew(tmp_path):
    project = project_in(tmp_path)
    write(project, rules_of(project))
    text = (tmp_path / MACRO_FILE).read_text()
    (tmp_path / MACRO_FILE).write_text(text.replace(" and not is_left_out", ""))
    assert len(write(project, rules_of(project))) == 1
    assert (tmp_path / MACRO_FILE).read_text() == text


@pytest.mark.parametrize(
    ("command", "selected", "setting", "is_incremental"),
    [
        ("build", ["m", "test"], None, False),
        ("build", ["other", "test"], None, True),
        ("build", [], None, False),  # `dbt retry`
        ("compile", ["inline_query"], None, False),  # `dbt-bcp check`
        ("build", ["m", "test"], False, True),
        ("build", ["other", "test"], True, False),
    ],
)
def test_what_a_full_refresh_means_for_a_model(command, selected, setting, is_incremental):
    config = {"materialized": "incremental", "full_refresh": setting}
    context = {
        "execute": True,
        "graph": {"nodes": {"m": {"config": config}}},
        "adapter": {"get_relation": lambda *_: {"type": "table"}},
        "flags": SimpleNamespace(FULL_REFRESH=True, WHICH=command),
        "selected_resources": selected,
    }
    macros = jinja2.Template(RUN_MACROS).make_module(context)
    assert macros.bcp_is_incremental("m") == "yes" * is_incremental


def test_a_macro_of_the_same_name_is_refused_only_if_a_test_needs_the_name(tmp_path):
    project = project_in(tmp_path, tests=["whole"])
    (tmp_path / "macros").mkdir()
    (tmp_path / "macros/mine.sql").write_text("{% macro bcp_this() %}{% endmacro %}")
    assert write(project, rules_of(project))
    project = project_in(tmp_path)
    with pytest.raises(BcpError, match=r"mine\.sql defines the macro bcp_this"):
        write(project, rules_of(project))


@pytest.mark.parametrize("tests", [["mart"], ["mart", "whole"]], ids=["origin", "caught"])
def test_a_compile_that_hides_the_filter_leaves_the_tests_alone(tmp_path, tests):
    shown = project_in(tmp_path, tests=tests)
    write(shown, rules_of(shown))
    assert "not_null_mart_a" in (tmp_path / "models/sources.yml").read_text()
    hidden = result_of(project_in(tmp_path, HIDDEN, tests))
    assert hidden.changes() == ()
    (doubt,) = hidden.doubts
    assert "of mart" in doubt
    assert "compile " in doubt.partition(";")[2]
    assert result_of(project_in(tmp_path, HIDDEN, tests=[])).changes() != ()
