"""A manifest's disabled entries, in the form that dbt 1.11 gives them."""

import json

from dbt_bcp.project.loading import load_project
from dbt_bcp.project.other_targets import only_elsewhere


def entry(kind, name, enabled=False, **fields):
    identity = {"resource_type": kind, "name": name, "package_name": "p"}
    return {**identity, "config": {"enabled": enabled}, **fields}


def test_only_what_the_target_disables_is_elsewhere(tmp_path):
    by_target = "{{ config(enabled=target.name == 'prod') }}"
    off = {"unrendered_config": {"enabled": False}}
    manifest = {
        "metadata": {"dbt_schema_version": "manifest/v12", "adapter_type": "duckdb"},
        "sources": {"source.p.raw.t": entry("source", "t", True, source_name="raw")},
        "nodes": {
            "test.p.follows": entry("test", "follows", refs=[{"name": "prod"}]),
            "test.p.never": entry("test", "never", refs=[{"name": "prod"}], **off),
        },
        "disabled": {
            "model.p.prod": [entry("model", "prod", raw_code=by_target, sources=[["raw", "t"]])],
            "model.p.old": [entry("model", "old", sources=[["raw", "t"]], **off)],
            "exposure.p.board": [entry("exposure", "board")],
        },
    }
    (path := tmp_path / "manifest.json").write_text(json.dumps(manifest))
    found = only_elsewhere(load_project(manifest=path))
    assert {uid: each.depends_on for uid, each in found.items()} == {
        "model.p.prod": ("source.p.raw.t",),
        "test.p.follows": ("model.p.prod",),
    }
