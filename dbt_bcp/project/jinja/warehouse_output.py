"""The ranges of compiled SQL that Jinja printed from the warehouse's columns or tables.

A compile sees the tables of the last build, and the next build sees those that it has just made. So
such SQL may be out of date as soon as a parent is edited.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dbt_bcp.project.jinja.matching import Segment
from dbt_bcp.project.jinja.parser import Block, Tag
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.relation_names import align
from dbt_bcp.project.jinja.source_map import SourceMap
from dbt_bcp.project.jinja.spans import Span, cause_of
from dbt_bcp.project.jinja.taint import (
    INTROSPECTION,
    NONE,
    Macros,
    TaintAnalysis,
    has_sql,
    holds_sql,
    macros_for,
)
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project

Printer = Literal[
    "list",  # a known macro that prints a select item for each column of a table
    "filler",  # a known macro with its own list of items, each a copy of a column or a NULL
    "query",  # a known macro that prints all the rows of some tables, matched by name
    "other",
]

# dbt_utils' and Fivetran's, of which some of Fivetran's packages have their own copy.
_LISTS: dict[str, Printer] = {"star": "list", "fill_staging_columns": "filler"}
_QUERIES = re.compile(r"union_relations|\w*union_data|\w*union_\w*connections")
_BODY = re.compile(r"(?s)\s*\{%-?\s*macro\b.*?%\}(.*)\{%-?\s*endmacro\s*-?%\}\s*")
_READS_TYPES = re.compile(r"\b(?:data_type|dtype|is_(?:string|numeric|number|float|integer))\b")


class Output(NamedTuple):
    """A half-open range of `compiled_code`. An empty one marks SQL that may yet be printed."""

    start: int
    end: int
    printer: Printer
    reads_types: bool = False


def warehouse_output(resource: CodeResource, project: Project) -> list[Output]:
    """What counts as part of the environment, such as a query's result, is left out."""
    origin = provenance(resource, project)
    if not origin.introspects:
        return []
    macros = macros_for(resource, project)
    found = _Finder(align(resource, project), resource.macros, macros, project)
    return [output for output in found if not any(_covers(span, output) for span in origin.spans)]


def _covers(span: Span, output: Output) -> bool:
    """An incremental branch is rendered and then trusted, unlike the rest of the environment."""
    if span.kind != "environment" or span.label.endswith("is_incremental"):
        return False
    is_just_after = span.start < span.end == output.start
    return span.start <= output.start and output.end <= span.end and not is_just_after


class _Finder:
    """Iterate over it for the outputs of one template, which calls the `known` macros."""

    def __init__(
        self, source_map: SourceMap, known: tuple[str, ...], macros: Macros, project: Project
    ) -> None:
        self._map, self._known, self._macros, self._project = source_map, known, macros, project
        self._taint = TaintAnalysis(source_map.parts, macros, known)

    def __iter__(self) -> Iterator[Output]:
        for segment in self._map.segments:
            yield from self._printed(segment)
            if any(map(self._is_optional, segment.entered)):
                yield Output(*self._map.output.to_whole(segment.start, segment.start), "other")

    def _is_optional(self, block: Block) -> bool:
        condition = self._taint.value.get(block, NONE)
        return INTROSPECTION in condition and not cause_of(condition) and holds_sql((block,))

    def _printed(self, segment: Segment) -> Iterator[Output]:
        parts = [p for p in segment.parts if (p.prints if isinstance(p, Tag) else has_sql(p.text))]
        tags = [p for p in parts if isinstance(p, Tag) and self._looks_up(p.tokens)]
        is_chosen = any(INTROSPECTION in self._taint.control.get(part, NONE) for part in parts)
        if not (tags or is_chosen):
            return
        text = self._map.output.text[segment.start : segment.end]
        start = segment.start + len(text) - len(text.lstrip())
        start, end = self._map.output.to_whole(start, start + len(text.strip()))
        printers = {*map(self._printer, tags)}
        printer = printers.pop() if len(printers) == 1 and not is_chosen else "other"
        is_one_call = segment.certain and not is_chosen and printer == "other"
        if is_one_call and (inner := self._inside(tags[0], text)):
            for output in inner:
                low, high = segment.start + output.start, segment.start + output.end
                start, end = self._map.output.to_whole(low, high)
                yield output._replace(start=start, end=end)
            return
        code = " ".join([self._map.raw, *map(self._code_behind, tags)])
        reads_types = printer not in _LISTS.values() and bool(_READS_TYPES.search(code))
        yield Output(start, end, printer, reads_types)

    def _inside(self, tag: Tag, text: str) -> list[Output]:
        """The outputs within a macro that is a plain template, as if the model spelled it out."""
        called = [*self._macros.called(tag.tokens, self._known)]
        body = _BODY.fullmatch(called[0].code) if tag.callee and len(called) == 1 else None
        if body is None or self._looks_up(tag.tokens[tag.tokens.index("(") + 1 :]):
            return []
        macro = called[0]
        is_recursive = any(macro in self._macros.closure(callee) for callee in macro.macros)
        if is_recursive or re.search(r"\breturn\s*\(", macro.code):
            return []
        inner = SourceMap(body[1], text)
        return [*_Finder(inner, macro.macros, self._macros, self._project)] if inner.matched else []

    def _looks_up(self, tokens: tuple[str, ...]) -> bool:
        return INTROSPECTION in self._taint.of(tokens)

    def _printer(self, tag: Tag) -> Printer:
        head = tag.tokens[: tag.tokens.index("(") + 1] if "(" in tag.tokens else ()
        called = self._macros.called(head, self._known)
        behind = [macro for each in called for macro in self._macros.closure(each.unique_id)]
        if not behind or any(macro.package == self._project.name for macro in behind):
            return "other"
        if head[-2] in _LISTS:
            return _LISTS[head[-2]]
        has_fixed_tables = not self._looks_up(tag.tokens[len(head) :])
        return "query" if _QUERIES.fullmatch(head[-2]) and has_fixed_tables else "other"

    def _code_behind(self, tag: Tag) -> str:
        called = self._macros.called(tag.tokens, self._known)
        behind = (macro for each in called for macro in self._macros.closure(each.unique_id))
        return " ".join(m.code for m in behind if not self._project.is_dbts_own(m.package))
