"""How a resource's parents are spelt in its compiled SQL.

`ref()` and `source()` usually print the parent's `relation_name`. Under `--defer`, or where the
project overrides them, they print another name, which the manifest does not record:

    from {{ ref('orders') }}      from db.prod.orders      relation_name: db.dev.orders
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja.cuts import CTE_PREFIX
from dbt_bcp.project.jinja.parser import Tag
from dbt_bcp.project.jinja.source_map import SourceMap
from dbt_bcp.project.jinja.taint import macros_of
from dbt_bcp.project.nodes import CodeResource, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import Macro

_PART = r"""(?:"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|[\w$]+)"""
RELATION = rf"{_PART}(?:\.{_PART})*"
_QUALIFIED = re.compile(rf"(?<![\w$]){_PART}(?:\.{_PART})+|`[^`\n]+\.[^`\n]+`")
_READ = re.compile(rf"(?i)\b(?:from|join)\s+({RELATION})")
_TAGS = re.compile(r"(?s)\{[{%#].*?[}%#]\}")


def align(resource: CodeResource, project: Project) -> SourceMap:
    """The source map of a model's, a snapshot's or a singular test's code."""
    return SourceMap(
        resource.raw_code, resource.compiled_code or "", relation_names(resource, project)
    )


def relation_names(resource: CodeResource, project: Project) -> tuple[str, ...]:
    """All that its `ref()`s and `source()`s may have printed."""
    names = map(usual_name, _parents(resource, project))
    return tuple(dict.fromkeys([*filter(None, names), *redirected(resource, project)]))


def redirected(resource: CodeResource, project: Project) -> Mapping[str, Node]:
    """The parents that are printed under another name than their own, by that name."""
    known = _redirections(project)
    key = resource.unique_id, resource.raw_code, resource.compiled_code
    if key not in known:
        known[key] = _redirected(resource, project)
    return known[key]


def portable_sql(resource: CodeResource, project: Project) -> str:
    """The compiled SQL, with unique_ids for the relation names, which depend on the target."""
    sql, own = resource.compiled_code or "", resource.unique_id
    inlined = [project.nodes[uid] for uid in resource.injected_ctes if uid in project.nodes]
    parents = {p for uid in (own, *resource.injected_ctes) for p in project.parents(uid)}
    relations = [resource] if isinstance(resource, Node) else []
    relations += (project.nodes[uid] for uid in parents)
    names = {n.relation_name: n for n in reversed(relations) if n.relation_name}
    for reader in (resource, *inlined):
        names.update(redirected(reader, project))
    for name in sorted(names, key=len, reverse=True):
        sql = sql.replace(name, names[name].unique_id)
    return sql


def printed_by_references(source_map: SourceMap) -> Iterator[tuple[str, int, int]]:
    """Each `ref()` or `source()` tag whose output is certain, and where that output stands."""
    for segment in source_map.segments:
        tag = segment.parts[0] if segment.certain and segment.parts else None
        if isinstance(tag, Tag) and tag.callee in ("ref", "source"):
            yield "".join(tag.tokens), *source_map.output.to_whole(segment.start, segment.end)


def overrides(project: Project, *names: str) -> list[Macro]:
    """The project's own macros that replace dbt's of these names."""
    return [m for name in names if (m := project.macros.get(f"macro.{project.name}.{name}"))]


def template_code(resource: CodeResource, project: Project) -> str:
    """All that a person wrote of a resource: its template, its arguments and the macros in it."""
    stated = getattr(resource, "arguments", ""), getattr(resource, "where", "")
    return f"{resource.raw_code} {stated} {macros_of(project).text(resource.macros)}"


@cached_on_argument
def _redirections(project: Project) -> dict[tuple[str, str, str | None], dict[str, Node]]:
    return {}


def _parents(resource: CodeResource, project: Project) -> list[Node]:
    return [project.nodes[uid] for uid in resource.depends_on if uid in project.nodes]


def usual_name(node: Node) -> str | None:
    """What `ref()` or `source()` prints for a node, unless something redirects it."""
    is_ephemeral = node.materialized == "ephemeral"
    return f"{CTE_PREFIX}{node.identifier}" if is_ephemeral else node.relation_name


def _redirected(resource: CodeResource, project: Project) -> dict[str, Node]:
    compiled, parents = resource.compiled_code or "", _parents(resource, project)
    missing = [p for p in parents if (name := usual_name(p)) and not has_name(compiled, name)]
    if not missing or not compiled or getattr(resource, "language", "sql") != "sql":
        return {}
    found = dict(_by_tag(resource, parents, missing))
    # Another parent's table, or the model's own, is not a missing parent's under a like name.
    taken = {_parts(getattr(n, "relation_name", None) or "") for n in (*parents, resource)}
    strays = {
        name: parts
        for name in _QUALIFIED.findall(compiled)
        if name not in found and (parts := _parts(name)) not in taken
    }
    unmatched = [parent for parent in missing if parent not in found.values()]
    return {**dict(_by_name(resource, project, strays, unmatched)), **found}


def _by_tag(
    resource: CodeResource, parents: list[Node], missing: list[Node]
) -> Iterator[tuple[str, Node]]:
    """What `{{ ref('orders') }}` printed is `orders`, whatever it is called."""
    if not re.search(r"\{\{-?\s*(?:ref|source)\s*\(", resource.raw_code):
        return
    compiled, nodes = resource.compiled_code or "", {node.unique_id: node for node in missing}
    for call, start, end in printed_by_references(SourceMap(resource.raw_code, compiled)):
        printed = compiled[start:end].strip()
        names = [printed] if re.fullmatch(RELATION, printed) else _READ.findall(printed)
        if len(names) == 1 and (parent := nodes.get(resolve_reference(call, parents) or "")):
            yield names[0], parent


def _by_name(
    resource: CodeResource,
    project: Project,
    strays: Mapping[str, tuple[str, ...]],
    missing: list[Node],
) -> Iterator[tuple[str, Node]]:
    """Inside a macro's output, a parent and a name go together if each is the other's best."""
    renames = bool(overrides(project, "ref", "source", "generate_alias_name"))
    by_word: dict[str, list[int]] = {}  # only a name with all of a parent's words can be like it
    for index, parent in enumerate(missing):
        for name in _own_names(parent):
            by_word.setdefault(max(name.split("_"), key=len), []).append(index)
    likeness = {
        (parts, index): score
        for parts in strays.values()
        for index in {i for word in parts[-1].split("_") for i in by_word.get(word, ())}
        if (score := _likeness(parts, missing[index], renames))
    }
    by_name, by_parent = _sole_best(likeness, 0), _sole_best(likeness, 1)
    pairs = sorted(by_name & by_parent, key=lambda pair: pair[1])
    sql = _TAGS.sub(" ", template_code(resource, project)).lower() if pairs else ""
    for parts, index in pairs:
        if not re.search(rf"""\.["`\[]?{re.escape(parts[-1])}\b""", sql):  # or it is hard-coded
            yield from ((name, missing[index]) for name in strays if strays[name] == parts)


_Pair = tuple[tuple[str, ...], int]  # a name's parts, and a parent's index


def _sole_best(scores: Mapping[_Pair, int], side: int) -> set[_Pair]:
    """The pairs that beat all others with the same name (side 0) or parent (side 1)."""
    groups: dict[object, list[_Pair]] = {}
    for pair in sorted(scores, key=scores.__getitem__, reverse=True):
        groups.setdefault(pair[side], []).append(pair)
    return {best for best, *rest in groups.values() if not rest or scores[best] > scores[rest[0]]}


def _own_names(parent: Node) -> set[str]:
    return {parent.identifier.lower(), *([] if parent.source_name else [parent.name.lower()])}


def _likeness(parts: tuple[str, ...], parent: Node, renames: bool) -> int:
    """0 for another table. A prefix or a suffix counts only if some macro `renames` tables."""
    names, schema = _own_names(parent), (parent.schema or "").lower()
    in_schema = 2 if parts[-2:-1] == (schema,) else any(schema in part for part in parts[-2:-1])
    if parts[-1] in names:
        return 4 + in_schema
    return 1 + in_schema if renames and any(f"_{n}_" in f"_{parts[-1]}_" for n in names) else 0


def has_name(sql: str, name: str) -> bool:
    """
    >>> has_name("from raw.t_old", "raw.t"), has_name("from raw.t_old, raw.t", "raw.t")
    (False, True)
    """
    at = sql.find(name)
    while at >= 0:
        around = sql[max(at - 1, 0) : at], sql[at + len(name) : at + len(name) + 1]
        if not any(char.isalnum() or char == "_" for char in around):
            return True
        at = sql.find(name, at + 1)
    return False


def _parts(name: str) -> tuple[str, ...]:
    return tuple(re.sub(r"""["`\[\]]""", "", name).lower().split("."))
