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
