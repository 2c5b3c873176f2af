"""The calls of one of dbt's functions that a template makes, itself or through its macros."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja import prefilters
from dbt_bcp.project.jinja.cuts import TextWithCuts
from dbt_bcp.project.jinja.expressions import Tokens, enclosed, split
from dbt_bcp.project.jinja.parser import Part, Tag, parse_template, walk
from dbt_bcp.project.jinja.spans import cause_of
from dbt_bcp.project.jinja.taint import (
    NONE,
    Influences,
    TaintAnalysis,
    is_of_own_table,
    macros_for,
)
from dbt_bcp.project.jinja.variables import argument_templates
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro, macro_closure


class Call(NamedTuple):
    """One call, which this compile may have skipped."""

    function: str
    arguments: list[Tokens]
    tag: Tag
    control: Influences  # of the conditions around it, in its callers too
    outer: Influences  # of the conditions around the call of the macro that has it
    taint: TaintAnalysis  # of that macro, or of the template

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.taint.parts


def target_cause(influences: Influences) -> str | None:
    """What a value depends on that another target or run may change when dbt parses it."""
    return cause_of([each for each in influences if not is_of_own_table(each.label)])


def calls_by_target(resource: CodeResource, project: Project, *functions: str) -> list[Call]:
    """The calls of these functions. None are listed if its code cannot tell targets apart."""
    codes = users_code(resource, project)
    if not any(_makes_a_call(code, functions) for code in codes):
        return []
    if not any(may_tell_targets_apart(code, resource, project) for code in codes):
        return []
    return calls(resource, project, *functions)


def calls(resource: CodeResource, project: Project, *functions: str) -> list[Call]:
    finder, macros = _Finder(resource, project, functions), macros_for(resource, project)
    parts = parse_template(TextWithCuts(own_code(resource)).text) or ()
    return [*finder.calls(TaintAnalysis(parts, macros, resource.macros), resource.macros, NONE)]


def own_code(resource: CodeResource) -> str:
    """Its template, and those in its arguments."""
    return " ".join([resource.raw_code, *argument_templates(getattr(resource, "arguments", {}))])


def users_code(resource: CodeResource, project: Project) -> tuple[str, ...]:
    """Its `own_code`, and that of each of its `users_macros`."""
    return own_code(resource), *(macro.code for macro in users_macros(resource.macros, project))


def users_macros(unique_ids: Tokens, project: Project) -> tuple[Macro, ...]:
    """These and all that they call, but for dbt's own."""
    if unique_ids not in (known := _closures(project)):
        found = macro_closure(project.macros, unique_ids)
        known[unique_ids] = tuple(m for m in found if not project.is_dbts_own(m.package))
    return known[unique_ids]


@cached_on_argument
def _closures(_: Project) -> dict[Tokens, tuple[Macro, ...]]:
    return {}


def may_tell_targets_apart(code: str, resource: CodeResource, project: Project) -> bool:
    return _may_read_the_target(code) or macros_for(resource, project).is_unsteady(code)


@lru_cache(maxsize=4096)
def _may_read_the_target(code: str) -> bool:
    words = (match[0] for match in prefilters.MAY_READ_ENVIRONMENT.finditer(code))
    return not all(map(is_of_own_table, words))


@lru_cache(maxsize=4096)
def _makes_a_call(code: str, functions: Tokens) -> bool:
    return re.search(rf"\b(?:{'|'.join(functions)})\s*\(", code) is not None


class _Finder:
    def __init__(self, resource: CodeResource, project: Project, functions: Tokens) -> None:
        self._project, self._functions = project, functions
        self._macros = macros_for(resource, project)
        self._seen: set[tuple[str, Influences, Influences]] = set()

    def calls(self, taint: TaintAnalysis, known: Tokens, outer: Influences) -> Iterator[Call]:
        for tag in (part for part in walk(taint.parts) if isinstance(part, Tag)):
            tokens, control = tag.tokens, outer | taint.control.get(tag, NONE)
            if "(" not in tokens:
                continue
            if "if" in tokens and tag.callee not in self._functions:
                control |= taint.of(tokens[tokens.index("if") + 1 :])
            for index, name in enumerate(tokens[:-1]):
                if name in self._functions and tokens[index + 1] == "(":
                    arguments = split(enclosed(tokens[index + 1 :]), ",")
                    yield Call(name, arguments, tag, control, outer, taint)
            for macro in self._macros.called(tokens, known):
                below = users_macros((macro.unique_id,), self._project)
                if any(_makes_a_call(each.code, self._functions) for each in below):
                    yield from self._in_macro(macro, control, taint.given(tag))

    def _in_macro(self, macro: Macro, control: Influences, given: Influences) -> Iterator[Call]:
        if (macro.unique_id, control, given) not in self._seen:
            self._seen.add((macro.unique_id, control, given))
            yield from self.calls(self._macros.analysis(macro, given), macro.macros, control)
