"""Which handlers a table has, and which of its values are masked.

The nearest entry wins, as `project/config/lookup.py` describes, and then the project's own.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from msgspec import Struct

from dbt_bcp.check_results import SampleRow
from dbt_bcp.checks.stored_models import stored_models
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.config.handlers import Handling
from dbt_bcp.project.config.lookup import entries_for, folders_of, refuse_unknown_names
from dbt_bcp.project.config.meta import handling_in_meta
from dbt_bcp.project.nodes import Node, Severity
from dbt_bcp.project.project import Project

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
        return {name: MASKED if self.hides(name) else value for name, value in row.items()}

    def discreet(self, message: str) -> str:
        """A warehouse's error, masked if it may quote a value that must not be shown."""
        if not self.is_discreet or _BEFORE_ANY_ROW.match(message):
            return message
        kind = _KIND_OF_ERROR.findall(message)[0].strip()
        return f"{kind} {MASKED} (the rest is masked, since it may quote a row)".lstrip()

    def hides(self, column: str) -> bool:
        name = column.casefold()
        masks = (unquoted(mask).casefold() for mask in self.mask)
        return any(name == mask or fnmatchcase(name, mask) for mask in masks)


def handlers_for(
    project: Project,
    node: Node,
    severity: Severity,
    joined: Iterable[str] = (),
    runs: Iterable[str] = (),
) -> Handlers:
    """The handlers of a rule on `node`. `joined` are the other nodes that the rule reads.

    `runs` are those whose next batch it reads: an error could quote their stored rows too.
    A rule that reads a model's table never aborts, and one that reads a view only if asked to.
    """
    nodes = [node, *map(project.nodes.__getitem__, joined)]
    stored = stored_models(project, nodes)
    entries = _entries(project, node)
    feeding = _with_ancestors(project, [node])
    read = [*_with_ancestors(project, nodes), *map(project.nodes.__getitem__, runs)]
    stated = next((e.on_violation for e in entries if e.on_violation is not None), ("default",))
    default = ("record", "abort" if severity == "error" and not stored.views else "warn")
    names = (name for each in stated for name in (default if each == "default" else (each,)))
    names = ("warn" if name == "abort" and stored.tables else name for name in names)
    return Handlers(
        names=tuple(dict.fromkeys(names)),
        sample=_sample(project, node),
        mask=_masks(project, feeding),
        is_discreet=bool(_masks(project, read)) or not all(_sample(project, n) for n in read),
    )


def _sample(project: Project, node: Node) -> int:
    sizes = (entry.sample for entry in _entries(project, node))
    return next((size for size in sizes if size is not None), DEFAULT_SAMPLE)


def _masks(project: Project, nodes: Iterable[Node]) -> tuple[str, ...]:
    masks = (mask for node in nodes for entry in _entries(project, node) for mask in entry.mask)
    return tuple(dict.fromkeys(masks))


def _with_ancestors(project: Project, nodes: list[Node]) -> list[Node]:
    ancestors = project.ancestors(*(node.unique_id for node in nodes))
    return [*nodes, *map(project.nodes.__getitem__, sorted(ancestors))]


def _entries(project: Project, node: Node) -> list[Handling]:
    """What is stated for a node, nearest first."""
    config = project.config.handlers
    by_folder = {PurePosixPath(key): entry for key, entry in config.folders.items()}
    folders = [by_folder[folder] for folder in folders_of(node, project) if folder in by_folder]
    return [*entries_for(node, config, handling_in_meta(node)), *folders, config]


def check_names(project: Project) -> None:
    """An entry that names nothing would leave its table unmasked, so it is refused."""
    origin = f"{project.config_path}: handlers"
    refuse_unknown_names(project.config.handlers, project, project.nodes.values(), origin)
