"""Settings for the tests over several runs."""

import pytest


@pytest.fixture(autouse=True)
def _needs_merge():
    pytest.importorskip("duckdb", minversion="1.4")  # the first with MERGE
