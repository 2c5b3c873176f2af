"""A request that needs no work on the graph never waits for one that does."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.store.store import Store
from tests.service.serving import answer, client_for

GIVE_UP = 60  # seconds; only a test that fails waits so long
DROP = {"events": [{"drop": "shop.orders.total"}]}
ORDERS = "model.shop.fct_orders"


@pytest.fixture
def client(built_sample, tmp_path):
    """With one event loop, and so one pool of threads, as in a real server."""
    with client_for(built_sample, store=tmp_path / "store.duckdb") as client:
        yield client


@contextmanager
def behind_a_heavy_request(client, monkeypatch, queued=0):
    """Stops a simulation in its turn, with `queued` more waiting. Gives a way to ask meanwhile."""
    busy, run = client.app.state.service.project.current().analysis, Analysis._run
    arrived, has_turn, go_on = threading.Semaphore(0), threading.Event(), threading.Event()

    def stopping(analysis, work):
        def stopped(graph):
            has_turn.set()
            go_on.wait()
            return work(graph)

        arrived.release()
        return run(analysis, stopped if analysis is busy else work)

    def ask(method, path, body=None):
        return pool.submit(client.request, method, f"/api/{path}", json=body).result(GIVE_UP)

    monkeypatch.setattr(Analysis, "_run", stopping)
    with ThreadPoolExecutor(queued + 2) as pool:
        heavy = [pool.submit(client.post, "/api/simulation", json=DROP) for _ in range(queued + 1)]
        try:
            assert all(arrived.acquire(timeout=GIVE_UP) for _ in heavy) and has_turn.wait(GIVE_UP)
            yield ask
            assert not any(request.done() for request in heavy)
        finally:
            go_on.set()
    assert len({str(answer(request.result())) for request in heavy}) == 1


def test_the_manifest_and_the_store_answer_before_any_sql_is_read(client, monkeypatch):
    with behind_a_heavy_request(client, monkeypatch) as ask:
        assert answer(ask("GET", "project"))["project"]["name"] == "shop"
        assert answer(ask("GET", "search?q=fct_orders&kinds=tables"))["items"][0]["id"] == ORDERS
        assert answer(ask("GET", "nodes/exposure.shop.revenue_dashboard"))["kind"] == "exposure"
        assert ask("GET", "nodes/model.shop.none").status_code == 404
        assert answer(ask("GET", "graph?around=fct_orders&tests=true"))["edges"]
        for sketch in ({}, {"around": ORDERS, "depth": 1}, {"nodes": [ORDERS]}):
            assert answer(ask("POST", "drawing", sketch))["cards"]
        answer(ask("PUT", "scenarios/mine", DROP))
        assert answer(ask("GET", "scenarios"))["total"] == 1
        for path in ("targets", "standings", "runs", "history", "exceptions", "failures"):
            assert answer(ask("GET", path))["total"] == 0
        answer(ask("GET", "policies"))


def test_what_was_worked_out_is_given_again_meanwhile(client, monkeypatch):
    test = answer(client.get("/api/tests"))["items"][0]["unique_id"]
    paths = [
        "search?q=total",
        f"tests/{test}",
        "metrics/columns?limit=2",
        "metrics/unnamed",
        "skip",
    ]
    before = [answer(client.get(f"/api/{path}")) for path in paths]
    simulated = answer(client.post("/api/simulation", json=DROP))
    with behind_a_heavy_request(client, monkeypatch) as ask:
        assert [answer(ask("GET", path)) for path in paths] == before
        assert answer(ask("POST", "simulation?reuse=true", DROP)) == simulated
        # So is what follows from it.
        assert answer(ask("GET", f"nodes/{ORDERS}"))["columns"]
        for path in ("search?q=status&kinds=columns", "tests?q=total", "rules", "skip/tests"):
            assert answer(ask("GET", path))["items"]


def test_heavy_requests_that_queue_leave_a_thread_for_a_light_one(client, monkeypatch):
    with behind_a_heavy_request(client, monkeypatch, queued=40) as ask:  # FastAPI has 40 threads
        answer(ask("GET", "project"))


def test_the_store_is_opened_again_only_after_a_write(client, monkeypatch):
    def names():
        return [each["name"] for each in answer(client.get("/api/scenarios"))["items"]]

    answer(client.put("/api/scenarios/mine", json=DROP))
    assert names() == ["mine"]
    store = client.app.state.service.store
    with monkeypatch.context() as patch:
        patch.setattr(store, "_database", None)
        assert names() == ["mine"]
    Store(store.path).save_scenario("theirs", "events: []")  # as another process would
    assert names() == ["mine", "theirs"]
    answer(client.delete("/api/scenarios/mine"))
    assert names() == ["theirs"]
