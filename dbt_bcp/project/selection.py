"""dbt's selection syntax, for `--select` and `--exclude`: `+orders`, `tag:daily,path:models`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.resources import Exposure, Metric, Resource, SemanticModel
from dbt_bcp.project.suggestions import did_you_mean

_SELECTOR = re.compile(
    r"(?P<at>@)?(?P<up>(?P<above>\d*)\+)?(?:(?P<method>[\w.]+):)?(?P<value>.+?)"
    r"(?P<down>\+(?P<below>\d*))?"
)


def select_nodes(
    project: Project, select: Sequence[str] = (), exclude: Sequence[str] = ()
) -> frozenset[str]:
    """The ids of the selected sources, seeds, models and snapshots; all, without `select`."""
    return frozenset(project.nodes.keys() & select_tests(project, select, exclude))


def select_tests(
    project: Project, select: Sequence[str] = (), exclude: Sequence[str] = ()
) -> frozenset[str]:
    """The ids of the selected tests and nodes. A node brings every test that reads it."""
    everything = {*project.nodes, *project.tests}
    chosen = _union(project, select) if " ".join(select).strip() else everything
    return frozenset((chosen - _union(project, exclude)) & everything)


def _union(project: Project, arguments: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for word in " ".join(arguments).split():
        found |= set.intersection(*(_select(project, part) for part in word.split(",")))
    return found


def _select(project: Project, selector: str) -> set[str]:
    parsed = _SELECTOR.fullmatch(selector)
    if parsed is None or (parsed["at"] and parsed["down"]):
        raise BcpError(
            f"{selector!r} is not a selector. Write one as in dbt: orders, +orders, tag:daily."
        )
    method, value = parsed["method"] or _default_method(parsed["value"]), parsed["value"]
    named, resources = _index(project)(method), project.by_id
    pattern = value
    if method == "path":
        pattern = PurePosixPath(value.replace("\\", "/")).as_posix()
    elif (method, value) == ("package", "this"):
        pattern = project.name
    is_glob = any(char in pattern for char in "*?[")
    names = [name for name in named if fnmatchcase(name, pattern)] if is_glob else [pattern]
    matched = {
        resource.unique_id
        for name in names
        for resource in named.get(name, ())
        if not (method == "path" and project.is_installed(resource.package))
    }
    if not matched:
        prefix = f"{method}:" if parsed["method"] else ""
        known = {prefix + name for name in named}
        known |= {f"source:{node.label}" for node in project.nodes.values() if node.source_name}
        hint = did_you_mean(prefix + value, known) or " Check it with `dbt ls --select`."
        raise BcpError(f"The selector {selector!r} matches nothing that is enabled.{hint}")

    def parents(unique_id: str) -> tuple[str, ...]:
        return resources[unique_id].depends_on if unique_id in resources else ()

    found = set(matched)
    if parsed["at"]:
        found |= reach(matched, project.dependents)
        found |= reach(found, parents)
    if parsed["up"]:
        found |= reach(matched, parents, int(parsed["above"]) if parsed["above"] else None)
    if parsed["down"]:
        found |= reach(
            matched, project.dependents, int(parsed["below"]) if parsed["below"] else None
        )
    return found | (reach(found, project.dependents, 1) & project.tests.keys())


@cached_on_argument
def _index(project: Project) -> Callable[[str], Mapping[str, list[Resource]]]:
    """For a method, the resources under each name. A CI job may select hundreds of models."""

    @lru_cache(maxsize=len(_METHODS))
    def named(method: str) -> Mapping[str, list[Resource]]:
        names, found = _method(method), dict[str, list[Resource]]()
        for resource in project.by_id.values():
            for name in names(resource):
                found.setdefault(name, []).append(resource)
        return found

    return named


def _default_method(value: str) -> str:
    if "/" in value or "\\" in value:
        return "path"
    return "file" if value.lower().endswith((".sql", ".py", ".csv")) else "fqn"


def _method(method: str) -> Callable[[Resource], Sequence[str]]:
    """The function that lists the names under which a method finds a resource."""
    if method.startswith("config."):
        return lambda resource: _config(resource, method.split(".")[1:])
    if method not in _METHODS:
        hint = did_you_mean(method, _METHODS) or f" The methods are {', '.join(_METHODS)}."
        raise BcpError(f"The selector method {method!r} is not supported.{hint}")
    return _METHODS[method]


def _fqn(resource: Resource) -> list[str]:
    """Its name, and each leading part of its fqn, with and without the package."""
    if isinstance(resource, Node) and resource.source_name:
        return []
    fqn = [part for segment in resource.fqn for part in segment.split(".")]
    names = [resource.name, resource.unique_id]
    if isinstance(resource, Node) and resource.version:
        names += [resource.label, f"{resource.name}_v{resource.version}"]
    return names + [".".join(fqn[skip:end]) for skip in (0, 1) for end in range(1, len(fqn) + 1)]


def _source(resource: Resource) -> list[str]:
    if not isinstance(resource, Node) or not resource.source_name:
        return []
    return [resource.source_name, resource.label, f"{resource.package}.{resource.label}"]


def _paths(resource: Resource) -> list[str]:
    path = PurePosixPath(resource.path)
    described = [resource.yaml_path] if isinstance(resource, Node) and resource.yaml_path else []
    return [resource.path, *described, *map(str, path.parents)]


def _files(resource: Resource) -> list[str]:
    path = PurePosixPath(resource.path)
    return [path.name, path.stem]


def _test_type(resource: Resource) -> list[str]:
    if not isinstance(resource, DataTest):
        return []
    return ["data", "generic" if resource.generic else "singular"]


def _test_name(resource: Resource) -> list[str]:
    return [resource.generic] if isinstance(resource, DataTest) and resource.generic else []


def _config(resource: Resource, keys: list[str]) -> list[str]:
    value: object = {"meta": resource.meta, "tags": resource.tags}
    if isinstance(resource, Node):
        value = {"materialized": resource.materialized, **resource.config, "meta": resource.meta}
    elif isinstance(resource, DataTest):
        value = {"severity": resource.severity, "where": resource.where, "meta": resource.meta}
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    items = value if isinstance(value, (list, tuple)) else [value]
    return [name for item in items if item is not None for name in (str(item), str(item).lower())]


def _named(kind: type[Resource]) -> Callable[[Resource], list[str]]:
    return lambda r: [r.name, f"{r.package}.{r.name}"] if isinstance(r, kind) else []


_METHODS: dict[str, Callable[[Resource], Sequence[str]]] = {
    "fqn": _fqn,
    "tag": lambda resource: resource.tags,
    "source": _source,
    "path": _paths,
    "file": _files,
    "package": lambda resource: [resource.package],
    "resource_type": lambda resource: [resource.unique_id.partition(".")[0]],
    "test_name": _test_name,
    "test_type": _test_type,
    "exposure": _named(Exposure),
    "metric": _named(Metric),
    "semantic_model": _named(SemanticModel),
}
