"""A manifest's data tests."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dbt_bcp.project.artifacts import Json, RawManifest, RawNode, is_enabled, mapping, posix, text
from dbt_bcp.project.manifest_nodes import common_fields
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import Macro, adapter_lineage, dbt_packages

_BUILT_IN = ("not_null", "unique", "accepted_values", "relationships")
_ANY_FAILURE = ("!=0", "<>0", ">0", ">=1")


class Dispatch:
    """Tells whether a macro's name still means what its own package defined."""

    def __init__(self, macros: Mapping[str, Macro], root: str, adapter: str) -> None:
        self._macros = macros
        self._root = root
        self._prefixes = (*adapter_lineage(adapter), "default")
        self._internal = dbt_packages(adapter)

    def is_replaced(self, name: str, package: str, called: tuple[str, ...]) -> bool:
        """Whether another package overrides `package`'s macro `name`, or its adapter's variant.

        `called` holds the unique_ids of the macros that dbt resolved for the caller.
        """
        variants = [f"{prefix}__{name}" for prefix in self._prefixes]
        entries = [m for m in map(self._macros.get, called) if m and m.name == name]
        dispatched = [
            macro
            for entry in entries
            for macro in map(self._macros.get, entry.macros)
            if macro and macro.name in variants
        ]
        if not dispatched:  # not recorded: by default dbt looks in the root project first
            found = (self._macros.get(f"macro.{self._root}.{variant}") for variant in variants)
            dispatched = [macro for macro in found if macro]
        if not entries and package == "dbt":
            entries = [m for m in [self._macros.get(f"macro.{self._root}.{name}")] if m]
        trusted = {package, *self._internal}
        return any(macro.package not in trusted for macro in (*entries, *dispatched))


def read_tests(
    manifest: RawManifest, nodes: Mapping[str, Node], dispatch: Dispatch
) -> dict[str, DataTest]:
    return {
        unique_id: read_test(unique_id, raw, nodes, dispatch)
        for unique_id, raw in (manifest.nodes or {}).items()
        if raw.resource_type == "test" and is_enabled(raw.config)
    }


def read_test(
    unique_id: str,
    raw: RawNode,
    nodes: Mapping[str, Node],
    dispatch: Dispatch,
    depends_on: tuple[str, ...] = (),
) -> DataTest:
    """`depends_on` is for a test of which the manifest does not list it."""
    config, metadata = mapping(raw.config), mapping(raw.test_metadata)
    arguments = dict(mapping(metadata.get("kwargs")))
    model, column = text(arguments.pop("model", None)), arguments.pop("column_name", None)
    common = common_fields(unique_id, raw)
    common["depends_on"] = common["depends_on"] or depends_on
    parents, macros = [nodes[p] for p in common["depends_on"] if p in nodes], common["macros"]
    generic, namespace = text(metadata.get("name")), text(metadata.get("namespace"))
    if namespace == "dbt":
        namespace = None
    where = text(config.get("where")) if generic else None

    overridden = False
    if generic and (namespace or generic in _BUILT_IN):
        # A replaced `get_where_subquery` matters only where it wrapped the relation.
        wrapped = where or re.search(r"(?i)\bfrom\s*\(", common["compiled_code"] or "from (")
        overridden = dispatch.is_replaced(f"test_{generic}", namespace or "dbt", macros) or bool(
            wrapped and dispatch.is_replaced("get_where_subquery", "dbt", macros)
        )
    return DataTest(
        **common,
        yaml_path=posix(raw.patch_path).rpartition("://")[2] or None,
        generic=generic,
        namespace=namespace,
        overridden=overridden,
        arguments=arguments,
        column_name=text(column) or text(raw.column_name),
        subject=_subject(raw, model, parents) if generic else None,
        where=where,
        severity="warn" if str(config.get("severity")).strip().lower() == "warn" else "error",
        has_threshold=has_threshold(config),
        fail_calc=None if config.get("fail_calc") == "count(*)" else text(config.get("fail_calc")),
        stores_failures=bool(config.get("store_failures"))
        or config.get("store_failures_as") in ("table", "view"),
    )


def _subject(raw: RawNode, model: str | None, parents: list[Node]) -> str | None:
    """Source tests, and all tests before dbt 1.5, have no `attached_node`."""
    if any(parent.unique_id == raw.attached_node for parent in parents):
        return text(raw.attached_node)
    if model:
        return resolve_reference(model, parents)
    return parents[0].unique_id if len(parents) == 1 else None


def has_threshold(config: Json) -> bool:
    """Whether a test with this config may pass although it finds rows."""

    def setting(key: str, default: str) -> str:
        return "".join((text(config.get(key)) or default).lower().split())

    return (
        setting("error_if", "!=0") not in _ANY_FAILURE
        or setting("warn_if", "!=0") not in _ANY_FAILURE
        or setting("fail_calc", "count(*)") != "count(*)"
        or setting("limit", "") == "0"
    )
