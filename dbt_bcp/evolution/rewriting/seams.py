"""Whether a stretch of compiled SQL is in one piece in every compile.

    select id, {% if target.name == 'prod' %} email, {% endif %} fax

For dev, `fax` can go with the comma before it. For prod that would leave `select id email,`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dbt_bcp.evolution.rewriting.splices import Splice, spliced
from dbt_bcp.project.jinja.cuts import Range
from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text, walk
from dbt_bcp.project.jinja.source_map import SourceMap
from dbt_bcp.project.jinja.taint import has_sql


def has_seam(source_map: SourceMap, stretch: Range, cuts: Iterable[Splice] = ()) -> bool:
    """Whether Jinja in it may print other SQL in another compile, even after the `cuts`."""
    if not source_map.matched:
        return False  # nothing in it can be placed
    touched = _touched(source_map.parts, _in_template(source_map, *stretch))
    if all(isinstance(part, Text) for part in touched):
        return False
    gone = [_in_template(source_map, cut.start, cut.end) for cut in cuts]
    shown = {
        part
        for segment in source_map.segments
        if has_sql(source_map.output.text[segment.start : segment.end])
        for part in segment.parts
    }
    unsure = (part for part in touched if not isinstance(part, Text) and part not in shown)
    return any(_still_prints(leaf, gone) for leaf in walk(tuple(unsure)))


def _in_template(source_map: SourceMap, start: int, end: int) -> Range:
    """From the first place that a range of the compiled SQL may come from, to the last."""
    ends = (source_map.locate(at, at + 1) for at in (start, end - 1))
    places = [place for o in ends for place in ((o.place,) if o.place else o.candidates)]
    low = min((place.start for place in places), default=0)
    high = max((place.end for place in places), default=0)
    if end > len(source_map.compiled):
        high = len(source_map.raw)
    return source_map.source.from_whole(low), source_map.source.from_whole(high)


def _touched(parts: tuple[Part, ...], within: Range) -> Sequence[Part]:
    """The parts that a range reaches into, in the innermost body that holds all of it."""
    touched = [part for part in parts if _reaches((part,), within)]
    if len(touched) == 1 and isinstance(block := touched[0], Block):
        branches = [each for each in block.branches if _reaches((each.tag, *each.body), within)]
        if len(branches) == 1:
            return _touched(branches[0].body, within)
    return touched


def _reaches(parts: tuple[Part, ...], within: Range) -> bool:
    return any(_overlap(_extent(leaf), within) for leaf in walk(parts))


def _still_prints(leaf: Text | Tag, gone: Sequence[Range]) -> bool:
    cuts = [cut for cut in gone if _overlap(_extent(leaf), cut)]
    if isinstance(leaf, Tag):
        return leaf.prints and not cuts
    own = (Splice(max(start - leaf.start, 0), end - leaf.start, "") for start, end in cuts)
    return has_sql(spliced(leaf.text, own))


def _extent(leaf: Text | Tag) -> Range:
    return leaf.start, leaf.end if isinstance(leaf, Tag) else leaf.start + len(leaf.text)


def _overlap(one: Range, other: Range) -> bool:
    return one[0] < other[1] and other[0] < one[1]
