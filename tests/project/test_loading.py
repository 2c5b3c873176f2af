import hashlib
import json
import os

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.project import artifacts
from dbt_bcp.project.config.settings import Settings
from dbt_bcp.project.loading import load_project
from dbt_bcp.project.paths import safe_path
from dbt_bcp.project.project import Project
from dbt_bcp.project.staleness import changed_files
from tests.projects import make_project


def by_name(project):
    return {test.name: test for test in project.tests.values()}


def edit_manifest(root, change):
    path = root / "target/manifest.json"
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def test_nodes(compiled):
    assert (compiled.name, compiled.dialect, compiled.warnings) == ("shop", "duckdb", ())
    assert "model.shop.off" not in compiled.nodes
    assert compiled.find_node("versioned").unique_id == "model.shop.versioned.v2"
    assert compiled.find_node("RAW.orders").yaml_path == "models/schema.yml"
    assert compiled.parents("model.shop.named") == ("model.shop.plain",)
    assert "model.shop.on_eph" in compiled.descendants("source.shop.raw.orders")
    with pytest.raises(BcpError, match=r"Did you mean 'raw\.orders'"):
        compiled.find_node("ordres")


def test_data_tests(compiled):
    tests = by_name(compiled)
    assert not any("off" in name for name in tests)
    assert tests["has_person"].subject == "source.shop.raw.orders"
    assert tests["has_person"].arguments == {"to": "source('raw', 'people')", "field": "id"}
    assert [name for name, test in tests.items() if test.overridden] == ["replaced"]
    assert [name for name, test in tests.items() if test.has_threshold] == ["counted"]
    assert [name for name, test in tests.items() if test.severity == "warn"] == ["soft"]
    assert tests["recent"].where == "s = 'dev' and n > 4"


def test_other_resources(compiled):
    (unit,), (exposure,) = compiled.unit_tests.values(), compiled.exposures.values()
    assert (unit.given[0].node, unit.given[0].columns) == ("model.shop.plain", ("id", "n"))
    assert (unit.model, unit.expect.columns) == ("model.shop.named", ("k",))
    assert (str(exposure.owner), exposure.owner.emails) == ("Finance", ("finance@example.com",))


@pytest.mark.parametrize(("adapter", "enforced"), [("duckdb", True), ("snowflake", False)])
def test_constraints(root, adapter, enforced):
    edit_manifest(root, lambda data: data["metadata"].update(adapter_type=adapter))
    check, key = load_project(root).find_node("contracted").constraints
    assert (check.expression, check.enforced) == ("id > 0", enforced)
    assert (key.columns, key.to, key.to_columns) == (("id",), "model.shop.plain", ("id",))


@pytest.mark.parametrize(
    ("constraint", "enforced"),
    [
        ({"type": "not_null", "columns": ["id"]}, False),
        ({"type": "primary_key", "columns": ["id"]}, True),
        ({"type": "foreign_key", "columns": ["id"], "to": "ref('plain')"}, False),
    ],
)
def test_a_constraint_that_dbt_leaves_out_of_its_ddl(root, constraint, enforced):
    def state(data):
        data["nodes"]["model.shop.contracted"]["constraints"] = [constraint]

    edit_manifest(root, state)
    assert load_project(root).find_node("contracted").constraints[0].enforced == enforced


def test_settings_merge_nearest_first(root):
    (root / "dbt_bcp.yml").write_text(
        "sources:\n  raw: {where: 'true', max_rows: 1e6}\n  raw.orders: {max_bytes: 1 KiB}\n"
    )
    project = load_project(root)
    assert project.settings("source.shop.raw.orders") == Settings(
        where="n > 0", max_rows=10**6, max_bytes=1024
    )
    assert project.settings("source.shop.raw.people") == Settings(
        where="true", max_rows=10**6, max_bytes=2 * 10**9
    )
    assert project.settings(by_name(project)["soft"].unique_id).ignore


def test_meta_mistakes(root):
    def set_meta(**meta):
        edit_manifest(root, lambda data: data["nodes"]["model.shop.plain"].update(meta=meta))

    set_meta(dbt_bcp_ignor=True, dbt_bcp_on_drop="block")
    (warning,) = load_project(root).warnings
    assert "Did you mean 'dbt_bcp_ignore'" in warning
    set_meta(dbt_bcp_max_rows="lots")
    with pytest.raises(BcpError, match=r"schema\.yml.*plain: dbt_bcp_max_rows: expected a number"):
        load_project(root)


def test_an_old_manifest_reads_the_same(root, compiled):
    def age(data):
        metadata = data["metadata"]
        metadata["dbt_schema_version"] = "https://schemas.getdbt.com/dbt/manifest/v6.json"
        assert (
            metadata["project_id"] == hashlib.md5(metadata.pop("project_name").encode()).hexdigest()
        )
        data.update(unit_tests=None, semantic_models=None)
        for node in data["nodes"].values():
            node["raw_sql"], node["compiled_sql"] = (
                node.pop("raw_code"),
                node.pop("compiled_code", None),
            )
            node.pop("attached_node", None)
            node["description"] = float("nan")

    edit_manifest(root, age)
    old = load_project(manifest=root / "target/manifest.json")
    assert (old.name, old.root) == ("shop", root)
    assert (old.nodes, old.tests) == (compiled.nodes, compiled.tests)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_encodings(root, compiled, encoding):
    path = root / "target/manifest.json"
    path.write_text(path.read_text(), encoding=encoding)
    assert load_project(root).nodes == compiled.nodes


def test_catalog(root):
    columns = {
        "s.x": {"name": "s.x", "type": "INT64", "index": 3},
        "s": {"name": "s", "type": "STRUCT<x INT64>", "index": 2},
        "id": {"name": "id", "type": "INT64", "index": 1},
    }
    stats = {"num_rows": {"value": 5.0}, "num_bytes": {"value": "9", "include": False}}
    sources = {
        "source.shop.raw.orders": {"columns": columns, "stats": stats},
        "source.shop.raw.people": {"columns": {}},
    }
    path = root / "target/catalog.json"
    path.write_text(json.dumps({"nodes": {}, "sources": sources}))
    project = load_project(root)
    entry = project.find_node("raw.orders").catalog
    assert entry.columns == (("id", "INT64"), ("s", "STRUCT<x INT64>"))
    assert (entry.rows, entry.bytes, project.find_node("raw.people").catalog) == (5, None, None)
    stats["size"] = {"label": "Approximate Size", "value": 96_000_000}  # Redshift's, in bytes
    path.write_text(json.dumps({"nodes": {}, "sources": sources}))
    assert load_project(root).find_node("raw.orders").catalog.bytes == 96_000_000
    assert load_project(manifest=root / "target/manifest.json").catalog_path is None
    path.write_text('{"nodes": {')
    with pytest.raises(BcpError, match=r"catalog\.json is truncated.*dbt docs generate"):
        load_project(root)
    with pytest.raises(BcpError, match="not a dbt catalog"):
        load_project(root, catalog=root / "target/manifest.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "is truncated"),
        (lambda data: b"", "is empty"),
        (lambda data: b"[]", "is not what dbt writes"),
        (lambda data: b"{}", "is not a dbt manifest"),
        (lambda data: b"\x1f\x8b\x08\xff\xfe", "is damaged"),
        (lambda data: b'{"a":' * 100_000, "is damaged"),
        (lambda data: data.replace(b"/v12.json", b"/v4.json"), "is a v4 manifest"),
        (lambda data: data.replace(b'"compiled_code"', b'"other"'), "has no compiled SQL"),
    ],
)
def test_a_bad_manifest(root, damage, message):
    path = root / "target/manifest.json"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BcpError, match=rf"manifest\.json {message}.*`dbt compile`"):
        load_project(root)


def test_a_manifest_compiled_with_empty_inputs(root):
    def empty(data):
        relation = data["sources"]["source.shop.raw.orders"]["relation_name"]
        sql = f"select * from (select * from {relation} where false limit 0)"
        data["nodes"]["model.shop.plain"]["compiled_code"] = sql

    edit_manifest(root, empty)
    with pytest.raises(BcpError, match="compiled with --empty"):
        load_project(root)


def test_a_manifest_that_dbt_test_left(root):
    def only_tests(data):
        for node in data["nodes"].values():
            if node["config"]["materialized"] not in ("test", "ephemeral"):
                del node["compiled_code"]

    edit_manifest(root, only_tests)
    with pytest.raises(BcpError, match="as after `dbt test`"):
        load_project(root)


def test_the_engine_variables_win(root, monkeypatch):
    (root / "target").rename(root / "built")
    for name, value in {"PROJECT_DIR": root, "TARGET_PATH": "built"}.items():
        monkeypatch.setenv(f"DBT_{name}", "elsewhere")
        monkeypatch.setenv(f"DBT_ENGINE_{name}", str(value))
    assert load_project().manifest_path == root / "built/manifest.json"


def test_a_manifest_past_the_limit(root, monkeypatch):
    monkeypatch.setattr(artifacts, "MAX_ARTIFACT_BYTES", 1000)
    with pytest.raises(BcpError, match="too large"):
        load_project(root)


def test_a_partly_compiled_manifest(root):
    edit_manifest(root, lambda data: data["nodes"]["model.shop.plain"].pop("compiled_code"))
    (warning,) = load_project(root).warnings
    assert "only partly compiled" in warning
    assert "(plain)" in warning


def test_finding_the_artifacts(root, tmp_path, monkeypatch):
    (root / "target").rename(root / "built")
    with pytest.raises(BcpError, match=r"manifest\.json does not exist\. Run `dbt compile`"):
        load_project(root)
    monkeypatch.chdir(root / "models")
    assert load_project(target_path="built").root == root
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BcpError, match=r"no dbt_project\.yml"):
        load_project()
    monkeypatch.setenv("DBT_PROJECT_DIR", str(root))
    (root / "dbt_project.yml").write_text(
        "name: shop\ntarget-path: \"{{ env_var('T', 'built') }}\""
    )
    assert load_project(dialect="postgres").dialect == "postgres"
    monkeypatch.setenv("DBT_TARGET_PATH", "elsewhere")
    with pytest.raises(BcpError, match="elsewhere"):
        load_project()


def test_staleness_goes_by_content(root):
    model, new = root / "models/plain.sql", root / "models/new.sql"
    model.write_bytes(model.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert load_project(root).warnings == ()
    model.write_text("select 1")
    new.write_text("select 1")
    os.utime(new, (2**32, 2**32))
    (root / "models/named.sql").unlink()
    (warning,) = load_project(root).warnings
    assert "older than the models: models/named.sql, models/new.sql, models/plain.sql" in warning


def test_a_local_package_goes_stale_too(tmp_path):
    (tmp_path / "common/models").mkdir(parents=True)
    (tmp_path / "dbt_packages").mkdir()
    (tmp_path / "dbt_packages/common").symlink_to(tmp_path / "common")
    project = make_project({"m": "select 1"}, overrides={"m": {"package": "common"}}, root=tmp_path)
    (tmp_path / "common/models/m.sql").write_text("select 1")
    assert changed_files(project) == []
    (tmp_path / "common/models/m.sql").write_text("select 2")
    assert changed_files(project) == ["dbt_packages/common/models/m.sql"]


@pytest.mark.parametrize(
    "path",
    ["../x.yml", "..\\x.yml", "/x.yml", "C:/x.yml", "link/x.yml", "dbt_packages/p/x.yml", "."],
)
def test_a_path_never_leaves_the_project(tmp_path, path):
    root = tmp_path / "shop"
    root.mkdir()
    (root / "link").symlink_to(tmp_path)
    assert safe_path(Project(root=root), "models/../a.yml") == root / "a.yml"
    with pytest.raises(BcpError, match="not edited"):
        safe_path(Project(root=root), path)


@pytest.mark.parametrize(
    ("version", "flag", "nested"),
    [
        ((1, 9, 0), True, False),
        ((1, 10, 6), None, False),
        ((1, 10, 6), True, True),
        ((1, 11, 0), None, True),
        ((1, 11, 0), False, False),
        ((2, 0, 0), False, True),
    ],
)
def test_where_test_arguments_go(version, flag, nested):
    project = Project(dbt_version=version, require_generic_test_arguments_property=flag)
    assert project.nests_test_arguments == nested


def test_the_semantic_layer(root):
    where = {"where_filters": [{"where_sql_template": "{{ Dimension('order__paid') }}"}]}
    model = {
        "depends_on": {"nodes": ["model.shop.plain"]},
        "entities": [{"name": "order", "expr": "id"}],
        "measures": [{"name": "n", "expr": None}],
    }
    metric = {
        "depends_on": {"nodes": ["semantic_model.shop.s"]},
        "type_params": {"measure": {"name": "n", "filter": where}},
    }
    layer = {
        "semantic_models": {"semantic_model.shop.s": model},
        "metrics": {"metric.shop.m": metric},
    }
    edit_manifest(root, lambda data: data.update(layer))
    project = load_project(root)
    (semantic,), (total,) = project.semantic_models.values(), project.metrics.values()
    assert (semantic.model, [e.sql for e in semantic.elements]) == ("model.shop.plain", ["id", "n"])
    assert (total.measures, total.filters) == (("n",), ("{{ Dimension('order__paid') }}",))
    assert project.dependents(semantic.unique_id) == ("metric.shop.m",)
