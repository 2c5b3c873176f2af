"""Suggestions for a name that was misspelt."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, candidates: Iterable[str], limit: int = 3) -> list[str]:
    """The candidates most like `name`, best first, ignoring case.

    >>> nearest("ordres", ["customers", "shop.orders"])
    ['shop.orders']
    """
    spellings: dict[str, list[str]] = {}
    for candidate in sorted(set(candidates), key=lambda candidate: (len(candidate), candidate)):
        folded = candidate.casefold()
        for spelling in {folded, folded.rpartition(".")[2]}:
            spellings.setdefault(spelling, []).append(candidate)
    close = get_close_matches(name.casefold(), spellings, n=limit)
    return list(dict.fromkeys(found for match in close for found in spellings[match]))[:limit]


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space; empty if nothing is close."""
    close = nearest(name, candidates)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
