"""What a generated test inherits from `data_tests` in dbt_project.yml."""

import pytest

from dbt_bcp.api.findings import findings_of
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.edits.generated_tests.yaml_form import yaml_of
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project


def written(configs, own_files=False):
    tests = [generic("not_null", "m", "id")]
    project = make_project({"m": "select * from @t"}, {"t": None}, tests, test_configs=configs)
    propagation = propagate(Graph(project), Options())
    (test,) = generated_tests(project, propagation, own_files)
    return yaml_of(test, project), findings_of(project, propagation, [test])


@pytest.mark.parametrize("own_files", [False, True])
def test_a_threshold_is_overridden(own_files):
    text, findings = written({"shop": {"+error_if": ">10"}}, own_files)
    assert "error_if" in text
    assert "!= 0" in text
    assert (findings.tests[0].status, findings.doubts) == ("moved", ())


@pytest.mark.parametrize(
    "configs",
    [{"shop": {"marts": {"+error_if": ">10"}}}, {"+enabled": True, "+limit": 5, "+tags": ["a"]}],
)
def test_other_config_changes_nothing(configs):
    assert written(configs) == written({})


@pytest.mark.parametrize(("key", "value"), [("enabled", False), ("where", "id < 3"), ("limit", 0)])
def test_a_test_is_not_moved_to_one_that_may_miss_rows(key, value):
    text, findings = written({"shop": {f"+{key}": value}})
    assert text == written({})[0]
    assert (findings.tests[0].status, findings.redundant) == ("partial", ())
    assert f"`{key}`" in findings.doubts[0]
