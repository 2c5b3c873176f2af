"""Finds the ranges of one template's output that come from `var()`, `target` or the run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING, TextWithCuts
from dbt_bcp.project.jinja.expressions import strings
from dbt_bcp.project.jinja.matching import Segment
from dbt_bcp.project.jinja.optional_sql import (
    are_values,
    filter_keyword,
    opens_a_clause,
    reshapes_a_query,
)
from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text, parse_template, walk
from dbt_bcp.project.jinja.relation_names import relation_names
from dbt_bcp.project.jinja.source_map import SourceMap
from dbt_bcp.project.jinja.taint import (
    CHOICE,
    INTROSPECTION,
    NONE,
    Influence,
    Influences,
    TaintAnalysis,
    filters,
    has_sql,
    holds_sql,
    is_of_own_table,
    labels,
    macros_for,
)
from dbt_bcp.project.jinja.variables import can_be_repeated, plain_variables
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project

LITERAL = re.compile(rf"""{SQL_COMMENT}|"[^"\n]*"|({SQL_STRING}|\b\d+(?:\.\d+)?\b)""")
# A macro's own stars. The one that stands in for a list of columns has a comment after it.
_OWN_STAR = re.compile(r"(?i)\bselect\s+\*\s+from\b|\(\s*\*\s*\)")
_PLACES = frozenset(("database", "schema", "target.database", "target.schema"))
_QUERY = re.compile(r"(?i)\bselect\b")

OF_INPUTS = "from"  # the keyword of a filter that `ref()` or `source()` itself adds
RELATION_NAME = "a relation's name"  # the label of a string that holds one


class Span(Struct, frozen=True):
    """A half-open range of `compiled_code`. An empty one marks SQL that only some runs get."""

    start: int
    end: int
    kind: Literal["environment", "variable"]
    label: str  # what it depends on: `run_started_at`, `target.name`, or a var's name
    jinja: str | None = None  # a tag that gives the same text in a test of the root project
    keyword: str = ""  # such as `where`, if the SQL that an empty one marks has a filter's form

    @property
    def marks_optional_sql(self) -> bool:
        return self.kind == "environment" and self.start == self.end


class Provenance(Struct, frozen=True):
    """What in a resource's compiled SQL could differ in another compile."""

    spans: tuple[Span, ...] = ()
    introspects: bool = False  # the SQL depends on the columns or tables that the warehouse had
    variables: tuple[str, ...] = ()  # vars that shaped the SQL in a way that cannot be kept

    def with_spans(self, spans: Iterable[Span]) -> Provenance:
        """Adds the spans of literals, except where a known span fills the literal's quotes."""
        new = (
            span
            for span in spans
            if not any(s.start <= span.start + 1 and span.end - 1 <= s.end for s in self.spans)
        )
        ordered = sorted([*self.spans, *new], key=lambda span: span.start)
        return Provenance(tuple(ordered), self.introspects, self.variables)


class SpanFinder:
    """Finds the spans of `compiled`, which the template `raw` gave for a resource."""

    def __init__(self, resource: CodeResource, project: Project, raw: str, compiled: str) -> None:
        self.resource, self.project, self.macros = resource, project, macros_for(resource, project)
        self.raw, self.compiled = raw, compiled
        self.relations = relation_names(resource, project)
        self.variables: set[str] = set()

    def run(self, names: dict[str, Influences]) -> Provenance:
        """`names` holds the influences on the names that the template is given."""
        parts = parse_template(TextWithCuts(self.raw).text)
        if parts is None:
            return Provenance((Span(0, len(self.compiled), "environment", "unreadable Jinja"),))
        self.taint = TaintAnalysis(parts, self.macros, self.resource.macros, names)
        self.plain = plain_variables(parts)
        output = self.taint.output
        introspects = INTROSPECTION in output
        if not labels(output, "environment") and not self.plain:
            return Provenance((), introspects, tuple(labels(output, "variable")))

        self.source_map = source_map = SourceMap(self.raw, self.compiled, self.relations)
        if source_map.parts is not parts:
            self.taint = TaintAnalysis(source_map.parts, self.macros, self.resource.macros, names)
            self.plain = plain_variables(source_map.parts)
        spans: list[Span] = []
        for segment in source_map.segments:
            spans += self._spans(segment)
        spans += self._omissions()
        return Provenance(tuple(spans), introspects, tuple(self.variables))

    def _spans(self, segment: Segment) -> Iterator[Span]:
        text = self.source_map.output.text[segment.start : segment.end]
        parts = [p for p in segment.parts if isinstance(p, Tag) or has_sql(p.text)]
        control = NONE.union(*(self.taint.control.get(part, NONE) for part in parts))
        value = NONE.union(*(self.taint.value.get(part, NONE) for part in parts))
        self.variables.update(labels(control, "variable"))
        if segment.certain and text in self.relations and not cause_of(control | value):
            return  # a var that holds a `ref()`
        plain = self.plain.get(parts[0]) if segment.certain and parts else None
        keep = plain and can_be_repeated(plain.name, self.resource.package, self.project)
        if plain and text and not cause_of(control if keep else control | value):
            self.variables.update(() if keep else (plain.name,))
            start, end = self.source_map.output.to_whole(segment.start, segment.end)
            yield Span(start, end, "variable", plain.name, plain.jinja if keep else None)
            return
        self.variables.update(labels(value, "variable"))
        label = cause_of(control) or cause_of(value)
        if label is None:
            return
        if not cause_of(control) and (
            is_as_built(text, value, self.relations) or _is_plain_star(text, value, parts)
        ):
            return
        start = segment.start + len(text) - len(text.lstrip())
        if _QUERY.search(text) and not cause_of(control) and CHOICE not in value:
            known = self._written_literals()
            for literal in LITERAL.finditer(text):
                if literal[1] and (literal[1] not in known or literal[1][0] != "'"):
                    low, high = literal.span()
                    yield self._environment(segment.start + low, segment.start + high, label)
        elif text.strip():
            yield self._environment(start, start + len(text.strip()), label)
        quoted = self.source_map.output.text[: segment.start].endswith("'")
        lacking = any(sql not in text for sql in labels(value, "filter"))
        if cause_of(value) and quoted and not text:  # an empty value is still part of its literal
            yield self._environment(start - 1, start, label)
        elif cause_of(value) and (lacking or not has_sql(text) or is_optional(text, value)):
            keyword = filter_keyword([text, *labels(value, "arm")])
            yield self._environment(segment.start, segment.start, label, keyword)

    def _omissions(self) -> Iterator[Span]:
        """The blocks whose SQL is more than a value, and differs between environments."""
        segments, text = self.source_map.segments, self.source_map.output.text
        printed = {
            segment.parts[0]
            for segment in segments
            if segment.certain and segment.parts and has_sql(text[segment.start : segment.end])
        }
        places = {block: segment.start for segment in segments for block in segment.entered}
        if not self.source_map.matched:
            places = {part: len(text) for part in self.taint.value if isinstance(part, Block)}
        for block, at in places.items():
            condition = self.taint.value.get(block, NONE)
            if not holds_sql((block,)):
                continue
            self.variables.update(labels(condition, "variable"))
            skipped = [b.body for b in block.branches if printed.isdisjoint(walk(b.body))]
            if not (label := cause_of(condition)):
                continue
            arms = self.macros.arms(block, self.resource.macros)
            is_lacking = len(skipped) == len(block.branches) or any(map(_may_filter, skipped))
            # A block that was printed counts too, so that every target gives the same results.
            is_choice = block.tag.keyword == "if" and is_by_target(condition)
            if is_lacking or (is_choice and not are_values(arms)) or _repeats_queries(block, arms):
                yield self._environment(at, at, label, filter_keyword(arms))

    def _written_literals(self) -> set[str]:
        """The strings in the SQL of the template and its macros, as against in their tags."""
        code = f"{self.raw} {self.macros.text(self.resource.macros)}"
        return set(re.findall(SQL_STRING, re.sub(r"(?s)\{[{%#].*?[}%#]\}", "\0", code)))

    def _environment(self, start: int, end: int, label: str, keyword: str = "") -> Span:
        place = self.source_map.output.to_whole(start, end)
        return Span(*place, "environment", label, keyword=keyword)


def is_optional(text: str, value: Influences) -> bool:
    """Whether a tag printed a whole clause, which another target may go without."""
    return is_by_target(value) and opens_a_clause(text)


def is_as_built(text: str, value: Influences, relations: Iterable[str]) -> bool:
    """Whether a macro that looks at the warehouse printed what any build would get.

    `star` and `union_relations` ask which command is running only in order to print a `*` when
    `dbt compile` finds no columns.
    """
    if INTROSPECTION not in value or labels(value, "filter"):
        return False
    sql = " ".join(re.sub(SQL_COMMENT, " ", text).split())
    others = set(labels(value, "environment")) - {"flags.WHICH"}
    if any(sql == f"select * from {name}" for name in relations):
        return others <= _PLACES  # where it looked for a table that turned out to be a parent
    return not others and "*" not in re.sub(SQL_COMMENT, " ", _OWN_STAR.sub(" ", text))


def _is_plain_star(text: str, value: Influences, parts: Iterable[Part]) -> bool:
    """Whether it is the `*` of a `star()` that found no columns, and would not rename them."""
    words = {token for part in parts if isinstance(part, Tag) for token in part.tokens}
    is_stand_in = INTROSPECTION in value and labels(value, "environment") == ["flags.WHICH"]
    is_star = re.sub(SQL_COMMENT, " ", text).strip() == "*"
    return is_stand_in and is_star and words.isdisjoint(("prefix", "suffix"))


def cause_of(influences: Iterable[Influence]) -> str | None:
    """What in the environment a value depends on, if anything: `target.name` before `schema`."""
    found = labels(influences, "environment")
    return min(found, key=lambda label: label in ("this", "database", "schema"), default=None)


def is_by_target(influences: Iterable[Influence]) -> bool:
    """Whether a value depends on more than the state of the model's own table."""
    return any(not is_of_own_table(label) for label in labels(influences, "environment"))


def _repeats_queries(block: Block, arms: Iterable[str]) -> bool:
    """Whether it is a loop that adds a branch or a join each time. One round shows no `union`."""
    if block.tag.keyword != "for":
        return False
    tags = (part for part in walk(block.branches[0].body) if isinstance(part, Tag))
    texts = (*arms, *(text for tag in tags for text in strings(tag.tokens) if opens_a_clause(text)))
    return any(map(reshapes_a_query, texts))


def _may_filter(parts: tuple[Part, ...]) -> bool:
    return any(filters(part.text) for part in walk(parts) if isinstance(part, Text))
