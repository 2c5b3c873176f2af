"""Every claim, checked by execution on random pipelines. `PIPELINES=20000` makes a long run."""

import os

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.propagation.claims import false_claims
from tests.propagation.pipelines import random_pipeline, random_rows

DATASETS = 4


@settings(max_examples=int(os.environ.get("PIPELINES", 150)))
@given(st.randoms(use_true_random=True))
def test_no_dataset_refutes_a_claim(rng):
    pipeline = random_pipeline(rng)
    claim = next(false_claims(pipeline, [random_rows(rng) for _ in range(DATASETS)]), None)
    assert claim is None, claim
