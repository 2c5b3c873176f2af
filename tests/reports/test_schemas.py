"""Real JSON reports against `docs/schemas/`: no key is removed, retyped or added unnoticed."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

import dbt_bcp
from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.cli.command import bcp
from tests.history.models import configured
from tests.history.pipelines import HistoryPipeline
from tests.projects import generic, make_project

FOLDER = Path(__file__).parents[2] / "docs/schemas"
SCHEMAS = {path.name: json.loads(path.read_bytes()) for path in FOLDER.glob("*.json")}

COMMANDS = [
    ("propagate.json", "propagate --check"),
    ("propagate-remove.json", "propagate --remove --check"),
    ("skip.json", "skip"),
    ("explain.json", "explain quantity_is_positive"),
    ("simulate.json", "simulate --drop shop.orders.status"),
    ("metrics.json", "metrics"),
    ("graph.json", "graph --level axiom"),
    ("check.json", "check --select quantity_is_positive"),
    ("why.json", "why fct_orders --where order_total>0"),
    ("history.json", "history"),
    ("history-run.json", "history --run 1"),
    ("history-prune.json", "history --prune --keep 0"),
]
UPSERT = {"materialized": "incremental", "unique_key": "a"}
EVENTS = [
    {"add": "raw.t.new", "type": "int"},
    {"drop": "raw.t.a"},
    {"rename": "raw.t.b", "to": "c"},
    {"retype": "raw.t.id", "to": "text", "was": "int"},
    {"change_values": "m.a"},
    {"add_values": "raw.t.a", "values": ["x"]},
    {"drop_table": "raw.t"},
    {"rename_table": "raw.t", "to": "u"},
    {"change_rows": "m", "clause": "join"},
    {"add_condition": "m", "condition": "a > 1"},
    {"drop_condition": "m", "condition": "a > 0"},
    {"change_condition": "m", "condition": "a > 0", "to": "a > 1"},
    {"add_constraint": "m", "constraint": "check", "columns": ["a"], "expression": "a > 0"},
    {"drop_constraint": "raw.t", "constraint": "not_null", "columns": ["b"]},
    {"change_constraint": "raw.t", "constraint": "not_null", "columns": ["b"], "to": "unique"},
]


def project(m="select id, a, b from @t where a > 0"):
    """It has what the sample project lacks: SQL that is not understood, and a lost guarantee."""
    models = {"m": m, "sums": "select sum(id) as n from @m", "broken": "select ( from @m"}
    tested = (("t", "b"), ("m", "a"), ("m", "b"), ("sums", "n"), ("broken", "a"))
    columns = dict.fromkeys(("id", "a", "b", "unused"), "int")
    return make_project(models, {"t": columns}, [generic("not_null", *pair) for pair in tested])


@pytest.fixture(scope="module")
def reports(built_sample, tmp_path_factory):
    sample = built_sample.copy_to(tmp_path_factory.mktemp("schemas") / "sample")
    analysis = dbt_bcp.Analysis(project())
    keyed = HistoryPipeline({"m": configured("select a from @t1", UPSERT)}).project()
    scenarios = (dbt_bcp.parse_scenario({"events": [event]}) for event in EVENTS)
    results = [
        ("propagate.json", dbt_bcp.propagate(analysis)),
        ("propagate.json", dbt_bcp.propagate(dbt_bcp.Analysis(keyed))),
        ("metrics.json", dbt_bcp.metrics(analysis)),
        ("impact.json", review(Graph(project()), Graph(project("select a, b from @t")))),
        ("impact.json", review(Graph(project()), Graph(project("select t.* from @t t, @t u")))),
        *(("simulate.json", dbt_bcp.simulate(analysis, scenario)) for scenario in scenarios),
    ]
    return [
        *((name, bcp(sample, *words.split(), "--format", "json").json) for name, words in COMMANDS),
        *((name, json.loads(result.report("json"))) for name, result in results),
    ]


def closed(schema):
    """The published schemas allow keys that a later version adds. Here each must be listed."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    if isinstance(inner.get("items"), dict) and "$ref" in inner["items"]:
        inner["items"]["unevaluatedProperties"] = False
    return inner | {"unevaluatedProperties": False} if "required" in inner else inner


def errors(name, report):
    registry = Registry().with_resources(
        (each, Resource.from_contents(closed(schema))) for each, schema in SCHEMAS.items()
    )
    validator = Draft202012Validator({"$ref": name}, registry=registry)
    return [f"{name} {error.json_path}: {error.message}" for error in validator.iter_errors(report)]


def test_each_report_matches_its_schema(reports):
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)
    assert {name for name, _ in reports} == SCHEMAS.keys() - {"shared.json"}
    assert [error for name, report in reports for error in errors(name, report)] == []


def described(schema):
    """Each `properties` table in a schema."""
    if isinstance(schema, dict):
        if "properties" in schema:
            yield schema["properties"]
        for value in schema.values():
            yield from described(value)


def objects(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects(item)


def test_the_reports_show_every_key_of_the_schemas(reports):
    """An empty list would match any schema."""
    shapes = {frozenset(each) for _, report in reports for each in objects(report)}
    event = SCHEMAS["shared.json"]["$defs"]["Event"]["properties"]
    assert set(event) == {key for shape in shapes if shape <= set(event) for key in shape}
    for keys in described(SCHEMAS):
        assert keys is event or any(shape >= set(keys) for shape in shapes), list(keys)


@pytest.mark.parametrize(
    "change",
    [
        lambda impact: impact.pop("owners"),
        lambda impact: impact.update(line="3"),
        lambda impact: impact.update(extra=1),
    ],
    ids=["removed", "retyped", "added"],
)
def test_a_changed_key_is_noticed(reports, change):
    report = json.loads(json.dumps(dict(reports)["impact.json"]))
    change(report["impacts"][0])
    assert errors("impact.json", report)
