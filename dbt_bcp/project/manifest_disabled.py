"""The nodes and tests that a manifest lists as disabled. Another target may have some of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec import structs

from dbt_bcp.project.artifacts import RawManifest, RawNode, is_enabled, mapping, texts
from dbt_bcp.project.manifest_nodes import NODE_TYPES, read_node
from dbt_bcp.project.manifest_tests import Dispatch, read_test
from dbt_bcp.project.nodes import DataTest, Node


def read_disabled(
    manifest: RawManifest, nodes: Mapping[str, Node], dispatch: Dispatch
) -> dict[str, Node | DataTest]:
    """By unique_id. One that has an enabled namesake gets a suffix, as a variant for one target."""
    listed = [(uid, raw) for uid, each in (manifest.disabled or {}).items() for raw in each or ()]
    listed += [pair for pair in (manifest.nodes or {}).items() if not is_enabled(pair[1].config)]
    entries: dict[str, RawNode] = {}
    for uid, raw in listed:
        is_taken = uid in nodes or (uid in entries and raw.resource_type != "test")
        entries[f"{uid}@{raw.original_file_path}" if is_taken else uid] = raw
    off = {u: read_node(u, r, None) for u, r in entries.items() if r.resource_type in NODE_TYPES}
    every, named = {**off, **nodes}, dict[tuple[str, ...], list[str]]()
    for uid, node in every.items():
        named.setdefault((*filter(None, [node.source_name]), node.name), []).append(uid)

    found: dict[str, Node | DataTest] = {}
    for uid, raw in entries.items():
        parents = tuple(dict.fromkeys(p for name in _references(raw) for p in named.get(name, ())))
        if uid in off:
            found[uid] = structs.replace(off[uid], depends_on=parents)
        elif raw.resource_type == "test":
            found[uid] = read_test(uid, raw, every, dispatch, parents)
    return found


def _references(raw: RawNode) -> Iterator[tuple[str, ...]]:
    """dbt leaves `depends_on` empty here. Before dbt 1.5 a `ref()` is a list of its arguments."""
    for ref in raw.refs if isinstance(raw.refs, list) else ():
        yield texts(mapping(ref).get("name") or ref)[-1:]
    yield from map(texts, raw.sources if isinstance(raw.sources, list) else ())
