"""A `unique_key` as a rule on each batch: the cases of key_cases.yml, and random pipelines."""

import os
import random
from collections import Counter
from pathlib import Path

import pytest
import yaml

from dbt_bcp.rules.render.english import summarise
from tests.history.histories import random_history
from tests.history.key_claims import KeyClaims
from tests.history.pipelines import HistoryPipeline
from tests.history.random_pipelines import random_pipeline
from tests.propagation.claims import shared_duckdb

CASES = yaml.load(Path(__file__).with_name("key_cases.yml").read_text(), yaml.BaseLoader)


def refuted(claims, rng, count):
    histories = [random_history(rng, claims.pipeline) for _ in range(count)]
    return next(claims.refuted(histories, shared_duckdb()), None)


@pytest.mark.parametrize("is_built", [False, True], ids=["first", "built"])
@pytest.mark.parametrize("title", CASES)
def test_case(title, is_built):
    case = CASES[title]
    models = {
        n: code for n, code in case.items() if n not in ("given", "keys", "gives", "rests_on")
    }
    pipeline = HistoryPipeline(models, has_catalog=is_built)
    for index, test in enumerate(case.get("given", ())):
        pipeline.add_test(f"given{index}", **test)
    claims = KeyClaims(pipeline, is_built)
    project, key = claims.project, claims.judged.unique_keys[-1]
    assert [key.unique.status, key.not_null.status] == case["keys"], key
    assert [project.label(uid) for uid in key.unique.rests_on] == case.get("rests_on", [])
    rules = [
        f"{rule.severity} {project.nodes[rule.node].name}: {summarise(rule.rule, project)}"
        for rule in claims.propagated.rules
        if any(origin.startswith("unique_key.") for origin in (*rule.origins, *rule.catches))
    ]
    assert sorted(rules) == case.get("gives", [])
    assert (claim := refuted(claims, random.Random(f"{title} {is_built}"), 2)) is None, claim


def test_random_pipelines():
    """`PIPELINES=2000` makes a long run."""
    wanted, tally = int(os.environ.get("PIPELINES", 25)), Counter()
    for seed in range(wanted):
        rng = random.Random(seed)
        claims = KeyClaims(random_pipeline(rng), rng.random() < 0.5)
        if claims.judged.unique_keys:
            assert (claim := refuted(claims, rng, 2)) is None, f"seed {seed}: {claim}"
            tally += claims.tally
    assert min(tally["guarantees"], tally["key alarms"]) >= wanted // 5, tally
