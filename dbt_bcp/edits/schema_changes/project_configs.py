"""A node's configs in `dbt_project.yml`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dbt_bcp.edits.schema_changes.revision import Revision
from dbt_bcp.edits.yaml.edit import YamlEdit
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.project.artifacts import mapping
from dbt_bcp.project.nodes import Node


def configs_of(file: YamlFile, node: Node) -> Iterator[tuple[KeyPath, str, Any]]:
    """The path, name and value of each config on the way down to a node."""
    for depth in range(len(node.fqn) + 1):
        level: KeyPath = (0, f"{node.resource_type}s", *node.fqn[:depth])
        for key, value in mapping(file.get(level)).items():
            if (name := str(key).lstrip("+").strip()) in node.config:
                yield (*level, key), name, value


def column_types_edits(revision: Revision, seed: Node, file: YamlFile) -> Iterator[YamlEdit]:
    """Only where no other seed shares the setting, as those of a folder do."""
    seeds = [node for node in revision.project.nodes.values() if node.resource_type == "seed"]
    for path, name, value in configs_of(file, seed):
        scope = path[2:-1]
        if name == "column_types" and sum(s.fqn[: len(scope)] == scope for s in seeds) == 1:
            yield from revision.columns(seed.unique_id).keys(path, mapping(value))
