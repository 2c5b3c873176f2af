"""The words that go into a generated test's name, whichever sqlglot is installed.

A term is named after sqlglot's class and holds sqlglot's flags, and a test's name ends in a hash of
its terms. `vocabulary.txt` freezes those words, so that an upgrade does not rename users' tests:

    a renamed function   is found by its name in SQL
    a renamed flag       is found by its position among the arguments
    a new flag           is left out

What cannot be followed, such as a renamed operator or a parser that sets an old flag in a new
place, is for `tests/rules/render/test_naming.py` to catch.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

from sqlglot import exp


@cache
def vocabulary() -> dict[str, tuple[str, list[str]]]:
    """The frozen word and argument keys of each expression, under each of its names."""
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {name: (names.split("/")[0], keys) for names, *keys in rows for name in names.split("/")}


def frozen_words(op: str) -> tuple[str, dict[str, str | None]]:
    """The word for a sqlglot class, and for each key that differs: its old name, or None if new.

    >>> frozen_words("Concat")[0]
    'Concat'
    """
    cls = getattr(exp, op, None)
    names = (op, *getattr(cls, "sql_names", tuple)())
    entry = next(filter(None, map(vocabulary().get, names)), None)
    if cls is None or entry is None:
        return op, {}
    word, keys = entry
    gone = {index: key for index, key in enumerate(keys) if key not in cls.arg_types}
    return word, {key: gone.get(i) for i, key in enumerate(cls.arg_types) if key not in keys}
