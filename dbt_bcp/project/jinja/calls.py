"""The calls of one of dbt's functions that a template makes, itself or through its macros."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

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
    macro_body,
    macros_for,
    parameters,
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
    parts: tuple[Part, ...]  # the template or the macro that has it
    outer: Influences  # of the conditions around the call of that macro
    taint: TaintAnalysis  # of those parts


def target_cause(influences: Influences) -> str | None:
    """What a value depends on that another target or run may change when dbt parses it."""
    return cause_of([each for each in influences if not is_of_own_table(each.label)])


def calls_by_target(resource: CodeResource, project: Project, *functions: str) -> list[Call]:
    """The calls of these functions. None are listed if its code cannot tell targets apart."""
    finder = _Finder(resource, project, functions)
    own = " ".join([resource.raw_code, *argument_templates(getattr(resource, "arguments", {}))])
    code = " ".join([own, *(m.code for m in finder.closure(resource.macros))])
    if not finder.call.search(code) or not may_tell_targets_apart(code, resource, project):
        return []
    parts = parse_template(TextWithCuts(own).text) or ()
    return [*finder.calls(parts, resource.macros, NONE, {})]


def may_tell_targets_apart(code: str, resource: CodeResource, project: Project) -> bool:
    words = (match[0] for match in prefilters.MAY_READ_ENVIRONMENT.finditer(code))
    return not all(map(is_of_own_table, words)) or macros_for(resource, project).is_unsteady(code)


class _Finder:
    def __init__(self, resource: CodeResource, project: Project, functions: Tokens) -> None:
        self._project, self._functions = project, functions
        self._macros = macros_for(resource, project)
        self._seen: set[tuple[str, Influences, Influences]] = set()
        self.call = re.compile(rf"\b(?:{'|'.join(functions)})\s*\(")

    def closure(self, unique_ids: Tokens) -> list[Macro]:
        found = macro_closure(self._project.macros, unique_ids)
        return [macro for macro in found if not self._project.is_dbts_own(macro.package)]

    def calls(
        self,
        parts: tuple[Part, ...],
        known: Tokens,
        outer: Influences,
        names: Mapping[str, Influences],
    ) -> Iterator[Call]:
        taint = TaintAnalysis(parts, self._macros, known, names)
        for tag in (part for part in walk(parts) if isinstance(part, Tag)):
            tokens, control = tag.tokens, outer | taint.control.get(tag, NONE)
            if "if" in tokens and tag.callee not in self._functions:
                control |= taint.of(tokens[tokens.index("if") + 1 :])
            for index, name in enumerate(tokens[:-1]):
                if name in self._functions and tokens[index + 1] == "(":
                    arguments = split(enclosed(tokens[index + 1 :]), ",")
                    yield Call(name, arguments, tag, control, parts, outer, taint)
            for macro in self._macros.called(tokens, known):
                if any(self.call.search(each.code) for each in self.closure((macro.unique_id,))):
                    yield from self._in_macro(macro, control, taint.given(tag))

    def _in_macro(self, macro: Macro, control: Influences, given: Influences) -> Iterator[Call]:
        if (macro.unique_id, control, given) not in self._seen:
            self._seen.add((macro.unique_id, control, given))
            body = macro_body(macro) or ()
            names = dict.fromkeys(parameters(body), given)
            yield from self.calls(body, macro.macros, control, names)
