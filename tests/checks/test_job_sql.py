"""The SQL of `jobs.sql` for the adapters whose own macros will not do."""

import json
from importlib.resources import files

import jinja2
import pytest


def macros(adapter, **context):
    environment = jinja2.Environment(extensions=["jinja2.ext.do"])
    source = files("dbt_bcp.checks").joinpath("jobs.sql").read_text()
    return environment.from_string(source, {"target": {"type": adapter}, **context}).module


@pytest.mark.parametrize(
    ("adapter", "sql"),
    [
        ("synapse", "select top 3 * from ( select k from t ) first_rows order by k"),
        ("teradata", "select top 3 * from ( select k from t ) first_rows order by k"),
        ("oracle", "select k from t order by k fetch first 3 rows only"),
    ],
)
def test_a_sample_is_limited(adapter, sql):
    assert macros(adapter).bcp_first(3, "select k from t", "order by k").split() == sql.split()


def test_a_select_has_a_from_on_oracle():
    assert macros("oracle").bcp_one_row() == "select 1 as one from dual"
    assert macros("postgres").bcp_one_row() == "select 1 as one"


def test_a_ceiling_that_cannot_be_counted_skips_the_job_unread():
    said = []
    ceiling = {"label": "events", "table": None, "rows": 10}
    job = {"ceilings": [ceiling], "ephemerals": [], "tasks": [{"name": "rule", "screen": "x"}]}
    macros("bigquery", tojson=json.dumps, log=lambda line, info: said.append(line)).bcp_scan(job)
    (line,) = said
    event = json.loads(bytes.fromhex(line.removeprefix("b:c:p:").replace(":", "")))
    assert event == {"event": "skipped", "name": "rule", "ceiling": ceiling}
