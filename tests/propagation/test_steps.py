"""The cases of steps.yml: what each gives, and that executing it bears that out."""

import random
from pathlib import Path

import pytest
import yaml

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from tests.propagation.claims import false_claims
from tests.propagation.pipelines import Pipeline, random_rows

# The base loader keeps the key `on` a word.
CASES = yaml.load(Path(__file__).with_name("steps.yml").read_text(), yaml.BaseLoader)


def pipeline_of(case, has_catalog):
    keywords = ("given", "test", "gives", "code")
    models = {name: sql for name, sql in case.items() if name not in keywords}
    pipeline = Pipeline(models, has_catalog=has_catalog)
    pipeline.add_test("origin", "mart", **case["test"])
    for index, test in enumerate(case.get("given", ())):
        pipeline.add_test(f"given{index}", **test)
    return pipeline


@pytest.mark.parametrize("has_catalog", [False, True], ids=["open", "catalog"])
@pytest.mark.parametrize("title", CASES)
def test_case(title, has_catalog):
    pipeline = pipeline_of(CASES[title], has_catalog)
    project = pipeline.project()
    result = propagate(Graph(project), Options(selected=frozenset({"test.shop.origin"})))
    rules = [f"{project.nodes[r.node].name}: {describe(r.rule, project)}" for r in result.rules]
    assert [result.outcomes[0].status, *sorted(rules)] == CASES[title]["gives"]
    if "code" in CASES[title]:
        assert result.outcomes[0].code == CASES[title]["code"]

    rng = random.Random(title)
    assert next(false_claims(pipeline, [random_rows(rng) for _ in range(6)]), None) is None
