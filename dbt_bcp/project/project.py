"""A dbt project as the rest of dbt-bcp sees it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, structs

from dbt_bcp.errors import BcpError
from dbt_bcp.project.config.lookup import entries_for
from dbt_bcp.project.config.meta import settings_in_meta
from dbt_bcp.project.config.settings import Config, Settings
from dbt_bcp.project.hooks import Hook
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.resources import (
    Exposure,
    Macro,
    Metric,
    Resource,
    SemanticModel,
    UnitTest,
    dbt_packages,
)
from dbt_bcp.project.suggestions import did_you_mean

_T = TypeVar("_T")


class Project(Struct, frozen=True, kw_only=True, dict=True):
    """The enabled resources, by unique_id, and the settings that apply to them."""

    name: str = "project"
    root: Path | None = None  # resolved; None for a manifest with no project around it
    target_path: Path | None = None
    manifest_path: Path | None = None
    catalog_path: Path | None = None
    config_path: Path | None = None
    adapter: str = "duckdb"
    dialect: str = "duckdb"
    dbt_version: tuple[int, ...] = (1, 11, 0)
    nodes: Mapping[str, Node] = {}
    tests: Mapping[str, DataTest] = {}
    disabled: Mapping[str, Node | DataTest] = {}  # for the compiled target; never compiled
    macros: Mapping[str, Macro] = {}
    run_hooks: tuple[Hook, ...] = ()
    functions: tuple[tuple[str, str], ...] = ()  # dbt's resources of that kind: name and code
    exposures: Mapping[str, Exposure] = {}
    unit_tests: Mapping[str, UnitTest] = {}
    semantic_models: Mapping[str, SemanticModel] = {}
    metrics: Mapping[str, Metric] = {}
    config: Config = Config()
    warnings: tuple[str, ...] = ()

    # From dbt_project.yml. Paths are relative to the root.
    model_paths: tuple[str, ...] = ("models",)
    macro_paths: tuple[str, ...] = ("macros",)
    test_paths: tuple[str, ...] = ("tests",)
    seed_paths: tuple[str, ...] = ("seeds",)
    snapshot_paths: tuple[str, ...] = ("snapshots",)
    analysis_paths: tuple[str, ...] = ("analyses",)
    packages_path: str = "dbt_packages"
    configures_severity: bool = False  # of any data test
    test_configs: Mapping[str, Any] = {}  # its `data_tests`, unrendered
    require_generic_test_arguments_property: bool | None = None  # None where it is not set
    vars: Mapping[str, Any] = {}

    @property
    def nests_test_arguments(self) -> bool:
        """Whether a generic test's arguments belong under `arguments:`."""
        flag = self.require_generic_test_arguments_property
        if self.dbt_version >= (2,):
            return True
        if self.dbt_version < (1, 10, 5):
            return False
        return self.dbt_version >= (1, 10, 8) if flag is None else flag

    def is_installed(self, package: str | None) -> bool:
        """Whether a package is a dependency, whose files are not the user's to edit."""
        return package is not None and package != self.name

    def is_dbts_own(self, package: str) -> bool:
        """Whether a package is dbt itself or the adapter."""
        return package in dbt_packages(self.adapter)

    def resources(self) -> Iterator[Resource]:
        """Everything that can depend on a node."""
        yield from self.nodes.values()
        yield from self.tests.values()
        yield from self.unit_tests.values()
        yield from self.semantic_models.values()
        yield from self.metrics.values()
        yield from self.exposures.values()

    @cached_property
    def by_id(self) -> Mapping[str, Resource]:
        """All of `resources()`, by unique_id."""
        return {resource.unique_id: resource for resource in self.resources()}

    @property
    def uncompiled(self) -> list[Node | DataTest]:
        """The models, snapshots and user's tests for which the manifest has code, but no SQL."""
        models = (node for node in self.nodes.values() if not node.is_raw and node.raw_code)
        tests = (test for test in self.tests.values() if not test.is_generated)
        resources: list[Node | DataTest] = [*models, *tests]
        return [resource for resource in resources if resource.compiled_code is None]

    def label(self, unique_id: str) -> str:
        """The name that people use for a resource. An unknown unique_id is its own label."""
        resource = self.by_id.get(unique_id)
        return resource.label if resource else unique_id

    def parents(self, unique_id: str) -> tuple[str, ...]:
        """The nodes that a node, a test or another resource depends on."""
        resource = self.by_id.get(unique_id)
        return tuple(p for p in resource.depends_on if p in self.nodes) if resource else ()

    def children(self, unique_id: str) -> tuple[str, ...]:
        """The nodes that depend on a node."""
        return tuple(child for child in self.dependents(unique_id) if child in self.nodes)

    def dependents(self, unique_id: str) -> tuple[str, ...]:
        """The resources of every kind that depend on one directly."""
        return tuple(self._dependents.get(unique_id, ()))

    def ancestors(self, *unique_ids: str) -> frozenset[str]:
        return reach(unique_ids, self.parents)

    def descendants(self, *unique_ids: str) -> frozenset[str]:
        return reach(unique_ids, self.children)

    def find_node(self, label: str) -> Node:
        """The node called `model.shop.orders`, `orders` or `shop.orders`, or else a `BcpError`.

        A versioned model's bare name is its latest version. Letter case counts only where it
        tells two nodes apart.
        """
        if not (found := self._named(label)):
            hint = did_you_mean(label, (node.label for node in self.nodes.values()))
            raise BcpError(f"No enabled source, seed, model or snapshot is named {label!r}.{hint}")
        own = [node for node in found if node.package == self.name] or found
        if len(own) > 1:
            choices = " or ".join(sorted(node.unique_id for node in own))
            raise BcpError(f"{label!r} is ambiguous. Write {choices}.")
        return own[0]

    def has_node(self, label: str) -> bool:
        return bool(self._named(label))

    def _named(self, label: str) -> list[Node]:
        return self._nodes_by_name.get(label) or [
            node
            for known, nodes in self._nodes_by_name.items()
            if known.casefold() == label.casefold()
            for node in nodes
        ]

    def tables_named(self, identifier: str) -> tuple[Node, ...]:
        """The nodes whose table has this name, in any schema and any letter case."""
        return tuple(self._nodes_by_identifier.get(identifier.lower(), ()))

    def settings(self, unique_id: str) -> Settings:
        """A node's or a test's settings, each from the nearest place that states it."""
        resource = self.tests.get(unique_id) or self.nodes.get(unique_id)
        entries = entries_for(resource, self.config, settings_in_meta(resource)) if resource else []
        stated = {
            name: value
            for entry in reversed(entries)
            for name, value in structs.asdict(entry).items()
            if value is not None
        }
        return Settings(**stated)

    @cached_property
    def _dependents(self) -> dict[str, list[str]]:
        dependents: dict[str, list[str]] = {}
        for child, resource in self.by_id.items():
            for parent in resource.depends_on:
                dependents.setdefault(parent, []).append(child)
        return dependents

    @cached_property
    def _nodes_by_identifier(self) -> dict[str, list[Node]]:
        nodes: dict[str, list[Node]] = {}
        for node in self.nodes.values():
            nodes.setdefault(node.identifier.lower(), []).append(node)
        return nodes

    @cached_property
    def _nodes_by_name(self) -> dict[str, list[Node]]:
        labels: dict[str, list[Node]] = {}
        for node in self.nodes.values():
            names = {node.label}
            if node.version and node.version == node.latest_version:
                names.add(node.name)
            for name in (node.unique_id, *names, *(f"{node.package}.{name}" for name in names)):
                labels.setdefault(name, []).append(node)
        return labels


def reach(
    starts: Iterable[_T], step: Callable[[_T], Iterable[_T]], depth: int | None = None
) -> frozenset[_T]:
    """All that lies one to `depth` steps from the starts, or any number without a `depth`.

    >>> sorted(reach(["a"], {"a": ["b"], "b": ["c"], "c": []}.__getitem__))
    ['b', 'c']
    """
    found: set[_T] = set()
    frontier = set(starts)
    while frontier and depth != 0:
        frontier = {following for item in frontier for following in step(item)} - found
        found |= frontier
        depth = None if depth is None else depth - 1
    return frozenset(found)


def post_order(starts: Iterable[_T], following: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """The starts and all that follows from them, each after what follows it.

    >>> post_order("a", {"a": "bc", "b": "c", "c": ""}.__getitem__)
    ['c', 'b', 'a']
    """
    order: list[_T] = []
    seen: set[_T] = set()
    stack: list[tuple[_T | None, Iterator[_T]]] = [(None, iter(starts))]
    while stack:
        uid, pending = stack[-1]
        unseen = next((each for each in pending if each not in seen), None)
        if unseen is not None:
            seen.add(unseen)
            stack.append((unseen, iter(following(unseen))))
        else:
            stack.pop()
            order += [] if uid is None else [uid]
    return order
