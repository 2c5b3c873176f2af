"""Schemathesis, in this process: no request is a server error, and each answer is as documented.

FUZZ_EXAMPLES sets how many requests of each kind an operation gets.
"""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from dbt_bcp.evolution.events import EVENTS
from tests.service.serving import client_for

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def client(built_sample, tmp_path_factory):
    return client_for(built_sample.copy_to(tmp_path_factory.mktemp("fuzzed") / "sample"))


@pytest.fixture(scope="module")
def api(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    schema.app = client.app
    return schema


def try_case(case):
    case.call_and_validate(base_url="http://localhost", checks=CHECKS)


@pytest.mark.parametrize("mode", GenerationMode)
def test_each_operation(api, mode):
    operations = [found.ok() for found in api.get_all_operations()]
    assert len(operations) > 20
    for operation in operations:
        # An operation that takes nothing, or any text, cannot be asked wrongly.
        if operation.body or operation.query or mode is GenerationMode.POSITIVE:
            cases = given(operation.as_strategy(generation_mode=mode))
            quick = settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
            quick(cases(lambda case: try_case(case)))()


# Random text names nothing in the project, so these get past the names to the simulation itself.
TABLES = st.sampled_from(["shop.orders", "stg_orders", "dim_customers", "ds1.employee"])
WORDS = st.sampled_from(["id", "status", "customer_id", "int", "total > 0"]) | st.text(max_size=6)
VALUES = {
    "to": WORDS,
    "type": WORDS,
    "condition": WORDS,
    "constraint": st.sampled_from(["unique", "not_null", "check"]),
    "values": st.lists(WORDS, max_size=2),
    "columns": st.lists(WORDS, max_size=2),
}


def event(tag):
    fields = EVENTS[tag].__struct_fields__
    target = st.tuples(TABLES, WORDS).map(".".join) if "column" in fields else TABLES
    return st.fixed_dictionaries({tag: target, **{f: VALUES[f] for f in fields if f in VALUES}})


@settings(max_examples=10 * EXAMPLES)
@given(
    events=st.lists(st.one_of([event(tag) for tag in EVENTS]), min_size=1, max_size=2),
    policy=st.sampled_from(["propagate", "block", "prompt"]),
)
def test_scenarios_on_real_names(api, events, policy):
    try_case(api["/api/simulation"]["POST"].Case(body={"events": events, "policy": policy}))
