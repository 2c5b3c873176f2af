"""Which handlers a table has. As with policies, the nearest place wins:

its own entry    its meta    its source's entry    its folders, innermost first    the project
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.check_results import SampleRow
from dbt_bcp.errors import BcpError
from dbt_bcp.project.config.decoding import typed
from dbt_bcp.project.config.handlers import META_KEYS, Handling, is_callable
from dbt_bcp.project.config.settings import CONFIG_NAME, META_PREFIX
from dbt_bcp.project.nodes import Node, Severity
from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.suggestions import did_you_mean

DEFAULT_SAMPLE = 20
MASKED = "***"

# Complaints about a query or a login, made before any row is read, in each warehouse's words.
_BEFORE_ANY_ROW = re.compile(
    r"(Binder|Catalog|Parser) Error: |(\d+ \(\w+\): )?SQL compilation error"
    r"|(relation|column|schema|function|operator) .*does not exist|permission denied for "
    r"|\[(UNRESOLVED_\w+|TABLE_OR_VIEW_NOT_FOUND)[].]|(Unrecognized name|Not found|Access Denied): "
    r"|dbt (printed|ended) "
)
_KIND_OF_ERROR = re.compile(r"[][A-Za-z_ ]*")


class Handlers(Struct, frozen=True, kw_only=True):
    """What is done when one rule is violated."""

    names: tuple[str, ...]
    sample: int
    mask: tuple[str, ...]
    is_discreet: bool  # the rule reads values that must not be shown

    def masked(self, row: SampleRow) -> SampleRow:
        return {name: MASKED if self._hides(name) else value for name, value in row.items()}

    def discreet(self, message: str) -> str:
        """A warehouse's error may hold the value that it choked on, with or without quotes."""
        if not self.is_discreet or _BEFORE_ANY_ROW.match(message):
            return message
        kind = _KIND_OF_ERROR.findall(message)[0].strip()
        return f"{kind} {MASKED} (the rest is masked, since it may quote a row)".lstrip()

    def _hides(self, column: str) -> bool:
        name = column.casefold()
        masks = (mask.strip('"`').casefold() for mask in self.mask)
        return any(name == mask or fnmatchcase(name, mask) for mask in masks)


def handlers_for(
    project: Project, node: Node, severity: Severity, joined: Iterable[str] = ()
) -> Handlers:
    """`joined` are the other nodes that the rule reads."""
    places = _stated(project, [node])
    feeding = _with_ancestors(project, [node])
    read = _with_ancestors(project, [node, *map(project.nodes.__getitem__, joined)])
    stated = next((p.on_violation for p in places if p.on_violation is not None), ("default",))
    default = ("record", "abort" if severity == "error" else "warn")
    names = (name for each in stated for name in (default if each == "default" else (each,)))
    return Handlers(
        names=tuple(dict.fromkeys(names)),
        sample=_sample(project, node),
        mask=_masks(project, feeding),
        is_discreet=bool(_masks(project, read)) or not all(_sample(project, n) for n in read),
    )


def _sample(project: Project, node: Node) -> int:
    sizes = (place.sample for place in _stated(project, [node]))
    return next((size for size in sizes if size is not None), DEFAULT_SAMPLE)


def _masks(project: Project, nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(mask for place in _stated(project, nodes) for mask in place.mask))


def _with_ancestors(project: Project, nodes: list[Node]) -> list[Node]:
    parents = {parent for node in nodes for parent in node.depends_on if parent in project.nodes}
    above = sorted(parents | reach(parents, project.parents))
    return [*nodes, *map(project.nodes.__getitem__, above)]


def _stated(project: Project, nodes: Iterable[Node]) -> list[Handling]:
    return [place for node in nodes for place in _places(project, node) if place is not None]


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
    for key in (*node.meta, *(key for column in node.columns for key in column.meta)):
        word = key.removeprefix(META_PREFIX)
        if key != word and word not in META_KEYS and get_close_matches(word, META_KEYS, cutoff=0.7):
            hint = did_you_mean(key, [META_PREFIX + known for known in META_KEYS])
            raise BcpError(f"{origin}: unknown key {key!r}.{hint}")
    # An installed package writes `meta` too, and must not be able to run Python.
    for handler in filter(is_callable, handling.on_violation or ()):
        raise BcpError(f"{origin}: only {CONFIG_NAME} can name a callable. Move {handler!r} there.")
    columns = (column.name for column in node.columns if column.meta.get(f"{META_PREFIX}mask"))
    return replace(handling, mask=(*handling.mask, *columns))
