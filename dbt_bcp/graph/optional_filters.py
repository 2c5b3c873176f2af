"""A query with a stand-in for each filter that only some runs or targets get.

The place matters: on the right of a left join a filter makes NULLs, and under NOT EXISTS it adds
rows. Optional SQL that is no filter, such as a branch of a union, may give any rows at all.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import Dialect, dialect_named
from dbt_bcp.graph.looked_up import looked_up
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from dbt_bcp.project.jinja.branches import Branches, BranchSql, branches
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.spans import OF_INPUTS, Span
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

_STAND_IN = "__optional_filter__"
_MOST_MARKS = 40  # each costs a parse of the whole query
_FILTERS = (exp.Where, exp.Having, exp.Qualify, exp.Limit, exp.Join)
_CONNECTIVES = (exp.And, exp.Or, exp.Paren)


def with_optional_filters(resource: Node | DataTest, project: Project) -> Branches | str:
    """Its `branches`, with the stand-ins."""
    return _completed(resource, project)[0]


def why_it_varies(resource: Node | DataTest, project: Project) -> str | None:
    """Why another run's or target's query may give rows that no stand-in accounts for."""
    if cause := _completed(resource, project)[1]:
        return f"its SQL depends on {cause} in more than a value or a filter of its rows"
    if looked_up(resource, project).decides_rows:
        return "its rows depend on the columns or tables that the warehouse holds at compile"
    return None


@cached_on_argument
def _known(project: Project) -> dict[str, tuple[Branches | str, str | None]]:
    return {}


def _completed(resource: Node | DataTest, project: Project) -> tuple[Branches | str, str | None]:
    known, uid = _known(project), resource.unique_id
    if uid not in known:
        found = _branches(resource, project)
        known[uid] = found, None
        if not isinstance(found, str):
            dialect = dialect_named(project.dialect)
            filled = {run: _filled(run, dialect) for run in {found.full, found.incremental}}
            (full, cause), (later, later_cause) = filled[found.full], filled[found.incremental]
            known[uid] = replace(found, full=full, incremental=later), cause or later_cause
    return known[uid]


def _branches(resource: Node | DataTest, project: Project) -> Branches | str:
    if isinstance(resource, Node):
        found = branches(resource, project)
        if resource.keeps_history or not isinstance(found, str):
            return found
    only = BranchSql(resource.compiled_code or "", provenance(resource, project))
    return Branches(only, only)


def _filled(run: BranchSql, dialect: Dialect) -> tuple[BranchSql, str | None]:
    """The SQL with its stand-ins, and what decides the first optional SQL that can have none."""
    spans = enumerate(run.provenance.spans)
    marks = [i for i, span in spans if span.marks_optional_sql and span.keyword != OF_INPUTS]
    if 1 < len(marks) <= _MOST_MARKS and (filled := _filled_at_once(run, marks, dialect)):
        return filled, None
    for index in marks:
        mark = run.provenance.spans[index]  # each stand-in moves the spans after it
        is_tried = mark.keyword and len(marks) <= _MOST_MARKS
        if (filled := _with_stand_in(run, mark, dialect) if is_tried else None) is None:
            return run, mark.label
        run = filled
    return run, None


def _filled_at_once(run: BranchSql, marks: list[int], dialect: Dialect) -> BranchSql | None:
    """With one parse, if each mark takes the first of its `_clauses`, as most do."""
    names = set()
    for index in marks:
        if not (mark := run.provenance.spans[index]).keyword:
            return None
        names.add(name := _next_name(run))
        run = _inserted(run, mark, next(_clauses(mark.keyword, name)))
    return run if _are_filters(names, run.sql, dialect) else None


def _with_stand_in(run: BranchSql, mark: Span, dialect: Dialect) -> BranchSql | None:
    """None if the place takes no filter. This compile's own filter there is as good as one."""
    sql, spans, at = run.sql, run.provenance.spans, mark.start
    name = _next_name(run)
    for clause in _clauses(mark.keyword, name):
        if _are_filters({name}, (filled := _inserted(run, mark, clause)).sql, dialect):
            return filled
    end = max(s.end for s in spans if s.kind == "environment" and not sql[at : s.start].strip())
    in_its_place = (sql[:at] + clause + sql[end:] for clause in _clauses(mark.keyword, name))
    return run if any(_are_filters({name}, text, dialect) for text in in_its_place) else None


def _next_name(run: BranchSql) -> str:
    return f"{_STAND_IN}{len(run.provenance.spans)}"


def _inserted(run: BranchSql, mark: Span, clause: str) -> BranchSql:
    sql, at, name = run.sql, mark.start, _next_name(run)
    start = at + clause.index(name)
    moved = (_moved(span, at, len(clause)) for span in run.provenance.spans)
    stand_in = Span(start, start + len(name), "environment", mark.label)
    return BranchSql(
        sql[:at] + clause + sql[at:], replace(run.provenance, spans=(*moved, stand_in))
    )


def _clauses(keyword: str, name: str) -> Iterator[str]:
    yield f"\n{keyword} {name}\n"
    if keyword == "and":
        yield from (f"\n{name} and\n", f"\nwhere {name}\n")


def _moved(span: Span, at: int, length: int) -> Span:
    start = span.start + length if span.start >= at else span.start
    end = span.end + length if span.end > at or span.start >= at else span.end
    return replace(span, start=start, end=end)


def _are_filters(names: set[str], sql: str, dialect: Dialect) -> bool:
    try:
        with quiet_sqlglot():
            trees = parse(sql, dialect)
    except SqlglotError:
        return False
    columns = (column for tree in trees for column in tree.find_all(exp.Column))
    return names == {c.name for c in columns if c.name in names and _is_a_filter(c)}


def _is_a_filter(column: exp.Column) -> bool:
    clause = column.parent
    while isinstance(clause, _CONNECTIVES):
        clause = clause.parent
    return isinstance(clause, _FILTERS)
