"""The service follows `dbt compile`."""

from tests.cli.command import edited_manifest
from tests.service.serving import answer, client_for


def state(client):
    found = answer(client.get("/api/project"))
    return found["project"]["counts"].get("exposure", 0), found["problem"]


def test_the_last_good_analysis_stays_until_there_is_a_new_one(sample):
    client, path = client_for(sample), sample.target / "manifest.json"
    whole, loaded_at = path.read_bytes(), answer(client.get("/api/project"))["loaded_at"]

    path.write_bytes(whole[: len(whole) // 2])
    assert state(client)[0] == 1
    assert "manifest.json" in state(client)[1]
    assert answer(client.get("/api/search?q=revenue_dashboard"))["total"] == 1

    path.write_bytes(whole)
    with edited_manifest(sample) as manifest:  # what dbt writes before it compiles
        for node in manifest["nodes"].values():
            node.pop("compiled_code", None)
    assert "no compiled SQL" in state(client)[1]

    path.unlink()
    assert "does not exist" in state(client)[1]
    assert answer(client.get("/api/project"))["loaded_at"] == loaded_at

    path.write_bytes(whole)
    with edited_manifest(sample) as manifest:
        manifest["exposures"] = {}
    assert state(client) == (0, None)
    assert answer(client.get("/api/search?q=revenue_dashboard"))["total"] == 0


def test_a_new_catalog_and_a_new_config_are_read(sample, built_sample):
    client = client_for(sample)
    assert not answer(client.get("/api/project"))["project"]["has_catalog"]
    sample.write({"target/catalog.json": (built_sample.target / "catalog.json").read_bytes()})
    assert answer(client.get("/api/project"))["project"]["has_catalog"]
    sample.write({"dbt_bcp.yml": "policies: {on_add: block}"})
    assert answer(client.get("/api/policies")) == {"on_add": "block"}


def test_a_run_of_one_model_leaves_the_others_their_sql(sample):
    def sql(name):
        return answer(client.get(f"/api/nodes/model.shop.{name}"))["sql"]

    client = client_for(sample)
    totals = answer(client.get("/api/propagation"))
    model = sample.root / "models/staging/stg_refunds.sql"
    model.write_text(f"-- edited\n{model.read_text()}")
    sample.dbt("run", "--select", "stg_refunds")
    served = answer(client.get("/api/project"))
    assert (served["problem"], served["project"]["warnings"]) == (None, [])
    assert sql("stg_refunds").startswith("-- edited")
    assert answer(client.get("/api/propagation")) == totals

    sample.dbt("run", "--select", "stg_refunds", "--vars", "{reporting_start: '2030-01-01'}")
    (warning,) = answer(client.get("/api/project"))["project"]["warnings"]
    assert (
        "(daily_revenue, fct_payments, price_history)" in warning
    )  # they read a var or the target
    assert (sql("daily_revenue"), bool(sql("fct_orders"))) == (None, True)


def test_the_last_analysis_stays_if_little_of_its_sql_still_holds(sample):
    client = client_for(sample)
    with edited_manifest(sample) as manifest:  # as after a run of one model on another target
        for node in manifest["nodes"].values():
            node["schema"] = "prod"
            if node["name"] != "stg_orders":
                node.pop("compiled_code", None)
    assert "whose SQL may have changed" in state(client)[1]
    assert answer(client.get("/api/nodes/model.shop.fct_orders"))["sql"]
