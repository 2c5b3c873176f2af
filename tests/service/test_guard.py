"""Who gets an answer. All but the command's own tests run in this process, without a socket."""

import socket

import httpx
import pytest

from dbt_bcp.service.guard import MAX_BODY_BYTES, Access, access_for
from tests.cli.command import bcp, files_of
from tests.service.serving import client_for, served

SCENARIO = {"events": [{"drop": "shop.orders.total"}]}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9000"}, 200),
        ({"host": "127.0.0.1:8765", "origin": "http://127.0.0.1:8765"}, 200),
        ({"host": "[::1]:8765"}, 200),
        ({"host": "example.com"}, 403),
        ({"host": "localhost.example.com"}, 403),
        ({"host": "example.com@localhost"}, 403),
        ({"host": "192.0.2.1"}, 403),
        ({"host": "[::1"}, 403),
        ({"host": ""}, 403),
        ({"origin": "http://example.com"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_only_this_machine_and_the_page_itself_are_answered(client, headers, status):
    assert client.get("/api/project", headers=headers).status_code == status


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "dbt.example.com"])
def test_any_address_but_loopback_gets_a_token(host):
    assert len(access_for(host).token) >= 32
    assert access_for(host).token != access_for(host).token
    assert access_for(host, token="mine").token == "mine"


def test_loopback_needs_no_token_unless_it_is_behind_a_proxy():
    assert [access_for(host).token for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    assert access_for("127.0.0.1", ["dbt.example.com"]).token


def test_with_a_token_only_the_empty_page_is_open(built_sample):
    client = client_for(built_sample, access=access_for("0.0.0.0", ["DBT.example.com"], "secret"))
    right = {"authorization": "Bearer secret"}
    for path, methods in client.app.openapi()["paths"].items():
        for method in methods:
            for wrong in ({}, {"authorization": "Bearer secre"}, {"authorization": b"Bearer \xe9"}):
                assert client.request(method, path, headers=wrong).status_code == 401
    assert client.get("/").status_code == client.get("/static/main.js").status_code == 200
    for host, status in (("dbt.example.com", 200), ("192.0.2.1:80", 200), ("example.com", 403)):
        assert client.get("/api/project", headers={**right, "host": host}).status_code == status


def test_read_only_answers_questions_and_writes_nothing(sample):
    client, before = client_for(sample, access=Access(read_only=True)), files_of(sample)
    assert client.post("/api/simulation", json=SCENARIO).status_code == 200
    assert client.post("/api/policies/preview", json={"on_add": "block"}).status_code == 200
    assert client.get("/api/scenarios").status_code == 200
    assert client.put("/api/scenarios/a", json=SCENARIO).status_code == 403
    assert client.delete("/api/scenarios/a").status_code == 403
    assert client.patch("/api/policies", json={"on_add": "block"}).status_code == 403
    assert files_of(sample) == before
    assert not (sample.root / ".dbt_bcp").exists()


def test_a_large_request_is_refused_whether_or_not_it_says_its_size(client):
    body = b" " * (MAX_BODY_BYTES + 1)
    assert client.post("/api/simulation", content=body).status_code == 413
    assert client.post("/api/simulation", content=iter([body])).status_code == 413


@pytest.mark.parametrize("name", ["..%2Fapp.py", "%2e%2e/guard.py", "graph", "main.js%00"])
def test_only_the_page_s_own_files_are_served(client, name):
    assert client.get(f"/static/{name}").status_code == 404


def test_the_page_may_load_nothing_from_elsewhere(client):
    policy = client.get("/").headers["content-security-policy"]
    sources = {source for rule in policy.split("; ") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'self'", "'script'"}


def test_the_command_listens_on_loopback_and_prints_its_token(built_sample):
    with served(built_sample, "--token", "a/b") as address:
        base, _, fragment = address.partition("#")
        assert (base.startswith("http://127.0.0.1:"), fragment) == (True, "token=a%2Fb")
        with socket.create_connection(("127.0.0.1", httpx.URL(base).port)) as leaving:
            head = "POST /api/simulation HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n"
            leaving.sendall(f"{head}authorization: Bearer a/b\r\n\r\n{{".encode())  # no traceback
        with httpx.Client(base_url=base, trust_env=False) as client:
            assert client.get("/api/project").status_code == 401
            headers = {"authorization": "Bearer a/b"}
            assert client.get("/api/project", headers=headers).json()["project"]["name"] == "shop"


def test_the_command_says_why_it_cannot_start(sample):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = bcp(sample, "serve", "--port", str(taken.getsockname()[1]))
    assert (done.status, "Pass another --host or --port" in done.err) == (2, True)
    assert bcp(sample, "serve", "--port", "70000").status == 2
    (sample.target / "manifest.json").unlink()
    done = bcp(sample, "serve", "--port", "0")
    assert (done.status, "dbt compile" in done.err) == (2, True)
