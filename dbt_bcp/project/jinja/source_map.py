"""Maps places in compiled SQL back to the Jinja source that they came from."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from dbt_bcp.project.jinja.cuts import Range, TextWithCuts, injections
from dbt_bcp.project.jinja.matching import Segment, match
from dbt_bcp.project.jinja.parser import Part, Tag, Text, parse_template, walk


class RawRange(Struct, frozen=True):
    """A half-open range of `raw_code`, which dbt stores without its file's leading blank lines."""

    start: int
    end: int
    line: int  # from 1


class RawOrigin(Struct, frozen=True):
    """Where a range of compiled SQL came from.

    verbatim: it is a copy of `place`. In a loop, several ranges are copies of one place.
    tag: the tag at `place` printed it, perhaps with more.
    injected: it belongs to an ephemeral model that dbt inlined.
    uncertain: it is pieced together, or has several readings; `candidates` may have a share in it.
    """

    kind: Literal["verbatim", "tag", "injected", "uncertain"]
    place: RawRange | None = None
    candidates: tuple[RawRange, ...] = ()


class SourceMap:
    """Which part of a template gave each range of its output.

    `relations` are the texts that `ref()` and `source()` can print.

    >>> SourceMap("select {{ x }} as id", "select 1 + 1 as id").locate(16, 18)
    RawOrigin(kind='verbatim', place=RawRange(start=18, end=20, line=1), candidates=())
    """

    def __init__(self, raw: str, compiled: str, relations: Sequence[str] = ()) -> None:
        self.raw, self.compiled = raw, compiled
        self.source = TextWithCuts(raw)
        parts = parse_template(self.source.text)
        self.parts: tuple[Part, ...] = parts or ()
        self._cuts: list[Range] = []
        self.output = TextWithCuts(compiled)
        segments = None if parts is None else self._match(relations)
        self.matched = segments is not None
        everything = Segment(0, len(self.output.text), tuple(walk(self.parts)), certain=False)
        # Offsets in these are those of `output.text` and `source.text`.
        self.segments = [everything] if segments is None else segments
        self._ends = [segment.end for segment in self.segments]

    def locate(self, start: int, end: int) -> RawOrigin:
        """The origin of `compiled[start:end]`."""
        if any(low <= start and end <= high for low, high in self._cuts):
            return RawOrigin("injected")
        is_uncut = not any(start < high and low < end for low, high in self._cuts)
        start, end = self.output.from_whole(start), self.output.from_whole(end)
        touched = []
        for segment in self.segments[bisect_right(self._ends, start) :]:
            if segment.start >= max(end, start + 1):
                break
            if segment.end > segment.start:
                touched.append(segment)
        if is_uncut and len(touched) == 1 and touched[0].certain:
            (part,) = touched[0].parts
            if isinstance(part, Tag):
                return RawOrigin("tag", self._place(part.start, part.end))
            shift = part.start - touched[0].start
            return RawOrigin("verbatim", self._place(start + shift, end + shift))
        parts = (part for segment in touched for part in segment.parts)
        return RawOrigin("uncertain", candidates=self._places(parts))

    def _match(self, relations: Sequence[str]) -> list[Segment] | None:
        variants = [self.parts]
        final = self.parts[-1] if self.parts else None
        if isinstance(final, Text) and final.text.endswith("\n"):  # Jinja drops a last newline
            kept = (Text(final.start, final.text[:-1]),) if len(final.text) > 1 else ()
            variants.insert(0, self.parts[:-1] + kept)
        cuttings = list(injections(self.compiled))
        # An overridden `ref()`, or a microbatch's, prints something else.
        for names in dict.fromkeys((tuple(relations), ())):

            def spellings(tag: Tag, names: Sequence[str] = names) -> Sequence[str]:
                return names if tag.callee in ("ref", "source") else ()

            for cuts in cuttings:
                output = TextWithCuts(self.compiled, cuts)
                for parts in variants:
                    if (segments := match(parts, output.text, spellings)) is not None:
                        self.parts, self.output, self._cuts = parts, output, cuts
                        return segments
        return None

    def _place(self, start: int, end: int) -> RawRange:
        return RawRange(
            *self.source.to_whole(start, end), self.source.text.count("\n", 0, start) + 1
        )

    def _places(self, parts: Iterable[Text | Tag]) -> tuple[RawRange, ...]:
        return tuple(
            self._place(p.start, p.end if isinstance(p, Tag) else p.start + len(p.text))
            for p in dict.fromkeys(parts)
        )
