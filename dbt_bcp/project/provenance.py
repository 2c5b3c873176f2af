"""Which parts of compiled SQL belong to one environment, or to a `var()`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct, structs

from dbt_bcp.project.excerpt import SQL_COMMENT, SQL_STRING, Excerpt, injected_bodies, injections
from dbt_bcp.project.influence import (
    CHOICE,
    INTROSPECTION,
    NONE,
    Flow,
    Influence,
    Influences,
    Macros,
    filters,
    has_sql,
    holds_sql,
    labels,
    mentions_context,
)
from dbt_bcp.project.jinja import Block, Part, Tag, Text, parse_template, walk
from dbt_bcp.project.matching import Stretch
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.template import Alignment, relation_names
from dbt_bcp.project.variables import argument_templates, is_visible_to_root, plain_variables

_LITERAL = re.compile(rf"""{SQL_COMMENT}|"[^"\n]*"|({SQL_STRING}|\b\d+(?:\.\d+)?\b)""")
_QUOTED_RELATION = re.compile(r"'\{\{-?\s*(?:ref|source)\b")
_QUERY = re.compile(r"(?i)\bselect\b")


class Span(Struct, frozen=True):
    """A half-open range of `compiled_code`. An empty one marks SQL that another run would add."""

    start: int
    end: int
    kind: Literal["environment", "variable"]
    label: str  # what it depends on: `run_started_at`, `target.name`, or a var's name
    jinja: str | None = None  # a tag that gives the same text in a test of the root project


class Provenance(Struct, frozen=True):
    spans: tuple[Span, ...] = ()
    introspects: bool = False  # the SQL depends on the columns or tables that the warehouse had
    variables: tuple[str, ...] = ()  # vars that shaped the SQL in a way that cannot be kept


_PLAIN = Provenance()


def provenance(resource: Node | DataTest, project: Project) -> Provenance:
    """The spans are in the order of their starts."""
    if not resource.compiled_code or getattr(resource, "language", "sql") != "sql":
        return _PLAIN
    if Macros not in project.memo:
        project.memo[Macros] = Macros(project.macros, project.adapter)
    key = (Provenance, resource.unique_id, resource.raw_code, resource.compiled_code)
    if key not in project.memo:
        found = [*_own(resource, project, project.memo[Macros]), *_inherited(resource, project)]
        project.memo[key] = _combine(found, resource.compiled_code) if found else _PLAIN
    result: Provenance = project.memo[key]
    return result


def _own(resource: Node | DataTest, project: Project, macros: Macros) -> Iterator[Provenance]:
    raw, compiled = resource.raw_code, resource.compiled_code or ""
    names = {}
    if isinstance(resource, DataTest) and resource.generic:
        raw = raw or "{{ test(**_dbt_generic_test_kwargs) }}"
        if templates := list(filter(mentions_context, argument_templates(resource.arguments))):
            flow = Flow(parse_template(" ".join(templates)) or (), macros, resource.macros)
            names["_dbt_generic_test_kwargs"] = flow.output | {CHOICE}
        if resource.where and mentions_context(resource.raw_where or ""):
            where = _Analysis(resource, project, macros, resource.raw_where or "", resource.where)
            for place in re.finditer(re.escape(resource.where), compiled):
                yield _shifted(where.run({}), place.start())
    elif "(select * from " in compiled:
        yield from _batch_windows(resource, project)
    if (
        names
        or mentions_context(raw)
        or any(map(macros.reads_context, resource.macros))
        or _QUOTED_RELATION.search(raw)
    ):
        yield _Analysis(resource, project, macros, raw, compiled).run(names)


def _batch_windows(resource: Node | DataTest, project: Project) -> Iterator[Provenance]:
    """For a microbatch, or with `--sample`, `ref()` prints a subquery over a window of time."""
    for name in relation_names(resource, project):
        bounds = r"\S+ >= '[^']+' and \S+ < '[^']+'"
        window = rf"\(select \* from {re.escape(name)} where ({bounds})\)"
        for match in re.finditer(window, resource.compiled_code or ""):
            if match[1] not in resource.raw_code and "(select * from " not in resource.raw_code:
                yield Provenance((Span(*match.span(1), "environment", "event_time"),))


def _inherited(resource: Node | DataTest, project: Project) -> Iterator[Provenance]:
    """What the inlined ephemeral models bring along."""
    compiled, bodies = resource.compiled_code or "", None
    for node in filter(None, map(project.nodes.get, resource.injected_ctes)):
        found = provenance(node, project)
        if found.spans:
            bodies = injected_bodies(compiled) if bodies is None else bodies
            if node.identifier not in bodies:
                continue
            start, end = bodies[node.identifier]
            body, code = Excerpt(compiled[start:end]), node.compiled_code or ""
            versions = (Excerpt(code, cuts) for cuts in injections(code))
            own = next((version for version in versions if version.text == body.text), None)
            spans = []
            for span in found.spans:
                if own is None:
                    spans.append(Span(0, end - start, "environment", span.label))
                    continue
                low, high = own.from_whole(span.start), own.from_whole(span.end)
                if high > low or span.start == span.end:
                    low, high = body.to_whole(low, high)
                    spans.append(structs.replace(span, start=low, end=high))
            found = _shifted(structs.replace(found, spans=tuple(spans)), start)
        yield found


def _shifted(found: Provenance, offset: int) -> Provenance:
    spans = (structs.replace(s, start=s.start + offset, end=s.end + offset) for s in found.spans)
    return structs.replace(found, spans=tuple(spans))


def _combine(found: list[Provenance], compiled: str) -> Provenance:
    """Environment spans with only spaces between them become one, so it holds whole conjuncts."""
    spans: list[Span] = []
    last = None
    distinct = dict.fromkeys(span for each in found for span in each.spans)
    for span in sorted(distinct, key=lambda span: (span.start, -span.end)):
        if span.kind == "environment" and span.end > span.start:
            if last is not None and not compiled[spans[last].end : span.start].strip():
                spans[last] = structs.replace(spans[last], end=max(span.end, spans[last].end))
                continue
            last = len(spans)
        spans.append(span)
    return Provenance(
        tuple(spans),
        any(each.introspects for each in found),
        tuple(sorted({name for each in found for name in each.variables})),
    )


class _Analysis:
    """Lays the influences on one template over its output."""

    def __init__(
        self, resource: Node | DataTest, project: Project, macros: Macros, raw: str, compiled: str
    ) -> None:
        self.resource, self.project, self.macros = resource, project, macros
        self.raw, self.compiled = raw, compiled
        self.relations = relation_names(resource, project)
        self.variables: set[str] = set()

    def run(self, names: dict[str, Influences]) -> Provenance:
        source = Excerpt(self.raw).text
        parts = parse_template(source)
        if parts is None:
            return Provenance((Span(0, len(self.compiled), "environment", "unreadable Jinja"),))
        output = Flow(parts, self.macros, self.resource.macros, names).output
        introspects = INTROSPECTION in output
        spans = list(self._named_relations()) if introspects or "'{{" in source else []
        if not labels(output, "environment") and not plain_variables(parts):
            return Provenance(tuple(spans), introspects, tuple(labels(output, "variable")))

        self.alignment = alignment = Alignment(self.raw, self.compiled, self.relations)
        self.flow = Flow(alignment.parts, self.macros, self.resource.macros, names)
        self.plain = plain_variables(alignment.parts)
        for stretch in alignment.stretches:
            spans += self._spans(stretch)
        spans += self._omissions()
        return Provenance(tuple(spans), introspects, tuple(self.variables))

    def _spans(self, stretch: Stretch) -> Iterator[Span]:
        text = self.alignment.output.text[stretch.start : stretch.end]
        parts = [p for p in stretch.parts if isinstance(p, Tag) or has_sql(p.text)]
        control = NONE.union(*(self.flow.control.get(part, NONE) for part in parts))
        value = NONE.union(*(self.flow.value.get(part, NONE) for part in parts))
        self.variables.update(labels(control, "variable"))
        if stretch.certain and text in self.relations and not _label(control | value):
            return  # a var that holds a `ref()`
        plain = self.plain.get(parts[0]) if stretch.certain and parts else None
        if plain and text and not _label(control):
            keep = is_visible_to_root(plain.name, self.resource.package, self.project)
            self.variables.update(() if keep else (plain.name,))
            start, end = self.alignment.output.to_whole(stretch.start, stretch.end)
            yield Span(start, end, "variable", plain.name, plain.jinja if keep else None)
            return
        self.variables.update(labels(value, "variable"))
        label = _label(control) or _label(value)
        if label is None:
            return
        start = stretch.start + len(text) - len(text.lstrip())
        if _QUERY.search(text) and not _label(control) and CHOICE not in value:
            known = self._written_literals()
            for literal in _LITERAL.finditer(text):
                if literal[1] and (literal[1] not in known or literal[1][0] != "'"):
                    low, high = literal.span()
                    yield self._environment(stretch.start + low, stretch.start + high, label)
        elif text.strip():
            yield self._environment(start, start + len(text.strip()), label)
        quoted = self.alignment.output.text[: stretch.start].endswith("'")
        lacking = any(sql not in text for sql in labels(value, "filter"))
        if _label(value) and (lacking or not has_sql(text)):
            if quoted and not text:  # an empty value is still part of its literal
                yield self._environment(start - 1, start, label)
            else:
                yield self._environment(stretch.end, stretch.end, label)

    def _omissions(self) -> Iterator[Span]:
        """The blocks where another environment would have other SQL than this one has."""
        stretches, text = self.alignment.stretches, self.alignment.output.text
        printed = {
            stretch.parts[0]
            for stretch in stretches
            if stretch.certain and stretch.parts and has_sql(text[stretch.start : stretch.end])
        }
        places = {block: stretch.start for stretch in stretches for block in stretch.entered}
        if not self.alignment.matched:
            places = {part: len(text) for part in self.flow.value if isinstance(part, Block)}
        for block, at in places.items():
            condition = self.flow.value.get(block, NONE)
            if not holds_sql((block,)):
                continue
            self.variables.update(labels(condition, "variable"))
            skipped = [b.body for b in block.branches if printed.isdisjoint(walk(b.body))]
            if (label := _label(condition)) and (
                len(skipped) == len(block.branches) or any(map(_may_filter, skipped))
            ):
                yield self._environment(at, at, label)

    def _named_relations(self) -> Iterator[Span]:
        """String literals that hold a relation's name, as `union_relations` writes them."""
        if any(f"'{name}" in self.compiled for name in self.relations):
            for literal in _LITERAL.finditer(self.compiled):
                if literal[1] and any(name in literal[1] for name in self.relations):
                    yield Span(*literal.span(), "environment", "a relation's name")

    def _written_literals(self) -> set[str]:
        """The strings in the SQL of the template and its macros, as against in their tags."""
        called = (m for known in self.resource.macros for m in self.macros.closure(known))
        code = " ".join([self.raw, *(macro.code for macro in called)])
        return set(re.findall(SQL_STRING, re.sub(r"(?s)\{[{%#].*?[}%#]\}", "\0", code)))

    def _environment(self, start: int, end: int, label: str) -> Span:
        return Span(*self.alignment.output.to_whole(start, end), "environment", label)


def _label(influences: Iterable[Influence]) -> str | None:
    """The most telling of the environment's influences: `schema` says less than `target.name`."""
    found = labels(influences, "environment")
    return min(found, key=lambda label: label in ("this", "database", "schema"), default=None)


def _may_filter(parts: tuple[Part, ...]) -> bool:
    return any(filters(part.text) for part in walk(parts) if isinstance(part, Text))
