"""Follow a changed column into the strings that Jinja compares the names of columns with.

A stale name there raises no error: the comparison just comes out the other way. So it is edited
where its meaning is known, and each one that the edits leave is listed for a person.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect, Message, ResolvedEvent
from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.project.jinja.column_lookups import ColumnLookups, Compared
from dbt_bcp.project.jinja.cuts import Range


def renamed_exceptions(lookups: ColumnLookups, flow: EffectFlow) -> Iterator[Finding]:
    """`star(except=['cents'])` would let the column in under its new name."""
    change = flow.change
    for star in lookups.stars.values():
        for name, cause in flow.inbox.get(star.parent, Message()).certainly("renamed").items():
            places = [place for each, place in star.excepted if each == name.casefold()]
            is_plain = change.spelling.isidentifier() and name == change.column
            if places and is_plain and not star.leaves_out(change.spelling):
                yield Finding(
                    cause,
                    "changes",
                    "column_changes",
                    f"{name} {describe_change(cause, change)}, so star() no longer leaves it out",
                    column=name,
                    line=star.line,
                    needs_edit=True,
                    edits=tuple(Splice(*place, change.spelling) for place in places),
                )


def left_in_jinja(
    lookups: ColumnLookups, flow: EffectFlow, edits: Sequence[Splice]
) -> Iterator[Finding]:
    """The comparisons that may come out otherwise, once `raw_code` has these edits."""

    def is_left(place: Range | None) -> bool:
        return not (place and any(e.start < place[1] and place[0] < e.end for e in edits))

    for uid, sent in flow.inbox.items():
        stars = (star for star in lookups.stars.values() if star.parent == uid)
        excepted = [Compared(name, s.line, place) for s in stars for name, place in s.excepted]
        for name, cause in sent.having("renamed", "dropped", "added").items():
            # To leave out a column that is gone, or one that comes, is just what was meant.
            strings = [*lookups.compared, *(excepted if cause.kind == "renamed" else ())]
            left = [each for each in strings if is_left(each.place)]
            for each in _deciding(left, name, cause, flow.change):
                yield _finding(each, name, cause, flow.change)


def _deciding(
    strings: Sequence[Compared], name: str, cause: ColumnEffect, change: ResolvedEvent
) -> list[Compared]:
    if cause.kind == "dropped":
        return [each for each in strings if each.names(name)]
    if cause.kind == "added":
        return [each for each in strings if each.names(name) or each.picks(name)]
    new = change.new_label
    named = [each for each in strings if each.names(name) or each.names(new)]
    picking = [s for s in strings if s not in named and s.picks(name) != s.picks(new)]
    is_adapted = change.has_happened and any(each.names(new) for each in named)
    return picking if is_adapted else [*named, *picking]


def _finding(string: Compared, name: str, cause: ColumnEffect, change: ResolvedEvent) -> Finding:
    where = f"the macro {string.macro}" if string.macro else "its Jinja"
    what = f"{name} {describe_change(cause, change)}"
    advice = f"check whether '{string.text}' in {where} must change for `{change.event}`"
    is_gone = cause.kind != "added"
    return Finding(
        cause,
        "possible",
        "not_analysed",
        f"{where} may compare the names of columns with '{string.text}', and {what}",
        column=name,
        line=string.line,
        needs_edit=is_gone,
        instruction=advice if is_gone else None,
    )
