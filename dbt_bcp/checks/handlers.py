"""Which handlers a table has. As with policies, the nearest place wins:

its own entry    its meta    its source's entry    its folders, innermost first    the project
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.project.config import CONFIG_NAME, META_PREFIX
from dbt_bcp.project.handlers import META_KEYS, Handling, is_callable
from dbt_bcp.project.names import did_you_mean
from dbt_bcp.project.nodes import Node, Severity
from dbt_bcp.project.project import Project
from dbt_bcp.project.typed import typed
from dbt_bcp.rules.verdicts import Row

DEFAULT_SAMPLE = 20
MASKED = "***"


class Handlers(Struct, frozen=True, kw_only=True):
    """What is done when one rule is violated."""

    names: tuple[str, ...]
    sample: int
    mask: tuple[str, ...]

    def masked(self, row: Row) -> Row:
        return {name: MASKED if self._hides(name) else value for name, value in row.items()}

    def discreet(self, message: str) -> str:
        """A warehouse's error may quote the value that it could not convert."""
        if self.sample and not self.mask:
            return message
        return re.sub(r"""(['"]).*(['"])""", rf"\1{MASKED}\2", message)

    def _hides(self, column: str) -> bool:
        name = column.casefold()
        masks = (mask.strip('"`').casefold() for mask in self.mask)
        return any(name == mask or fnmatchcase(name, mask) for mask in masks)


def handlers_for(project: Project, node: Node, severity: Severity) -> Handlers:
    places = [place for place in _places(project, node) if place is not None]
    stated = next((p.on_violation for p in places if p.on_violation is not None), ("default",))
    default = ("record", "abort" if severity == "error" else "warn")
    names = (name for each in stated for name in (default if each == "default" else (each,)))
    return Handlers(
        names=tuple(dict.fromkeys(names)),
        sample=next((p.sample for p in places if p.sample is not None), DEFAULT_SAMPLE),
        mask=tuple(column for place in places for column in place.mask),
    )


def check_names(project: Project) -> None:
    """An entry that names nothing would leave its table unmasked, so it is refused."""
    nodes = project.nodes.values()
    known = {
        "folders": {str(folder) for node in nodes for folder in _folders(project, node)},
        "sources": {name for n in nodes if n.source_name for name in (n.source_name, n.label)},
        "models": {name for n in nodes if not n.source_name for name in (n.name, n.label)},
    }
    for section, names in known.items():
        for key in getattr(project.config.handlers, section):
            if (str(PurePosixPath(key)) if section == "folders" else key) not in names:
                hint = did_you_mean(key, names) or " Correct or remove it."
                raise BcpError(
                    f"{project.config_path}: handlers.{section}: {key!r} names nothing.{hint}"
                )


def _places(project: Project, node: Node) -> Iterator[Handling | None]:
    config = project.config.handlers
    if node.source_name:
        yield from (config.sources.get(node.label), _from_meta(node))
        yield config.sources.get(node.source_name)
    else:
        yield from (config.models.get(node.label), config.models.get(node.name), _from_meta(node))
    folders = {PurePosixPath(key): stated for key, stated in config.folders.items()}
    yield from map(folders.get, _folders(project, node))
    yield config


def _folders(project: Project, node: Node) -> list[PurePosixPath]:
    return [] if project.is_installed(node.package) else list(PurePosixPath(node.path).parents)


def _from_meta(node: Node) -> Handling:
    origin = f"{node.yaml_path or node.path}, in the meta of {node.label}"
    stated = {field: node.meta.get(META_PREFIX + key) for key, field in META_KEYS.items()}
    handling = typed(Handling, stated, origin)
    # An installed package writes `meta` too, and must not be able to run Python.
    for handler in filter(is_callable, handling.on_violation or ()):
        raise BcpError(f"{origin}: only {CONFIG_NAME} can name a callable. Move {handler!r} there.")
    return handling
