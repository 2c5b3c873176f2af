"""Replacements of ranges of a text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Splice(NamedTuple):
    """Replace the half-open range from `start` to `end` with `text`."""

    start: int
    end: int
    text: str
    stands_alone: bool = False  # it is right even if the others cannot be made
    repeats: bool = False  # its text has copies of the compiled SQL that it replaces


class Obstacle(NamedTuple):
    """What a person must do, at a place in the compiled SQL or, with -1, at none."""

    start: int
    instruction: str


def outermost(splices: Iterable[Splice]) -> list[Splice]:
    """In order, and without those that lie within another."""
    kept: list[Splice] = []
    for splice in sorted(dict.fromkeys(splices), key=lambda s: (s.start, s.end > s.start, -s.end)):
        if not kept or splice.start >= kept[-1].end:
            kept.append(splice)
        elif splice.end > kept[-1].end and not splice.text:
            kept[-1] = kept[-1]._replace(end=splice.end)
    return kept


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """
    >>> spliced("select a, b", [Splice(7, 8, "c"), Splice(8, 8, " as a")])
    'select c as a, b'
    """
    pieces, done = [], 0
    for splice in outermost(splices):
        pieces += [text[done : splice.start], splice.text]
        done = splice.end
    return "".join(pieces) + text[done:]


def tidied(text: str, splices: Iterable[Splice]) -> list[Splice]:
    """Each deletion also takes the spaces that it leaves, and its line if that is left blank."""
    merged: list[Splice] = []
    for splice in outermost(splices):
        last = merged[-1] if merged else None
        if last and not (last.text or splice.text or text[last.end : splice.start].strip(" \t")):
            merged[-1] = last._replace(end=splice.end)
        else:
            merged.append(splice)
    return [splice if splice.text else _with_spaces(text, splice) for splice in merged]


def _with_spaces(text: str, splice: Splice) -> Splice:
    start, end = splice.start, splice.end
    while start and text[start - 1] in " \t":
        start -= 1
    while text[end : end + 1] in (" ", "\t"):
        end += 1
    begins_line, rest = text[start - 1 : start] in ("", "\n"), text[end : end + 2]
    ending = next((e for e in ("\r\n", "\n") if rest.startswith(e)), None if rest else "")
    if begins_line and ending is not None:
        return Splice(start, end + len(ending), "")
    if begins_line or text[splice.start - 1] == "(":
        return Splice(splice.start, end, "")
    if ending is not None or rest[0] in ",)":
        return Splice(start, end, "")
    return Splice(start if splice.end < end else splice.start, splice.end, "")
