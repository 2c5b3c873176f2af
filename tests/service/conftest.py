"""The service on a project, in this process."""

import pytest

from tests.service.serving import client_for


@pytest.fixture(scope="session")
def client(built_sample, tmp_path_factory):
    """On the shared sample, with a store of its own. Do not save policies through it."""
    return client_for(built_sample, store=tmp_path_factory.mktemp("store") / "store.duckdb")
