import pytest

from dbt_bcp.forges import RetryPolicy, find_pull_request, post_comment
from tests.forge_server import ForgeServer


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(params=["github", "gitlab"])
def server(request):
    with ForgeServer(request.param) as server:
        yield server


@pytest.fixture
def waits():
    return []


@pytest.fixture
def post(waits):
    """Post a text or a renderer to a server. The clock starts at 1000 and only pauses move it."""

    def post(server, report="report", *, env=None, timeout=30, sleep=waits.append, **project):
        return post_comment(
            find_pull_request({**server.env(), **(env or {})}),
            report if callable(report) else lambda limit: report,
            retries=RetryPolicy(timeout=timeout, sleep=sleep, clock=lambda: 1000 + sum(waits)),
            **{"project": "shop", **project},
        )

    return post
