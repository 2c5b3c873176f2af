"""Which parts of compiled SQL belong to one environment, or to a `var()`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import structs

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja.cuts import CTE_PREFIX, TextWithCuts, injected_bodies, injections
from dbt_bcp.project.jinja.parser import Part, Tag, parse_template, walk
from dbt_bcp.project.jinja.prefilters import MAY_PRINT_VAR
from dbt_bcp.project.jinja.spans import OF_INPUTS, Provenance, Span, SpanFinder
from dbt_bcp.project.jinja.taint import (
    CHOICE,
    INTROSPECTION,
    NONE,
    TaintAnalysis,
    labels,
    macros_for,
    macros_of,
    skim,
)
from dbt_bcp.project.jinja.variables import argument_templates, expected_text, plain_variables
from dbt_bcp.project.jinja.wrapped_inputs import SELECTED_ROWS, selecting_overrides, wrappers
from dbt_bcp.project.nodes import CodeResource, DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import macro_closure

__all__ = ["Provenance", "Span", "provenance"]

_PLAIN = Provenance()


def provenance(resource: CodeResource, project: Project) -> Provenance:
    """What could differ in another compile of a resource. The spans are ordered by start."""
    if not resource.compiled_code or getattr(resource, "language", "sql") != "sql":
        return _PLAIN
    known = _provenances(project)
    key = (resource.unique_id, resource.raw_code, resource.compiled_code)
    if key not in known:
        found = [*_own(resource, project), *_inherited(resource, project)]
        known[key] = combined(found, resource.compiled_code, resource, project) if found else _PLAIN
    return known[key]


@cached_on_argument
def _provenances(project: Project) -> dict[tuple[str, str, str], Provenance]:
    return {}


def _is_unset_package_var(variable: str, resource: CodeResource, project: Project) -> bool:
    """Whether only another package's macros read a var, and the project does not set it."""
    called = macro_closure(project.macros, resource.macros)
    readers = {macro.package for macro in called if variable in macro.code}
    return (
        project.root is not None  # or its vars are not known
        and bool(readers)
        and readers.isdisjoint((project.name, resource.package))
        and variable not in f"{resource.raw_code} {getattr(resource, 'arguments', '')}"
        and variable not in str(project.vars)
    )


def _own(resource: CodeResource, project: Project) -> Iterator[Provenance]:
    """What a resource's own template, `where` and arguments contribute."""
    macros = macros_for(resource, project)
    raw, compiled = resource.raw_code, resource.compiled_code or ""
    names = {}
    if isinstance(resource, DataTest) and resource.generic:
        raw = raw or "{{ test(**_dbt_generic_test_kwargs) }}"
        if resource.where and resource.raw_where:
            where = SpanFinder(resource, project, resource.raw_where, resource.where).run({})
            for place in re.finditer(re.escape(f" where {resource.where})"), compiled):
                yield _shifted(where, place.start() + len(" where "))
        passed = NONE
        for template in filter(skim, argument_templates(resource.arguments)):
            parts = parse_template(TextWithCuts(template).text) or ()
            if spans := _argument_spans(parts, resource, project):
                yield Provenance(spans)
            else:
                passed |= TaintAnalysis(parts, macros, resource.macros).output | {CHOICE}
        names = {"_dbt_generic_test_kwargs": passed} if passed else {}
    else:
        yield from _wrapped_inputs(resource, project)

    skimmed = macros.skim(raw, resource.macros)
    if names or labels(skimmed, "environment") or MAY_PRINT_VAR.search(raw):
        yield SpanFinder(resource, project, raw, compiled).run(names)
    elif skimmed:
        yield Provenance((), INTROSPECTION in skimmed, tuple(labels(skimmed, "variable")))


def _argument_spans(parts: tuple[Part, ...], test: DataTest, project: Project) -> tuple[Span, ...]:
    """A test's macro pastes an argument anywhere, so a var in it is found by its value alone."""
    plain, spans = plain_variables(parts), []
    for tag in (part for part in walk(parts) if isinstance(part, Tag)):
        value = expected_text(plain[tag], project) if tag in plain else None
        if value is None or project.is_installed(test.package):
            return ()
        word = re.compile(rf"(?<![\w.]){re.escape(value)}(?![\w.])")
        places = list(word.finditer(test.compiled_code or ""))
        if len(places) != 1 or word.search(f"{macros_of(project).text(test.macros)} {test.where}"):
            return ()
        spans.append(Span(*places[0].span(), "variable", plain[tag].name, plain[tag].jinja))
    return tuple(spans)


def _wrapped_inputs(resource: CodeResource, project: Project) -> Iterator[Provenance]:
    """The rows that `ref()` and `source()` let through in this run, or leave out in another."""
    for start, end in wrappers(resource, project):
        yield Provenance((Span(start, end, "environment", SELECTED_ROWS),))
    yield from unseen_input_filters(project)


def unseen_input_filters(project: Project) -> Iterator[Provenance]:
    """The filters that the project's own `ref()` or `source()` adds in some environments."""
    for macro in selecting_overrides(project):
        if labels(macros_of(project).result(macro), "filter"):
            label = f"the project's own {macro.name}()"
            yield Provenance((Span(0, 0, "environment", label, keyword=OF_INPUTS),))


def _inherited(resource: CodeResource, project: Project) -> Iterator[Provenance]:
    """What the ephemeral models that dbt inlined contribute."""
    compiled, bodies = resource.compiled_code or "", None
    for node in _inlined(resource, project):
        found = provenance(node, project)
        if found.spans:
            bodies = injected_bodies(compiled) if bodies is None else bodies
            if node.identifier not in bodies:
                continue
            start, end = bodies[node.identifier]
            body, code = TextWithCuts(compiled[start:end]), node.compiled_code or ""
            versions = (TextWithCuts(code, cuts) for cuts in injections(code))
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


def _inlined(resource: CodeResource, project: Project) -> list[Node]:
    compiled = resource.compiled_code or ""
    if resource.injected_ctes or CTE_PREFIX not in compiled:
        return [project.nodes[i] for i in resource.injected_ctes if i in project.nodes]
    # dbt 2.0 does not list them.
    others = sorted(project.ancestors(resource.unique_id) - {resource.unique_id})
    ephemeral = (n for n in map(project.nodes.__getitem__, others) if n.materialized == "ephemeral")
    return [node for node in ephemeral if f"{CTE_PREFIX}{node.identifier} as (" in compiled]


def _shifted(found: Provenance, offset: int) -> Provenance:
    spans = (structs.replace(s, start=s.start + offset, end=s.end + offset) for s in found.spans)
    return structs.replace(found, spans=tuple(spans))


def combined(
    found: list[Provenance],
    sql: str,
    resource: CodeResource,
    project: Project,
    *,
    keeps_this: bool = False,
) -> Provenance:
    """Environment spans with only spaces between them become one, so it holds whole conjuncts.

    With `keeps_this`, a span labelled `this` stays apart.
    """
    spans: list[Span] = []
    last = None
    distinct = dict.fromkeys(span for each in found for span in each.spans)
    for span in sorted(distinct, key=lambda span: (span.start, -span.end)):
        is_apart = keeps_this and span.label == "this"
        if span.kind == "environment" and span.end > span.start and not is_apart:
            if last is not None and not sql[spans[last].end : span.start].strip():
                spans[last] = structs.replace(spans[last], end=max(span.end, spans[last].end))
                continue
            last = len(spans)
        spans.append(span)
    variables = {name for each in found for name in each.variables}
    return Provenance(
        tuple(spans),
        any(each.introspects for each in found),
        tuple(sorted(v for v in variables if not _is_unset_package_var(v, resource, project))),
    )
