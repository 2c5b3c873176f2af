"""The HTTP API gives what the Python API and the command line give."""

import subprocess

import pytest

from dbt_bcp.api.analysis import load
from dbt_bcp.api.graph import graph_view
from dbt_bcp.api.propagate import propagate
from dbt_bcp.api.simulate import simulate
from dbt_bcp.api.store import open_store
from dbt_bcp.evolution.scenario import load_scenario, parse_scenario
from tests.service.serving import answer, client_for
from tests.store.samples import add_run

ORDERS, MART = "source.shop.shop.orders", "model.shop.fct_orders"
RENAME = {"events": [{"rename": "shop.orders.total", "to": "amount"}]}
TRIED = {
    "version": 1,
    "events": [{"drop": "shop.orders.total"}, {"add": "shop.orders.note", "type": "text"}],
    "policy": "propagate",
    "policies": {"models": {"dim_customers": {"on_drop": "prompt"}}},
    "answers": {"drop:shop.orders.total@model.shop.dim_customers": "propagate"},
}


@pytest.fixture(scope="module")
def analysis(built_sample):
    return load(built_sample.root)


def every_page(client, path, limit):
    total = answer(client.get(path, params={"limit": 0}))["total"]
    pages = (client.get(path, params={"limit": limit, "offset": n}) for n in range(0, total, limit))
    return [item for page in pages for item in answer(page)["items"]]


def test_the_pages_of_tests_and_rules_add_up_to_what_propagate_finds(client, analysis):
    result = propagate(analysis)
    tests = every_page(client, "/api/tests", 7)
    assert sorted((t["unique_id"], t["status"]) for t in tests) == sorted(
        (t.unique_id, t.status) for t in result.tests
    )
    rules = every_page(client, "/api/rules", 7)
    assert [rule["name"] for rule in rules] == [test.name for test in result.generated]
    totals = answer(client.get("/api/propagation"))
    assert sum(totals["statuses"].values()) == len(tests)
    assert answer(client.get("/api/tests?redundant=true"))["total"] == len(result.redundant)


@pytest.mark.parametrize("level", ["model", "column", "axiom"])
def test_the_pages_of_the_graph_hold_each_node_and_edge_once(client, analysis, level):
    view = graph_view(analysis, level)
    queries = ({"level": level, "limit": 25, "offset": n} for n in range(0, len(view.nodes), 25))
    pages = [answer(client.get("/api/graph", params=query)) for query in queries]
    assert [n["id"] for page in pages for n in page["nodes"]["items"]] == [n.id for n in view.nodes]
    edges = [(edge["source"], edge["target"]) for page in pages for edge in page["edges"]]
    assert sorted(edges) == sorted((edge.source, edge.target) for edge in view.edges)


def test_a_neighbourhood_says_how_many_neighbours_it_leaves_out(client):
    sketch = {"around": "shop.orders", "depth": 1}
    cards = answer(client.post("/api/drawing", json=sketch))["cards"]
    assert [(c["node"]["label"], c["hidden_inputs"], c["hidden_outputs"]) for c in cards] == [
        ("shop.orders", 0, 0),
        ("stg_orders", 0, 3),
    ]


def test_search_puts_the_whole_name_first(client):
    def found(**params):
        return [match["id"] for match in answer(client.get("/api/search", params=params))["items"]]

    assert found(q="FCT_orders")[0] == MART
    assert found(q="total", kinds="columns")[0] == f"{ORDERS}::total"
    assert found(q="fct_orders total") == [f"{MART}::order_total"]
    assert found(q="total", kinds="tables") == []


def test_every_test_has_an_account_with_the_text_that_would_be_written(client, analysis):
    diff = "\n".join(line[1:].strip() for line in propagate(analysis).diff().splitlines())
    for test in every_page(client, "/api/tests", 100):
        account = answer(client.get(f"/api/tests/{test['unique_id']}"))
        assert [made["test"]["name"] for made in account["generated"]] == test["caught_by"]
        for made in account["generated"]:
            (line,) = (line for line in made["text"].splitlines() if "name: bcp_" in line)
            assert line.strip() in diff


def test_a_simulation_is_that_of_the_python_api(client, analysis):
    expected = simulate(analysis, parse_scenario(RENAME))
    result = answer(client.post("/api/simulation", json=RENAME))
    assert result["verdict"] == expected.verdict == "breaks"
    assert [(i["unique_id"], i["effect"], i["policy"]) for i in result["impacts"]["items"]] == [
        (i.unique_id, i.effect, i.policy) for i in expected.impacts
    ]
    assert result["events"][0]["unique_id"] == ORDERS
    (decision,) = result["decisions"]["items"]
    answered = {**RENAME, "answers": {decision["key"]: "propagate"}}
    assert answer(client.post("/api/simulation", json=answered))["can_apply"]


def test_the_patch_applies_and_nothing_else_writes_it(sample):
    model = sample.root / "models/staging/stg_orders.sql"
    model.write_bytes(before := model.read_bytes().replace(b"\n", b"\r\n"))
    scenario = {**RENAME, "policy": "propagate"}
    patch = client_for(sample).post("/api/simulation/patch", json=scenario).content
    assert model.read_bytes() == before
    subprocess.run(["git", "apply"], input=patch, cwd=sample.root, check=True)
    assert model.read_bytes() == before.replace(b"total as order_total", b"amount as order_total")


@pytest.mark.parametrize("name", ["plain", "a/b ../c", "'; drop table scenarios; --", "né 表"])
def test_a_scenario_is_saved_listed_read_and_deleted(client, name):
    path = f"/api/scenarios/{name.replace('/', '%2F')}"
    assert answer(client.put(path, json=TRIED))["name"] == name
    assert name in [saved["name"] for saved in answer(client.get("/api/scenarios"))["items"]]
    assert answer(client.get(path)) == {**TRIED, "name": name}
    answer(client.delete(path))
    assert client.get(path).status_code == 404


def test_an_export_is_the_file_that_simulate_takes(client, tmp_path):
    text = client.post("/api/scenario-file/export", json=TRIED).text
    (tmp_path / "tried.yml").write_text(text)
    assert load_scenario(tmp_path / "tried.yml") == parse_scenario(TRIED)
    for content in (
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
    ):
        assert answer(client.post("/api/scenario-file/import", content=content)) == TRIED


ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("events: [", "The file, line"),
        ("events: [{dorp: a.b}]", "Did you mean 'drop'"),
        ("events:\n" + "- " * 100_000, "nested or repeated"),
        (f"a0: &a0 x\n{ALIASES}events: []\npolicy: *a12", "nested or repeated"),
        ("events: &a [*a]", "nested or repeated"),
    ],
    ids=["cut short", "misspelt", "deep", "aliases", "recursive"],
)
def test_a_bad_file_is_refused_in_words(client, content, words):
    response = client.post("/api/scenario-file/import", content=content)
    assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"events": [{"drop": "shop.ordres.total"}]}', "Did you mean 'shop.orders'"),
        ('{"events": [], "policies": {"models": {"nope": {"on_drop": "block"}}}}', "'nope'"),
        ('{"events": [{"drop": "shop.orders.\\ud800"}]}', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
    ],
    ids=["table", "policy", "surrogate", "deep"],
)
def test_a_bad_scenario_is_refused_in_words(client, content, words):
    response = client.post("/api/simulation", content=content)
    assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text


def test_history_and_rows_come_from_the_store_that_check_writes(built_sample, tmp_path):
    path = tmp_path / "store.duckdb"
    client = client_for(built_sample, path)
    assert answer(client.get("/api/runs"))["total"] == 0
    assert not path.exists()
    add_run(open_store(path=path), 1, a="pass", b="pass")
    add_run(open_store(path=path), 2, a="pass", b="fail", rows=5)
    assert [(r["run_id"], r["failed"]) for r in every_page(client, "/api/runs", 1)] == [
        (2, 1),
        (1, 0),
    ]
    assert [v["status"] for v in every_page(client, "/api/runs/2/results", 1)] == ["fail", "pass"]
    assert [h["name"] for h in answer(client.get("/api/history?failing=true"))["items"]] == ["b"]
    assert [row["data"]["id"] for row in every_page(client, "/api/exceptions", 2)] == [*range(5)]
    assert answer(client.get("/api/exceptions?rule=a"))["total"] == 0
    assert client.get("/api/runs/3/results").status_code == 404


def test_a_rule_of_the_config_is_not_offered_for_removal(sample):
    rule = "rules: [{name: capped, model: fct_orders, holds: order_total < 1000000}]\n"
    (sample.root / "dbt_bcp.yml").write_text(rule)
    client = client_for(sample)
    assert answer(client.get("/api/tests?q=capped"))["items"][0]["status"] == "moved"
    redundant = answer(client.get("/api/tests?redundant=true"))
    assert "capped" not in [test["name"] for test in redundant["items"]]
    assert answer(client.get("/api/propagation"))["redundant"] == redundant["total"]
