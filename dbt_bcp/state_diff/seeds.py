"""What a seed's CSV file shows: its columns, and the types that dbt infers for them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

_NULLS = ("", "null")
# dbt reads these as a number or a boolean, although they begin with a letter.
_NOT_TEXT = ("nan", "snan", "inf", "true", "false")
_FORMS = {"integer": r"-?\d{1,9}", "date": r"\d{4}-\d\d-\d\d", "boolean": r"(?i)true|false"}


def seed_header(node: Node, project: Project) -> list[str] | None:
    return next(iter(_rows(node, project, 1)), None)


def inferred_types(node: Node, project: Project) -> dict[str, str | None] | None:
    """By the names in its header, or None if the file cannot be read."""
    if not (rows := _rows(node, project)):
        return None
    header, *records = rows
    return {name: _inferred(_values(records, i)) for i, name in enumerate(header)}


def _values(records: Iterable[Sequence[str]], index: int) -> set[str]:
    values = (record[index].strip() for record in records if index < len(record))
    return {value for value in values if value.lower() not in _NULLS}


def _inferred(values: set[str]) -> str | None:
    """None where it is not plain what dbt makes of them.

    >>> [_inferred({"12", other}) for other in ("7", "a7", "1.5")]
    ['integer', 'text', None]
    """
    if any(
        v[0].isascii() and v[0].isalpha() and not v.lower().startswith(_NOT_TEXT) for v in values
    ):
        return "text"
    fitting = (kind for kind, form in _FORMS.items() if all(re.fullmatch(form, v) for v in values))
    return next(fitting, None) if values else None


def _rows(node: Node, project: Project, limit: int | None = None) -> list[list[str]]:
    if node.resource_type != "seed" or project.root is None or project.is_installed(node.package):
        return []
    try:
        with (project.root / node.path).open(encoding="utf-8-sig", newline="") as file:
            rows: Iterator[list[str]] = csv.reader(
                file, delimiter=node.config.get("delimiter") or ","
            )
            return [*islice(rows, limit)]
    except (OSError, TypeError, ValueError, csv.Error):
        return []
