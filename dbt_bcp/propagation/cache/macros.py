"""Which macros a result can depend on, so that an edit spares the models that never call it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from dbt_bcp.graph.storage.replaced_macros import may_store_rows
from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.resources import Macro
from dbt_bcp.propagation.cache.results import digest

# dbt finds these by their names alone.
_BY_CONVENTION = re.compile(
    r"\w*__\w*|ref|source|(env_)?var|config|is_incremental|get_where_subquery"
    r"|(test|should)_\w+|generate_\w+_name"
)
_WORD = re.compile(r"\w+")


class MacroKeys:
    """The project's own plain macros count for the code that names them, and the rest for all."""

    def __init__(self, project: Project) -> None:
        self._macros = macros = project.macros
        elsewhere = {macro.name for macro in macros.values() if macro.package != project.name}
        self._plain = {
            macro.name: macro.unique_id
            for macro in macros.values()
            if macro.name not in elsewhere
            and not _BY_CONVENTION.fullmatch(macro.name)
            and not may_store_rows(macro.name)
        }
        self._computes_a_name = re.compile(
            rf"\b(context|{re.escape(project.name)})\s*(\[|\.get\b|\|)|\brender\s*\("
        )
        self._called = cache(lambda uid: self._named(self._code(macros[uid]), macros[uid].macros))
        self._of_calls = cache(self._digest)
        self._project = project

    def of_project(self) -> bytes:
        plain = {*self._plain.values()}
        shared = (uid for uid in self._macros if uid not in plain)
        return self._digest(self._named(str(self._project.vars), shared))

    def of(self, resource: CodeResource) -> bytes:
        stated = [getattr(resource, field, "") for field in ("config", "arguments", "where")]
        return self._of_calls(
            self._named(tags_text(resource.raw_code) + str(stated), resource.macros)
        )

    def _code(self, macro: Macro) -> str:
        return "" if self._project.is_dbts_own(macro.package) else tags_text(macro.code)

    def _named(self, code: str, recorded: Iterable[str]) -> frozenset[str]:
        """dbt has `recorded` only the calls in the branches that it compiled."""
        names = self._plain if self._computes_a_name.search(code) else {*_WORD.findall(code)}
        known = (uid for uid in recorded if uid in self._macros)
        return frozenset((*known, *(self._plain[name] for name in self._plain.keys() & names)))

    def _digest(self, called: frozenset[str]) -> bytes:
        return digest([self._macros[uid] for uid in sorted(called | reach(called, self._called))])
