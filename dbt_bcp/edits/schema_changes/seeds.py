"""Columns renamed in, or removed from, CSV: seeds and the fixtures of unit tests."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial

from dbt_bcp.edits.schema_changes.revision import Revision


def edited_csv(text: str, new_name: Callable[[str], str | None], delimiter: str = ",") -> str:
    """`new_name` answers None for a column to remove. All other bytes stay.

    >>> edited_csv('a,b\\r\\n"1,5",2\\r\\n', {"a": "c", "b": None}.get)
    'c\\r\\n"1,5"\\r\\n'
    """
    cell = rf'"(?:[^"]|"")*"[^{re.escape(delimiter)}\r\n]*|[^{re.escape(delimiter)}\r\n]*'
    pattern = re.compile(rf"({cell})({re.escape(delimiter)}|\r\n|\n|\r|\Z)")
    bom = "\ufeff" if text.startswith("\ufeff") else ""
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
            cells = [c for index, c in enumerate(cells) if names[index : index + 1] != [None]]
            cells = ['""'] if cells in ([], [""]) else cells  # a blank line would be no row
        lines.append(delimiter.join(cells) + match[2])
        cells = []
    return "".join(lines)


def edit_seeds(revision: Revision, unique_ids: Iterable[str]) -> set[tuple[str, str]]:
    """Returns the columns that the files turned out to have: a unique_id and a casefolded name."""
    workspace, found = revision.workspace, set()
    for uid in unique_ids:
        node, columns = revision.project.nodes[uid], revision.columns(uid)
        is_own = node.resource_type == "seed" and not revision.project.is_installed(node.package)
        if not is_own or not (columns.renamed or columns.dropped):
            continue
        name, delimiter = workspace.name(node.path), node.config.get("delimiter") or ","
        text = (workspace.content(name) or b"").decode(errors="surrogateescape")
        header = text.lstrip("\ufeff\r\n").partition("\n")[0].casefold().split(delimiter)
        found |= {(uid, cell.strip().strip('"')) for cell in header}
        edit = partial(edited_csv, new_name=columns.new_label, delimiter=delimiter)
        if not (text and workspace.rewrite(name, edit)):
            revision.add_manual(uid, name, "change its columns")
    return found
