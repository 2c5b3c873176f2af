"""The names of generated tests are kept, from one version of dbt-bcp or of sqlglot to the next."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from sqlglot import exp

import dbt_bcp
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Call, Term
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render import vocabulary
from dbt_bcp.rules.render.naming import name_for
from tests.projects import generic, make_project
from tests.written_rules import rule

PINNED = yaml.safe_load(Path(__file__).with_name("names.yml").read_text(encoding="utf-8"))


def name_of(change=lambda term: term, dialect="duckdb", **parts):
    project = make_project(sources={"orders": None, "customers": None}, dialect=dialect)
    return name_for(project.find_node("raw.orders"), rule(project, **parts).map(change))


@pytest.mark.parametrize("name", PINNED)
def test_a_rule_keeps_its_name(name):
    assert name_of(**PINNED[name]) == name


def test_every_frozen_word_and_key_is_found_in_the_installed_sqlglot():
    """If a word is missing, add its class's new name to its line in `vocabulary.txt`."""
    found = {}
    for name, cls in vars(exp).items():
        if isinstance(cls, type) and issubclass(cls, exp.Expr) and cls is not exp.Func:
            word, changed = vocabulary.frozen_words(name)
            found.setdefault(word, set()).update(cls.arg_types, changed.values())
    frozen = dict(vocabulary.vocabulary().values())
    assert [word for word in frozen if word not in found] == []
    assert [(word, key) for word in frozen for key in frozen[word] if key not in found[word]] == []


def upgraded(value, classes):
    """The term from a sqlglot that has renamed every function and key, and added a flag to each."""
    if isinstance(value, tuple):
        return tuple(upgraded(item, classes) for item in value)
    if not isinstance(value, Term):
        return value
    if not (isinstance(value, Call) and value.form):  # dbt-bcp names these itself
        return value.with_parts(upgraded(value.parts, classes))
    old = getattr(exp, value.op)
    is_function = issubclass(old, exp.Func)
    op = f"New{value.op}" if is_function else value.op
    classes[op] = SimpleNamespace(
        arg_types=[*(f"new_{key}" for key in old.arg_types), "added"],
        sql_names=old.sql_names if is_function else list,
    )
    form = [(f"new_{key}", slot, upgraded(item, classes)) for key, slot, item in value.form]
    args = upgraded(value.args, classes)
    return Call(op, args, (*form, ("added", "constant", True)), value.type)


def test_the_names_survive_an_upgrade_of_sqlglot(monkeypatch):
    later = SimpleNamespace()
    monkeypatch.setattr(vocabulary, "exp", later)

    def names():
        return [name_of(lambda t: upgraded(t, vars(later)), **case) for case in PINNED.values()]

    assert names() == list(PINNED)
    monkeypatch.setattr(vocabulary, "vocabulary", dict)
    assert len(set(names()) - set(PINNED)) > len(PINNED) / 2, "the upgrade would rename tests"


def test_a_flag_that_changes_the_meaning_changes_the_name():
    assert name_of(violation="cast(a as int) > 0") != name_of(violation="cast(a as real) > 0")


@pytest.mark.parametrize(
    ("dialect", "fields", "ending"),
    [
        ("bigquery", "to_json_string(struct(a))", "a_unique_7602ae"),
        ("bigquery", "to_json_string(struct(a as x, b))", "a_b_unique_aed9b7"),
        ("spark", "to_json(struct(a, b))", "a_b_unique_0576c3"),
    ],
)
def test_a_struct_of_bare_columns_keeps_its_name(dialect, fields, ending):
    models, tests = {"m": f"select {fields} as v from @t"}, [generic("unique", "m", "v")]
    project = make_project(models, {"t": None}, tests, dialect=dialect)
    (moved,) = propagate(Graph(project), Options()).rules
    assert name_for(project.nodes[moved.node], moved.rule) == f"bcp_raw_t_{ending}"


@pytest.mark.parametrize(("call", "digest"), [("json_value", "6b82c8"), ("json_query", "013b2c")])
def test_a_json_call_that_is_printed_as_written_keeps_its_released_name(call, digest):
    models, tests = {"m": f"select {call}(j, '$.a') as x from @t"}, [generic("not_null", "m", "x")]
    project = make_project(models, {"t": None}, tests, dialect="bigquery")
    (test,) = dbt_bcp.propagate(dbt_bcp.Analysis(project)).generated
    assert test.name == f"bcp_raw_t_j_rule_{digest}" and f"{call}(j, '$.a')" in test.sql
