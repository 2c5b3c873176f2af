"""What another target has that the compiled one lacks: resources, and reads of nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from functools import lru_cache

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja.calls import Call, calls_by_target, target_cause, users_code
from dbt_bcp.project.jinja.expressions import alternatives, string, strings
from dbt_bcp.project.jinja.parser import Tag, walk
from dbt_bcp.project.jinja.relation_names import template_code
from dbt_bcp.project.jinja.varying_config import cause_of_any
from dbt_bcp.project.nodes import CodeResource, DataTest, Node
from dbt_bcp.project.project import Project


def enabled_by(resource: Node | DataTest, project: Project) -> str | None:
    """What decides whether dbt has it, if that is the target. A test goes with any of its nodes."""
    parents = resource.depends_on if isinstance(resource, DataTest) else ()
    nodes = filter(None, (project.nodes.get(uid) or project.disabled.get(uid) for uid in parents))
    causes = (cause_of_any(each, project, "enabled") for each in (resource, *nodes))
    return next(filter(None, causes), None)


@cached_on_argument
def only_elsewhere(project: Project) -> Mapping[str, Node | DataTest]:
    """The disabled resources that another target may enable, by unique_id."""

    def may_be_enabled(resource: Node | DataTest) -> bool:
        if cause_of_any(resource, project, "enabled"):
            return True
        is_off = resource.unrendered_config.get("enabled") is False
        return isinstance(resource, DataTest) and not is_off and bool(enabled_by(resource, project))

    return {uid: each for uid, each in project.disabled.items() if may_be_enabled(each)}


def read_elsewhere(
    resource: CodeResource, project: Project, nodes: Iterable[Node] | None = None
) -> list[str]:
    """Those of `nodes`, by default the project's, that only another target's `ref()` may name."""
    quoted = frozenset[str]().union(*map(_between_quotes, users_code(resource, project)))
    if nodes is None:
        by_name = _by_name(project)
        nodes = [node for name in sorted(quoted) for node in by_name.get(name, ())]
    others = [
        node
        for node in nodes
        if _may_name("source" if node.source_name else "ref", quoted, node)
        if node.unique_id not in (resource.unique_id, *resource.depends_on)
    ]
    wanted = [*map(_names, _references_by_target(resource, project))] if others else []
    return [
        node.unique_id
        for node in others
        if any(_may_name(function, names, node) for function, names in wanted)
    ]


def stand_ins(parent: Node, resource: CodeResource, project: Project) -> list[str]:
    """The nodes that another target may read in place of a parent."""
    if not (others := read_elsewhere(resource, project)):
        return []
    wanted = map(_names, _references_by_target(resource, project))
    return others if any(_may_name(function, names, parent) for function, names in wanted) else []


def referring_elsewhere(gone: Node, project: Project) -> Iterator[Node | DataTest]:
    """The resources that may, on another target, still name a node that the project lacks."""
    absent = only_elsewhere(project)
    resources: list[Node | DataTest] = [*project.nodes.values(), *project.tests.values()]
    yield from (each for each in resources if read_elsewhere(each, project, [gone]))
    for resource in absent.values():
        code = template_code(resource, project)
        if any(f"{quote}{gone.name}{quote}" in code for quote in "'\""):
            yield resource


@lru_cache(maxsize=4096)
def _between_quotes(code: str) -> frozenset[str]:
    """Its strings and more, found without lexing it."""
    return frozenset(code.replace('"', "'").split("'"))


@cached_on_argument
def _by_name(project: Project) -> Mapping[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in project.nodes.values():
        found.setdefault(node.name, []).append(node)
    return found


def _references_by_target(resource: CodeResource, project: Project) -> list[Call]:
    return [
        call
        for call in calls_by_target(resource, project, "ref", "source")
        if target_cause(call.control.union(*map(call.taint.of, call.arguments)))
    ]


def _names(call: Call) -> tuple[str, set[str]]:
    """The strings that its arguments may be. A computed one may be any in its template."""
    values = [each for argument in call.arguments for each in alternatives(argument)]
    is_spelt_out = all(string(value) is not None or value[1:2] == ("=",) for value in values)
    tags = (part.tokens for part in walk(call.parts) if isinstance(part, Tag))
    return call.function, {s for each in (values if is_spelt_out else tags) for s in strings(each)}


def _may_name(function: str, names: Set[str], node: Node) -> bool:
    if function == "source":
        return node.name in names and node.source_name in names
    return node.name in names and not node.source_name
