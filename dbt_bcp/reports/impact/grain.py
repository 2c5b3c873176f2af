"""The words for rows that can repeat or be lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dbt_bcp.reports.outline import Code
from dbt_bcp.reports.text import counted
from dbt_bcp.state_diff.changes import GrainChange, Inflated

Words = tuple[str, ...]  # prose, and `Code`

TITLES = {"fan_out": "Fan-out", "possible": "Possible fan-out", "row_loss": "Lost rows"}
_SHOWN = 5  # inflated measures


def some(items: Sequence[Words], limit: int | None) -> Words:
    """The first of a list, and a count of the rest."""
    words = [word for item in items[:limit] for word in (", ", *item)][1:]
    hidden = len(items) - len(items[:limit])
    return (*words, f" and {hidden:,} more") if hidden else tuple(words)


def grain_verdicts(changes: Sequence[GrainChange]) -> Iterator[Words]:
    """For the headline: `rows can repeat in orders, which inflates revenue.total`."""
    repeating = [change for change in changes if change.kind != "row_loss"]
    if repeating:
        can = "can" if any(change.kind == "fan_out" for change in repeating) else "may"
        inflated = [(_name(each),) for change in repeating for each in change.inflated]
        effect = (", which inflates ", *some([*dict.fromkeys(inflated)], 1)) if inflated else ()
        yield f"rows {can} repeat in ", *_models(repeating), *effect
    if losing := [change for change in changes if change.kind == "row_loss"]:
        yield "rows can be lost in ", *_models(losing)


def cause_words(change: GrainChange) -> Words:
    """What follows the model's name and place."""
    clause = (Code(change.sql), ": ") if change.sql else ()
    return *clause, f"{change.reason}."


def effect_words(change: GrainChange, limit: int | None = _SHOWN) -> Iterator[Words]:
    """What no longer holds, what is inflated, and the remedies."""
    if change.key:
        yield Code(", ".join(change.key)), " is no longer known to be unique in it."
    if change.inflated:
        measures = [_measure(each) for each in change.inflated]
        yield f"That inflates {counted(len(measures), 'measure')}: ", *some(measures, limit), "."
    if change.remedies:
        yield (" ".join(change.remedies),)


def _models(changes: Sequence[GrainChange]) -> Words:
    return some([(Code(name),) for name in dict.fromkeys(change.name for change in changes)], 2)


def _name(measure: Inflated) -> Code:
    return Code(f"{measure.name}.{measure.column}" if measure.column else measure.name)


def _measure(measure: Inflated) -> Words:
    return _name(measure), " (", Code(measure.sql), ")"
