"""Settings that the target chooses: whether two states differ in the choice, or in its outcome."""

from __future__ import annotations

from typing import NamedTuple

from dbt_bcp.project.jinja.varying_config import Varying, varying_config
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.code_edits import tokens

Spellings = tuple[str | None, str | None]  # of a setting, in the base and in the head


class Choices(NamedTuple):
    """The keys of a node's config that depend on the target in either state."""

    same: frozenset[str]  # written alike, so any difference is the target's
    restated: dict[str, Spellings]  # edited, perhaps in a branch that neither compile took
    unknown: frozenset[str]  # how the base wrote them cannot be told


def choices(old: Node, new: Node, base: Project, head: Project) -> Choices:
    before, after = varying_config(old, base), varying_config(new, head)
    # A manifest has neither the Jinja of a schema.yml nor the project's vars.
    unknown = frozenset(
        key
        for key, varying in after.items()
        if key in new.yaml_templates or (base.root is None and varying.cause.startswith("var("))
    )
    keys, restated = (before.keys() | after.keys()) - unknown, {}
    for key in sorted(keys):
        was, now = _written(old, key, before.get(key)), _written(new, key, after.get(key))
        if _words(was) != _words(now):
            restated[key] = was, now
    return Choices(frozenset(keys - restated.keys()), restated, unknown)


def _written(node: Node, key: str, varying: Varying | None) -> str | None:
    if varying and varying.code:
        return f"{key}: {'; '.join(dict.fromkeys(map(' '.join, filter(None, varying.code))))}"
    value = (node.unrendered_config if varying else node.config).get(key)
    return None if value is None else f"{key}: {value}"


def _words(setting: str | None) -> list[str]:
    return [word.strip("'\"") for word in tokens(setting or "")]
