"""Sampled rows as exact text, since JavaScript rounds large numbers and HTML hides spaces."""

from __future__ import annotations

import json

from dbt_bcp.check_results import SampleRow

Cells = tuple[tuple[str, str | None], ...]  # each column in its order, and its text; None for NULL


def cells(row: SampleRow) -> Cells:
    r"""A text is in quotes, with escapes, if it could be taken for another value.

    >>> cells({"id": 1234567890123456789, "a": "placed", "b": "placed ", "c": None})
    (('id', '1234567890123456789'), ('a', 'placed'), ('b', "'placed '"), ('c', None))
    >>> print(*(text for _, text in cells({"a": "", "b": "NULL", "c": "a\u00a0b", "d": "a  b"})))
    '' 'NULL' 'a\xa0b' 'a  b'
    """
    return tuple((column, _text(value)) for column, value in row.items())


def _text(value: object) -> str | None:
    if not isinstance(value, str):
        return None if value is None else json.dumps(value, ensure_ascii=False)
    is_clear = value.isprintable() and value == " ".join(value.split())
    looks_otherwise = value.casefold() in ("", "null") or value.startswith(("'", '"'))
    return value if is_clear and not looks_otherwise else repr(value)
