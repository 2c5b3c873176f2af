"""Foreign keys and tests whose YAML spells out a table, so that dbt's graph has no edge."""

import pytest

from dbt_bcp.project.nodes import Constraint, DeclaredColumn
from tests.evolution.trial import Trial
from tests.projects import generic

MODELS = {"m": "select id, amount from @orders", "child": "select id as key from @customers"}
EVENTS = [
    ({"drop": "raw.orders.id"}, True),
    ({"rename": "m.id", "to": "order_id"}, True),
    ({"rename_table": "m", "to": "sales"}, True),
    ({"drop": "raw.orders.amount"}, False),
    ({"rename_table": "child", "to": "kid"}, False),
]


def is_left_to_a_person(name, trial):
    return any(edit.unique_id.endswith(f".{name}") for edit in trial.result.manual)


@pytest.mark.parametrize(("event", "expected"), EVENTS)
@pytest.mark.parametrize("expression", ["{{ target.schema }}.m (id)", '"db"."main"."m"(id)'])
def test_a_foreign_key_with_an_expression(expression, event, expected):
    key = Constraint("foreign_key", ("key",), enforced=True, expression=expression)
    fields = {"contract_enforced": True, "constraints": (key,), "columns": (DeclaredColumn("key"),)}
    trial = Trial(MODELS, event, overrides={"child": fields})
    assert is_left_to_a_person("child", trial) == expected


@pytest.mark.parametrize(("event", "expected"), EVENTS)
def test_a_subquery_in_a_where(event, expected):
    where = "key in (select id from {{ target.schema }}.m)"
    tests = [generic("unique", "child", "key", name="it", where=where)]
    assert is_left_to_a_person("it", Trial(MODELS, event, tests=tests)) == expected


@pytest.mark.parametrize(
    ("where", "expected"), [("m.id > 0", True), ("id > 0 and 'from m' <> ''", False)]
)
def test_a_qualifier_that_is_the_name_of_the_tested_table(where, expected):
    tests = [generic("unique", "m", "id", name="it", where=where)]
    trial = Trial(MODELS, {"rename_table": "m", "to": "sales"}, tests=tests)
    assert is_left_to_a_person("it", trial) == expected
