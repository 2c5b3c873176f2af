"""Columns renamed in, or removed from, CSV: seeds and the fixtures of unit tests."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.evolution.impact import ManualEdit
from dbt_bcp.evolution.ledger import Plan
from dbt_bcp.project.project import Project


def edited_csv(text: str, new_name: Callable[[str], str | None], delimiter: str = ",") -> str:
    """`new_name` answers None for a column to remove. All other bytes stay.

    >>> edited_csv('a,b\\r\\n"1,5",2\\r\\n', {"a": "c", "b": None}.get)
    'c\\r\\n"1,5"\\r\\n'
    """
    cell = rf'"(?:[^"]|"")*"[^{re.escape(delimiter)}\r\n]*|[^{re.escape(delimiter)}\r\n]*'
    pattern = re.compile(rf"({cell})({re.escape(delimiter)}|\r\n|\n|\r|\Z)")
    bom = "\ufeff" * text.startswith("\ufeff")
    lines, cells, names = [bom], list[str](), list[str | None]()
    for match in pattern.finditer(text, len(bom)):
        cells.append(match[1])
        if match[2] == delimiter:
            continue
        if not names and any(cell.strip() for cell in cells):
            olds = [cell.strip().strip('"') for cell in cells]
            names = [new_name(old) for old in olds]
            cells = [
                c.replace(old, new or old) for c, old, new in zip(cells, olds, names, strict=True)
            ]
        if len(cells) > 1:
            cells = [c for index, c in enumerate(cells) if names[index : index + 1] != [None]] or [
                ""
            ]
            cells = ['""'] if cells == [""] else cells
        lines.append(delimiter.join(cells) + match[2])
        cells = []
    return "".join(lines)


def edit_seeds(project: Project, plan: Plan, workspace: Workspace) -> Iterator[ManualEdit]:
    by_seed: dict[str, dict[str, str | None]] = {}
    for change in () if plan.happened else plan.changes:
        node = change.node
        if node.resource_type == "seed" and change.event.kind in ("drop", "rename"):
            new = change.spelling if change.spelling.isidentifier() else change.new_name
            if not project.is_installed(node.package):
                by_seed.setdefault(node.unique_id, {})[(change.column or "").casefold()] = new
    for uid, names in by_seed.items():
        node = project.nodes[uid]
        name = workspace.name(node.path)
        text = (workspace.content(name) or b"").decode(errors="surrogateescape")
        edited = edited_csv(text, renaming(names), node.config.get("delimiter") or ",")
        if edited == text:
            yield ManualEdit(unique_id=uid, file=name, line=1, instruction="change its columns")
        else:
            workspace.overwrite(name, edited.encode(errors="surrogateescape"))


def renaming(names: Mapping[str, str | None]) -> Callable[[str], str | None]:
    """dbt matches a CSV's header without regard to case."""
    return lambda old: names.get(old.casefold(), old)
