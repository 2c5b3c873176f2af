"""The subqueries that `ref()` and `source()` print in the place of a table's name.

They do so under `--empty` and `--sample`, and for a microbatch. Each adapter spells the subquery
in its own way, so it is known by the template's not having it:

    from {{ ref('a') }}      from (select * from db.dev.a where 1=0) _dbt_limit_subq_a
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dbt_bcp.project.jinja.cuts import Range, closing_bracket
from dbt_bcp.project.jinja.relation_names import (
    RELATION,
    align,
    overrides,
    printed_by_references,
    relation_names,
    template_code,
)
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro

SELECTED_ROWS = "the rows that ref() selects"

_OPENING = re.compile(rf"\((select (?:top \S+ )?\* from) ({RELATION})(?: where\b)? ?")
_WORD = re.compile(r"\w+")
_READS_NO_COLUMN = re.compile(r"\d+|select|from|and|false|limit|top|sample|rownum")


class _Subquery(NamedTuple):
    """`(select * from` a parent, and the `clauses` that follow, from `start` to `end`."""

    opening: re.Match[str]
    start: int
    end: int
    clauses: str

    @property
    def is_empty(self) -> bool:
        """Whether it lets no row through, as with `1=0`, `sample 0` or `top 0`."""
        words = _WORD.findall(f"{self.opening[1]} {self.clauses}".lower())
        return all(map(_READS_NO_COLUMN.fullmatch, words)) and not {"0", "false"}.isdisjoint(words)


def wrappers(resource: CodeResource, project: Project) -> Iterator[Range]:
    """The ranges of compiled SQL by which a `ref()` or a `source()` chooses among its rows."""
    for subquery in _subqueries(resource, project):
        if _is_printed(subquery, resource, project) or _is_like_dbts(subquery, resource, project):
            yield subquery.start, subquery.end
    if selecting_overrides(project):
        compiled, names = resource.compiled_code or "", relation_names(resource, project)
        for _, start, end in printed_by_references(align(resource, project)):
            if "(" in compiled[start:end] and compiled[start:end] not in names:
                yield start, end


def is_compiled_empty(resource: CodeResource, project: Project) -> bool:
    """Whether dbt made one of its inputs empty, as against the project's own `ref` macro."""
    own = " ".join(macro.code for macro in selecting_overrides(project))
    empty = (s for s in _subqueries(resource, project) if s.is_empty and s.opening[1] not in own)
    return any(_is_printed(subquery, resource, project) for subquery in empty)


def selecting_overrides(project: Project) -> list[Macro]:
    """The project's own `ref` and `source`, if they can print a query."""
    found = overrides(project, "ref", "source")
    return [macro for macro in found if re.search(r"(?i)\(\s*select\b", macro.code)]


def _subqueries(resource: CodeResource, project: Project) -> Iterator[_Subquery]:
    """Those that choose among a parent's rows, unless the template plainly has them."""
    compiled, raw = resource.compiled_code or "", resource.raw_code
    for opening in _OPENING.finditer(compiled):
        end = closing_bracket(compiled, opening.end()) or opening.end()
        found = _Subquery(opening, opening.end(), end, compiled[opening.end() : end].strip())
        is_plain = (f"({opening[1]}" in raw or not found.is_empty) and found.clauses in raw
        if not is_plain and opening[2] in relation_names(resource, project):
            yield found


def _is_printed(subquery: _Subquery, resource: CodeResource, project: Project) -> bool:
    source_map, opening = align(resource, project), subquery.opening
    if source_map.locate(*opening.span(1)).kind in ("verbatim", "injected"):
        return False
    printed = printed_by_references(source_map)
    is_in_tag = any(start <= opening.start() < end for _, start, end in printed)
    code = template_code(resource, project)
    return is_in_tag or (f"({opening[1]}" not in code and subquery.clauses not in code)


def _is_like_dbts(subquery: _Subquery, resource: CodeResource, project: Project) -> bool:
    """Where a macro has such a subquery of its own, only the clauses tell the two apart."""
    parents = (project.nodes[uid] for uid in resource.depends_on if uid in project.nodes)
    event_times = filter(None, (parent.config.get("event_time") for parent in parents))
    if not subquery.is_empty and not any(str(name) in subquery.clauses for name in event_times):
        return False
    is_verbatim = align(resource, project).locate(*subquery.opening.span(1)).kind == "verbatim"
    return not is_verbatim and subquery.clauses not in template_code(resource, project)
