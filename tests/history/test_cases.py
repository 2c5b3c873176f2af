"""The cases of cases.yml: what each gives, and that random histories bear that out."""

import random
from pathlib import Path

import pytest
import yaml

from dbt_bcp.rules.render.english import describe
from tests.history.claims import Claims
from tests.history.histories import random_history
from tests.history.pipelines import HistoryPipeline
from tests.propagation.claims import shared_duckdb

# The base loader keeps the key `on` a word.
CASES = yaml.load(Path(__file__).with_name("cases.yml").read_text(), yaml.BaseLoader)
HISTORIES = 4


def pipeline_of(case, has_catalog):
    keywords = ("sources", "given", "test", "gives", "code", "rests_on")
    models = {name: code for name, code in case.items() if name not in keywords}
    configs = case.get("sources", {})
    pipeline = HistoryPipeline(models, has_catalog=has_catalog, source_configs=configs)
    pipeline.add_test("origin", **{"on": [*models][-1], **case["test"]})
    for index, test in enumerate(case.get("given", ())):
        pipeline.add_test(f"given{index}", **test)
    return pipeline


@pytest.mark.parametrize("has_catalog", [False, True], ids=["open", "catalog"])
@pytest.mark.parametrize("title", CASES)
def test_case(title, has_catalog):
    case, pipeline = CASES[title], pipeline_of(CASES[title], has_catalog)
    claims = Claims(pipeline, is_built=has_catalog, selected=frozenset({"test.shop.origin"}))
    project, (outcome,) = claims.project, claims.result.outcomes
    if isinstance(case["gives"], str):
        assert outcome.status == case["gives"], outcome.reason
    else:
        rules = [
            f"{project.nodes[r.node].name}: {describe(r.rule, project)}"
            for r in claims.result.rules
        ]
        assert [outcome.status, *sorted(rules)] == case["gives"], outcome.reason
    if "code" in case:
        assert outcome.code == case["code"]
    if "rests_on" in case:
        assert sorted(project.nodes[uid].name for uid in outcome.rests_on) == case["rests_on"]

    rng = random.Random(f"{title} {has_catalog}")
    histories = [random_history(rng, pipeline) for _ in range(HISTORIES)]
    claim = next(claims.refuted(histories, shared_duckdb()), None)
    assert claim is None, claim
    assert claims.tally["runs"] > claims.tally["broken runs"], "most runs do not build"
