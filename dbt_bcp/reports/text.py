"""Words and numbers for people, and text that is safe to show in a terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Control characters, line separators, the overrides that reorder a line, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(value: str) -> str:
    r"""One line, in which nothing can move the cursor.

    >>> print(visible("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], value)


def visible_lines(value: str) -> str:
    """As `visible`, but line ends and tabs are kept, as a patch needs."""
    parts = re.split(r"(\r?\n|\t)", value)
    return "".join(part if index % 2 else visible(part) for index, part in enumerate(parts))


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "test"), counted(1200, "row")
    ('1 test', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], limit: int | None = None) -> str:
    """
    >>> listed("abc"), listed("abcd", 2)
    ('a, b and c', 'a, b and 2 more')
    """
    if limit is not None and len(names) > limit:
        names = [*names[:limit], f"{len(names) - limit:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def location(file: str | None, line: int | None) -> str:
    """
    >>> location("a.sql", 3), location("a.sql", None), location(None, 3)
    ('a.sql:3', 'a.sql', '')
    """
    return f"{file}:{line}" if file and line else file or ""


def size(count: int) -> str:
    """
    >>> size(999), size(999_999), size(1_500_000_000)
    ('999 B', '1 MB', '1.5 GB')
    """
    amount, units = float(count), ["B", "KB", "MB", "GB", "TB", "PB"]
    while round(amount, 1) >= 1000 and len(units) > 1:
        amount, units = amount / 1000, units[1:]
    return f"{round(amount, 1):g} {units[0]}"
