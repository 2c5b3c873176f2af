"""Which policy prevails at a place: the nearest one.

column, clause, model    the source that the event is on    folder    project    --policy    prompt

At each level a scenario comes before `dbt_bcp.yml`, and that before `meta`. An enforced contract
blocks, unless the policy was set for the model, a part of it or its folder.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.results import PolicyLevel
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.config.decoding import typed
from dbt_bcp.project.config.handlers import META_KEYS as HANDLER_KEYS
from dbt_bcp.project.config.policies import (
    CLAUSES,
    EVENT_KINDS,
    EventKind,
    NodePolicies,
    Policy,
    PolicyConfig,
    Reactions,
)
from dbt_bcp.project.config.settings import CONFIG_NAME, META_PREFIX, Overrides
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Exposure, Resource
from dbt_bcp.project.suggestions import did_you_mean

AnyResource = Node | DataTest | Resource

_KEYS = [f"on_{kind}" for kind in EVENT_KINDS]
_CLAUSE_KEYS = [f"{key}_in_{clause}" for key in _KEYS for clause in CLAUSES]
_META_KEYS = [
    *(META_PREFIX + key for key in (*_KEYS, *_CLAUSE_KEYS, *Overrides.__struct_fields__)),
    *(META_PREFIX + key for key in HANDLER_KEYS),
]


class AppliedPolicy(NamedTuple):
    policy: Policy
    level: PolicyLevel
    origin: str  # where it was set, for people

    @property
    def is_own(self) -> bool:
        """Whether it was set on the very node, or a part of it."""
        return self.level in ("column", "clause", "model", "contract")


_Stated = tuple[Reactions | None, PolicyLevel, str]
_CONTRACT = AppliedPolicy("block", "contract", "its enforced contract")


class Policies:
    """Raises `BcpError` if a policy is misspelt, or names a node or folder that does not exist."""

    def __init__(
        self, project: Project, overrides: PolicyConfig | None = None, default: Policy | None = None
    ) -> None:
        self._project, self._default = project, default
        file = project.config_path.name if project.config_path else CONFIG_NAME
        configs = [(overrides, "the scenario"), (project.config.policies, file)]
        self.configs = [(c, name) for c, name in configs if c and c != PolicyConfig()]
        self._holders: dict[str, AnyResource] = {r.unique_id: r for r in project.resources()}
        self._meta = {
            uid: stated
            for uid, resource in self._holders.items()
            if (stated := _from_meta(resource))
        }
        for config, name in self.configs:
            _check_names(config, name, project)

    def prevailing(
        self,
        kind: EventKind,
        unique_id: str,
        columns: Sequence[str] = (),
        clause: str | None = None,
        *,
        source: tuple[str, str | None] | None = None,
        alters_contract: bool = False,
    ) -> AppliedPolicy:
        """The policy at a node, or at its `columns` or `clause`.

        `source` is the unique_id and column that the event is on. `alters_contract` says that the
        event would change the node's own columns.
        """
        resource = self._holders[unique_id]
        applied = _first(kind, self._chain(resource, columns, clause, source)) or (
            AppliedPolicy(self._default, "option", "--policy")
            if self._default
            else AppliedPolicy("prompt", "default", "the default")
        )
        if alters_contract and isinstance(resource, Node) and resource.contract_enforced:
            if applied.is_own:
                return applied
            return _first(kind, self._folders(resource)) or _CONTRACT
        return applied

    def check_columns(self, graph: Graph) -> None:
        """Raises `BcpError` for a policy on a column that its node certainly lacks."""
        for config, origin in self.configs:
            for section in ("sources", "models"):
                for key, entry in getattr(config, section).items():
                    if entry.columns:
                        _check_columns(graph, key, entry, f"{origin}: policies.{section}.{key}")

    def _chain(
        self,
        resource: AnyResource,
        columns: Sequence[str],
        clause: str | None,
        source: tuple[str, str | None] | None,
    ) -> Iterator[_Stated]:
        yield from self._own(resource, columns, clause)
        origin = self._project.nodes.get(source[0]) if source else None
        if source and origin and origin.is_raw:
            for stated, _, where in self._own(origin, [source[1]] if source[1] else [], None):
                yield stated, "source", where
        yield from self._folders(resource)
        for config, name in self.configs:
            yield config, "project", f"{name}: policies"

    def _own(
        self, resource: AnyResource, columns: Sequence[str], clause: str | None
    ) -> Iterator[_Stated]:
        entries = list(self.entries(resource))
        for column in columns:
            for entry, where in entries:
                for name, stated in entry.columns.items():
                    if _folded(name) == _folded(column):
                        yield stated, "column", f"{where}, column {name}"
        if clause:
            for entry, where in entries:
                stated_for = entry.clauses.get(clause.replace(" ", "_"))
                yield stated_for, "clause", f"{where}, clause {clause}"
        for entry, where in entries:
            yield entry, "model", where

    def entries(self, resource: AnyResource) -> Iterator[tuple[NodePolicies, str]]:
        """What is stated for one node, nearest first, and where."""

        def configured(section: str, key: str) -> Iterator[tuple[NodePolicies, str]]:
            for config, name in self.configs:
                if (entry := getattr(config, section).get(key)) is not None:
                    if not isinstance(entry, NodePolicies):
                        entry = NodePolicies(**{key: getattr(entry, key) for key in _KEYS})
                    yield entry, f"{name}: policies.{section}.{key}"

        label = resource.label if isinstance(resource, Node) else resource.name
        source = resource.source_name if isinstance(resource, Node) else None
        if isinstance(resource, Node):
            for key in dict.fromkeys([label] if source else [label, resource.name]):
                yield from configured("sources" if source else "models", key)
        elif isinstance(resource, Exposure):
            yield from configured("exposures", label)
        if resource.unique_id in self._meta:
            yield self._meta[resource.unique_id], f"the meta of {label}"
        if source:
            yield from configured("sources", source)

    def _folders(self, resource: AnyResource) -> Iterator[_Stated]:
        if not self.configs or self._project.is_installed(resource.package):
            return
        for folder in PurePosixPath(resource.path).parents:
            for config, name in self.configs:
                for key, stated in config.folders.items():
                    if PurePosixPath(key) == folder:
                        yield stated, "folder", f"{name}: policies.folders.{key}"


def _first(kind: EventKind, chain: Iterable[_Stated]) -> AppliedPolicy | None:
    for stated, level, where in chain:
        if stated is not None and (policy := stated.on(kind)):
            return AppliedPolicy(policy, level, where)
    return None


def _folded(name: str) -> str:
    return name.strip('"`').casefold()


def _from_meta(resource: AnyResource) -> NodePolicies | None:
    if isinstance(resource, DataTest) and resource.is_generated:
        return None
    columns = [c for c in resource.columns if c.meta] if isinstance(resource, Node) else []
    if not resource.meta and not columns:
        return None
    origin = (
        f"{getattr(resource, 'yaml_path', None) or resource.path}, in the meta of {resource.name}"
    )
    own = _meta_keys(resource.meta, origin)
    by_column = {
        column.name: typed(Reactions, keys, f"{origin}.{column.name}", META_PREFIX)
        for column in columns
        if (keys := _meta_keys(column.meta, f"{origin}.{column.name}"))
    }
    if not own and not by_column:
        return None
    by_clause: dict[str, dict[str, Any]] = {}
    for key, value in own.items():
        event, _, clause = key.partition("_in_")
        by_clause.setdefault(clause, {})[event] = value
    clauses = {c: typed(Reactions, keys, origin, META_PREFIX) for c, keys in by_clause.items()}
    whole = clauses.pop("", Reactions())
    stated = {key: getattr(whole, key) for key in _KEYS}
    return NodePolicies(**stated, columns=by_column, clauses=clauses)


def _meta_keys(meta: Mapping[str, Any], origin: str) -> dict[str, Any]:
    ours = {key: value for key, value in meta.items() if str(key).startswith(META_PREFIX)}
    for key in ours:
        if key not in _META_KEYS:
            raise BcpError(f"{origin}: unknown key {key!r}.{did_you_mean(key, _META_KEYS)}")
    stated = {key.removeprefix(META_PREFIX): value for key, value in ours.items()}
    return {key: value for key, value in stated.items() if key.startswith("on_")}


def _check_names(config: PolicyConfig, origin: str, project: Project) -> None:
    nodes = project.nodes.values()
    own = (r for r in project.resources() if not project.is_installed(r.package))
    paths = {resource.path for resource in own} if config.folders else set()
    known = {
        "folders": {str(folder) for path in paths for folder in PurePosixPath(path).parents},
        "sources": {name for n in nodes if n.source_name for name in (n.source_name, n.label)},
        "models": {name for n in nodes if not n.source_name for name in (n.name, n.label)},
        "exposures": {exposure.name for exposure in project.exposures.values()},
    }
    for section, names in known.items():
        for key in getattr(config, section):
            if (str(PurePosixPath(key)) if section == "folders" else key) not in names:
                hint = did_you_mean(key, names) or " Correct or remove it."
                raise BcpError(f"{origin}: policies.{section}: {key!r} names nothing.{hint}")


def _check_columns(graph: Graph, key: str, entry: NodePolicies, origin: str) -> None:
    """A model's policy may be on a column that it only reads."""
    project = graph.project
    named = [
        n.unique_id for n in project.nodes.values() if key in (n.label, n.source_name or n.name)
    ]
    schemas = [graph.relation(uid).schema for uid in named]
    known = [field.name for schema in schemas for field in schema.fields]
    known += [use.name for uid in named for use in graph.relation(uid).uses]
    for name in () if any(schema.is_open for schema in schemas) else entry.columns:
        if _folded(name) not in map(_folded, known):
            hint = did_you_mean(name, known) or " Correct or remove it."
            raise BcpError(f"{origin}.columns: {name!r} names nothing.{hint}")
