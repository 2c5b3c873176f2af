"""Which entries of `dbt_bcp.yml` apply to a resource, and which entries name nothing.

Settings, policies and handlers all have sections such as `sources:` and `models:`. In each, the
nearest place that states a value wins:

    the resource's own entry    its meta    its source's entry    its folders, innermost first
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from dbt_bcp.errors import BcpError
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.resources import Exposure, Resource
from dbt_bcp.project.suggestions import did_you_mean

if TYPE_CHECKING:
    from dbt_bcp.project.project import Project

T = TypeVar("T")


class ConfigKey(NamedTuple):
    """Where an entry stands in a config, such as `shop.orders` under `sources`."""

    section: str
    name: str

    def entry_in(self, config: object) -> Any:
        return getattr(config, self.section, {}).get(self.name)


META = ConfigKey("meta", "")  # stands for the resource's own `meta`


def keys_for(resource: Resource) -> list[ConfigKey]:
    """The places that may configure a resource, nearest first, without its folders."""
    if isinstance(resource, Node):
        if source := resource.source_name:
            return [ConfigKey("sources", resource.label), META, ConfigKey("sources", source)]
        names = dict.fromkeys((resource.label, resource.name))
        return [*(ConfigKey("models", name) for name in names), META]
    if isinstance(resource, DataTest):
        return [ConfigKey("tests", resource.name), META]
    if isinstance(resource, Exposure):
        return [ConfigKey("exposures", resource.name), META]
    return [META]


def entries_for(resource: Resource, config: object, meta: T | None) -> list[T]:
    """What `config` and `meta` state for a resource, nearest first, without its folders."""
    entries = (meta if key is META else key.entry_in(config) for key in keys_for(resource))
    return [entry for entry in entries if entry is not None]


def key_names(node: Node) -> dict[str, str]:
    """What the rules of a `unique_key` are called, by the generic test that each is like."""
    halves = ("unique", "not_null") if node.config.get("unique_key") else ()
    return {half: f"{node.name}_unique_key_{half}" for half in halves}


def folders_of(resource: Resource, project: Project) -> list[PurePosixPath]:
    """Innermost first. An installed package is in none of the project's folders."""
    is_installed = project.is_installed(resource.package)
    return [] if is_installed else list(PurePosixPath(resource.path).parents)


def unknown_names(
    config: object, project: Project, resources: Iterable[Resource]
) -> Iterator[tuple[ConfigKey, str]]:
    """The entries that name none of `resources`, each with a "Did you mean" if there is one."""
    resources = list(resources)
    for section in ("folders", "sources", "models", "tests", "exposures"):
        if not (entries := getattr(config, section, None)):
            continue
        if section == "folders":
            known = {str(folder) for r in resources for folder in folders_of(r, project)}
        else:
            known = {key.name for r in resources for key in keys_for(r) if key.section == section}
        for name in entries:
            if (str(PurePosixPath(name)) if section == "folders" else name) not in known:
                yield ConfigKey(section, name), did_you_mean(name, known)


def refuse_unknown_names(
    config: object, project: Project, resources: Iterable[Resource], origin: str
) -> None:
    """Raises `BcpError` for the first. `origin` is such as `dbt_bcp.yml: policies`."""
    for key, hint in unknown_names(config, project, resources):
        hint = hint or " Correct or remove it."
        place = Phrase(f"{origin}.{key.section}", page=f"{origin} of {key.section}")
        raise BcpError(f"{place}: {key.name!r} names nothing.{hint}")
