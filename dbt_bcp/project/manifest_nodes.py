"""A manifest's sources, seeds, models and snapshots."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import structs

from dbt_bcp.project.artifacts import (
    DependsOn,
    Json,
    RawColumn,
    RawManifest,
    RawNode,
    distinct,
    is_enabled,
    mapping,
    mappings,
    posix,
    text,
    texts,
)
from dbt_bcp.project.hooks import Hook
from dbt_bcp.project.nodes import CatalogEntry, Constraint, DeclaredColumn, Node
from dbt_bcp.project.references import resolve_reference

NODE_TYPES = ("source", "seed", "model", "snapshot")

_EVERY_CONSTRAINT = ("not_null", "unique", "primary_key", "foreign_key", "check")

_MASKS = ("masking_policy", "column_mask", "policy_tags")

# What a table refuses to hold. Spark and Databricks check only after the table is built.
_ENFORCED = {
    "postgres": _EVERY_CONSTRAINT,
    "duckdb": _EVERY_CONSTRAINT,
    "redshift": ("not_null",),
    "snowflake": ("not_null",),
    "bigquery": ("not_null",),
}


def read_nodes(
    manifest: RawManifest, catalog: Mapping[str, CatalogEntry], adapter: str
) -> dict[str, Node]:
    entries = {
        unique_id: raw
        for unique_id, raw in {**(manifest.sources or {}), **(manifest.nodes or {})}.items()
        if raw.resource_type in NODE_TYPES and is_enabled(raw.config)
    }
    nodes = {
        unique_id: read_node(unique_id, raw, catalog.get(unique_id))
        for unique_id, raw in entries.items()
    }
    for unique_id, raw in entries.items():
        if constraints := _constraints(raw, nodes[unique_id], nodes, adapter):
            nodes[unique_id] = structs.replace(nodes[unique_id], constraints=constraints)
    return nodes


def read_run_hooks(manifest: RawManifest) -> tuple[Hook, ...]:
    """The `on-run-start` and `on-run-end` hooks of the project and its packages."""
    return tuple(
        Hook("on-run-start" if "on-run-start" in unique_id else "on-run-end", sql)
        for unique_id, raw in (manifest.nodes or {}).items()
        if raw.resource_type == "operation" and (sql := text(raw.raw_code or raw.raw_sql))
    )


def read_functions(manifest: RawManifest) -> tuple[tuple[str, str], ...]:
    """The name and the code of each function that dbt creates, from 1.11 on."""
    functions = (manifest.functions or {}).values()
    return tuple((text(raw.alias or raw.name) or "", text(raw.raw_code) or "") for raw in functions)


def common_fields(unique_id: str, raw: RawNode) -> Json:
    """The fields of a `CodeResource`. Before dbt 1.3, the code is `raw_sql` and `compiled_sql`."""
    config, depends_on = mapping(raw.config), raw.depends_on or DependsOn()
    return {
        "unique_id": unique_id,
        "name": text(raw.name) or unique_id,
        "package": text(raw.package_name) or "",
        "path": posix(raw.original_file_path),
        "fqn": texts(raw.fqn),
        "depends_on": distinct(depends_on.nodes),
        "tags": distinct(raw.tags, config.get("tags")),
        "meta": {**mapping(raw.source_meta), **mapping(config.get("meta")), **mapping(raw.meta)},
        "raw_code": text(raw.raw_code or raw.raw_sql) or "",
        "compiled_code": text(raw.compiled_code or raw.compiled_sql),
        "macros": distinct(depends_on.macros),
        "injected_ctes": distinct([cte.id for cte in raw.extra_ctes or ()]),
        "unrendered_config": mapping(raw.unrendered_config),
    }


def read_node(unique_id: str, raw: RawNode, catalog: CatalogEntry | None) -> Node:
    common, config = common_fields(unique_id, raw), mapping(raw.config)
    package, path = common["package"], common["path"]
    yaml_package, _, yaml_path = posix(raw.patch_path).rpartition("://")
    if path.endswith((".yml", ".yaml")):  # a source, or a snapshot defined in YAML
        yaml_package, yaml_path = package, path
    return Node(
        **common,
        resource_type=raw.resource_type,
        yaml_path=yaml_path or None,
        yaml_package=(yaml_package or package) if yaml_path else None,
        source_name=text(raw.source_name),
        version=text(raw.version),
        latest_version=text(raw.latest_version),
        relation_name=text(raw.relation_name),
        database=text(raw.database),
        schema=text(raw.schema),
        identifier=text(raw.identifier or raw.alias) or common["name"],
        location=_location(raw, common["meta"]) if raw.source_name else {},
        materialized=text(config.get("materialized")),
        language=text(raw.language) or "sql",
        config=config,
        columns=tuple(
            DeclaredColumn(
                name,
                text(column.data_type),
                column.quote is True,
                {**mapping(mapping(column.config).get("meta")), **mapping(column.meta)},
                next((key for key in _MASKS if getattr(column, key)), None),
            )
            for name, column in _columns(raw)
        ),
        catalog=catalog,
        contract_enforced=mapping(raw.contract or config.get("contract")).get("enforced") is True,
        loaded_at_field=text(raw.loaded_at_field or config.get("loaded_at_field")),
        checksum=text(mapping(raw.checksum).get("checksum")),
    )


def _location(raw: RawNode, meta: Json) -> Json:
    """dbt-duckdb reads a file by `external_location`, and a plugin may read any of the `meta`."""
    stated = {
        "database": raw.unrendered_database,
        "schema": raw.unrendered_schema,
        **{f"external.{key}": value for key, value in mapping(raw.external).items()},
        **{key: meta[key] for key in meta if key == "external_location" or "plugin" in meta},
    }
    return {key: value for key, value in stated.items() if value}


def _columns(raw: RawNode) -> list[tuple[str, RawColumn]]:
    if isinstance(raw.columns, dict):
        return [(text(column.name) or key, column) for key, column in raw.columns.items()]
    return [(name, column) for column in raw.columns or () if (name := text(column.name))]


def _constraints(
    raw: RawNode, node: Node, nodes: Mapping[str, Node], adapter: str
) -> tuple[Constraint, ...]:
    if node.resource_type != "model":
        return ()
    stated = [(entry, texts(entry.get("columns")), True) for entry in mappings(raw.constraints)]
    stated += [
        (entry, (name,), False)
        for name, column in _columns(raw)
        if column.constraints
        for entry in mappings(column.constraints)
    ]
    # dbt states constraints only when it creates a table, so an incremental one may lack them.
    applied = node.contract_enforced and node.materialized == "table"
    enforced = _ENFORCED.get(adapter, ()) if applied and node.language == "sql" else ()
    return tuple(
        Constraint(
            type=text(entry.get("type")) or "custom",
            columns=columns,
            enforced=entry.get("type") in enforced and _is_in_ddl(entry, is_of_model),
            name=text(entry.get("name")),
            expression=text(entry.get("expression")),
            to=_parent(text(entry.get("to")), node, nodes),
            to_columns=texts(entry.get("to_columns")),
        )
        for entry, columns, is_of_model in stated
    )


def _is_in_ddl(constraint: Json, is_of_model: bool) -> bool:
    """dbt leaves out, without a word, a constraint that it has no way to spell."""
    if constraint.get("type") == "foreign_key" and constraint.get("to"):
        return bool(constraint.get("to_columns"))
    return not (is_of_model and constraint.get("type") == "not_null")


def _parent(to: str | None, child: Node, nodes: Mapping[str, Node]) -> str | None:
    """A foreign key's `to` is a `ref()` until the model is compiled, and then a relation."""
    if to is None:
        return None
    candidates = [nodes[parent] for parent in child.depends_on if parent in nodes]
    named = (node.unique_id for node in (*candidates, child) if node.relation_name == to)
    return next(named, None) or resolve_reference(to, candidates or nodes.values())
