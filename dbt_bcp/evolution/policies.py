"""Which policy prevails at a place: the nearest one.

column, clause, model    the source that the event is on    folder    project    --policy    prompt

At each level a scenario comes before `dbt_bcp.yml`, and that before `meta`. An enforced contract
blocks, unless the policy was set for the model, a part of it or its folder.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import asdict

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.results import PolicyLevel
from dbt_bcp.graph.graph import Graph
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.config.lookup import META, folders_of, keys_for, refuse_unknown_names
from dbt_bcp.project.config.meta import policies_in_meta
from dbt_bcp.project.config.policies import EventKind, NodePolicies, Policy, PolicyConfig, Reactions
from dbt_bcp.project.config.settings import CONFIG_NAME
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Resource
from dbt_bcp.project.suggestions import did_you_mean


class AppliedPolicy(NamedTuple):
    """The policy that prevails at a node, a column or a clause, and where it was set."""

    policy: Policy
    level: PolicyLevel
    origin: str  # where it was set, for people

    @property
    def is_own(self) -> bool:
        """Whether it was set on the very node, or a part of it."""
        return self.level in ("column", "clause", "model", "contract")


_Stated = tuple[Reactions | None, PolicyLevel, str]
DEFAULT_POLICY = AppliedPolicy("prompt", "default", "the default")
_CONTRACT = AppliedPolicy("block", "contract", "its enforced contract")
_OPTION = Phrase("--policy", page="the fallback")


class Policies:
    """The policies of a scenario (`overrides`), of `dbt_bcp.yml` and of `meta`, together.

    Raises `BcpError` if a policy is misspelt, or names a node or folder that does not exist.
    """

    def __init__(
        self, project: Project, overrides: PolicyConfig | None = None, default: Policy | None = None
    ) -> None:
        self._project, self._default = project, default
        file = project.config_path.name if project.config_path else CONFIG_NAME
        configs = [(overrides, "the scenario"), (project.config.policies, file)]
        self.configs = [(c, name) for c, name in configs if c and c != PolicyConfig()]
        self._meta = {uid: policies_in_meta(resource) for uid, resource in project.by_id.items()}
        for config, name in self.configs:
            refuse_unknown_names(config, project, project.resources(), f"{name}: policies")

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
        resource = self._project.by_id[unique_id]
        applied = _first(kind, self._nearest_first(resource, columns, clause, source)) or (
            AppliedPolicy(self._default, "option", str(_OPTION))
            if self._default
            else DEFAULT_POLICY
        )
        if alters_contract and isinstance(resource, Node) and resource.contract_enforced:
            if applied.is_own:
                return applied
            return _first(kind, self._folders(resource)) or _CONTRACT
        return applied

    def may_block(self, kind: EventKind, unique_id: str, source: tuple[str, str | None]) -> bool:
        """Whether `block` prevails at a node, or at any column or clause of it."""
        entries = [entry for entry, _ in self._entries(self._project.by_id[unique_id])]
        columns = [None, *(name for entry in entries for name in entry.columns)]
        clauses = [None, *(clause for entry in entries for clause in entry.clauses)]
        applied = (
            self.prevailing(
                kind, unique_id, [name] if name else [], clause, source=source, alters_contract=True
            )
            for name, clause in product(columns, clauses)
        )
        return any(each.policy == "block" for each in applied)

    def check_columns(self, graph: Graph) -> None:
        """Raises `BcpError` for a policy on a column that its node certainly lacks."""
        for config, origin in self.configs:
            for section in ("sources", "models"):
                for key, entry in getattr(config, section).items():
                    if entry.columns:
                        _check_columns(graph, key, entry, _entry(origin, section, key))

    def _nearest_first(
        self,
        resource: Resource,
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
            yield config, "project", str(Phrase(f"{name}: policies", page=name))

    def _own(
        self, resource: Resource, columns: Sequence[str], clause: str | None
    ) -> Iterator[_Stated]:
        """What is stated for the columns, then for the clause, then for the whole resource."""
        entries = list(self._entries(resource))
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

    def _entries(self, resource: Resource) -> Iterator[tuple[NodePolicies, str]]:
        """What is stated for one node, nearest first, and where."""
        for key in keys_for(resource):
            if key is META and (meta := self._meta.get(resource.unique_id)):
                yield meta, f"the meta of {resource.label}"
            for config, name in self.configs:
                if (entry := key.entry_in(config)) is not None:
                    # An exposure's entry has no columns or clauses.
                    yield NodePolicies(**asdict(entry)), _entry(name, key.section, key.name)

    def _folders(self, resource: Resource) -> Iterator[_Stated]:
        if not self.configs:
            return
        for folder in folders_of(resource, self._project):
            for config, name in self.configs:
                for key, stated in config.folders.items():
                    if PurePosixPath(key) == folder:
                        yield stated, "folder", _entry(name, "folders", key)


def _entry(origin: str, section: str, key: str) -> str:
    """Where the policies of one node or folder are stated."""
    return str(Phrase(f"{origin}: policies.{section}.{key}", page=f"{origin}, for {key}"))


def _first(kind: EventKind, chain: Iterable[_Stated]) -> AppliedPolicy | None:
    for stated, level, where in chain:
        if stated is not None and (policy := stated.on(kind)):
            return AppliedPolicy(policy, level, where)
    return None


def _folded(name: str) -> str:
    return unquoted(name).casefold()


def _check_columns(graph: Graph, key: str, entry: NodePolicies, origin: str) -> None:
    """A model's policy may be on a column that it only reads."""
    nodes = graph.project.nodes.values()
    named = [n.unique_id for n in nodes if key in (n.label, n.source_name or n.name)]
    schemas = [graph.relation(uid).schema for uid in named]
    known = [field.name for schema in schemas for field in schema.fields]
    known += [use.name for uid in named for use in graph.relation(uid).uses]
    for name in () if any(schema.is_open for schema in schemas) else entry.columns:
        if _folded(name) not in map(_folded, known):
            hint = did_you_mean(name, known) or " Correct or remove it."
            place = Phrase(f"{origin}.columns", page=origin)
            raise BcpError(f"{place}: {name!r} names nothing.{hint}")
