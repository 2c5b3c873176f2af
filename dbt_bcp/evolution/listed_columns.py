"""What a column that comes or goes does to a macro's list of columns, and to what reads that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dbt_bcp.evolution.findings import Finding, describe_change, effect_if_certain
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.listings import Listing, Reach
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect
from dbt_bcp.evolution.readers import readers_in
from dbt_bcp.evolution.results import ImpactCode
from dbt_bcp.graph.axioms import Distinct, Relation, Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import DataTest, Node


class _Problem(NamedTuple):
    code: ImpactCode
    clause: str | None
    what: str
    is_certain: bool = False


def emptied_lists(
    lists: Sequence[Listing], flow: EffectFlow, flows: Sequence[EffectFlow]
) -> Iterator[Finding]:
    """A macro that is left with no column to list prints no valid SQL. `flows` are all events'."""

    def dropped(listing: Listing, by: Sequence[EffectFlow]) -> list[ColumnEffect | None]:
        effects = ([each.use(use) for each in by] for use in listing.uses)
        return [next((e for e in found if e and e.kind == "dropped"), None) for found in effects]

    for listing in lists:
        cause = next(filter(None, dropped(listing, [flow])), None)
        if cause and all(dropped(listing, flows)):
            name = cause.path[-1].column
            yield Finding(
                cause,
                effect_if_certain(cause, "breaks") if listing.star else "possible",
                "invalid_sql",
                f"{name} {describe_change(cause, flow.change)}, and a macro lists no other column",
                column=name,
                clause="select",
                start=listing.uses[0].start,
                needs_edit=True,
                instruction=f"rewrite or remove the macro's call, which lists only {name}",
            )


def unplaced_adds(
    resource: Node | DataTest, lists: Sequence[Listing], flow: EffectFlow
) -> Iterator[Finding]:
    """An added column that a macro will list, here or upstream, is in no schema to clash with."""
    relation = flow.relation
    scans = (axiom for axiom in relation.axioms if isinstance(axiom, Scan))
    schemas = {scan.relation.id: scan.relation.schema for scan in scans}
    for uid, sent in flow.inbox.items():
        for name, cause in sent.having("added").items():
            taking = [each for each in lists if each.takes(uid, name) and not each.has(name)]
            is_unplaced = not cause.is_certain and uid in schemas and not schemas[uid].known(name)
            if not (taking or is_unplaced):
                continue
            selects = (select for each in taking for select in each.selects_of(uid, relation))
            reach = Reach(relation, selects, [uid] if is_unplaced else [])
            problems = [*_clashes(reach, taking, flow, name), *_captures(reach, flow, name)]
            problems += _refusals(reach, resource, name)
            yield from (_finding(each, name, cause, flow) for each in dict.fromkeys(problems))
            is_distinct = any(isinstance(flow.axioms.get(s.root), Distinct) for s in reach.selects)
            if is_distinct or any(each.combines for each in taking):
                yield _other_rows(name, cause)


def moved_columns(lists: Sequence[Listing], flow: EffectFlow, graph: Graph) -> Iterator[Finding]:
    """A macro's union has the columns of its first table, and then those that only others have."""
    for listing in (each for each in lists if each.how == "unions"):
        uses = sorted(listing.uses, key=lambda use: use.start)
        first = [use for use in uses if use.query == uses[0].query]
        for use in first[:-1]:
            if (cause := flow.use(use)) and cause.kind == "dropped":
                reach = Reach(flow.relation, {use.query for use in uses}, ())
                for reader in _counting_readers(flow.relation, reach, graph):
                    reason = f"the macro moves {use.name} to the end, and {reader} goes by position"
                    advice = f"check that {reader} still lines up the same columns"
                    yield Finding(
                        cause, "possible", "shifted_positions", reason, instruction=advice
                    )


def _counting_readers(relation: Relation, reach: Reach, graph: Graph) -> Iterator[str]:
    """The node, and those behind stars below it, where they read a list by position."""
    if any(reach.counting_clauses()):
        yield relation.name
    carriers = {relation.id} if reach.is_put_out else set()
    for uid in readers_in(graph.project).in_order(sorted(carriers)):
        if uid != relation.id and uid in graph.project.nodes:
            below = Reach(graph.relation(uid), (), carriers)
            if any(below.counting_clauses()):
                yield graph.project.label(uid)
            if below.is_put_out:
                carriers.add(uid)


def relisted_rows(lists: Sequence[Listing], flow: EffectFlow) -> list[Finding]:
    """For a query whose rows depend on its lists, as an unpivot has a branch for each column."""
    for uid, sent in flow.inbox.items():
        for name, cause in sent.having("added", *UNBOUND).items():
            taking = [each for each in lists if each.takes(uid, name)]
            if any(cause.kind != "renamed" or not each.star for each in taking):
                return [_other_rows(name, cause)]
    return []


def _other_rows(name: str, cause: ColumnEffect) -> Finding:
    reason = f"a macro may list {name}, and its rows may change with that"
    return Finding(cause.doubted(), "possible", "rows_change", reason)


def _clashes(
    reach: Reach, taking: Sequence[Listing], flow: EffectFlow, name: str
) -> Iterator[_Problem]:
    stars = {each.uses[0].query: each.star for each in taking}
    for select in reach.selects:
        star = stars.get(select.id)
        if select.schema.known(name) and (star is None or star.keeps_names):
            yield _Problem("duplicate_column", "select", "it has a column of that name", bool(star))
        if select.lists_keys:
            yield _Problem("ungrouped_column", "group by", "it is not grouped by")
        has_it = name in flow.affected(select.inputs) or reach.is_in(select.inputs)
        if star and not has_it:
            yield _Problem("missing_column", "select", "the table that it selects from lacks it")
    for clause in reach.counting_clauses():
        if clause != "set operation":
            yield _Problem("shifted_positions", clause, f"its {clause} goes by position")
        elif taking:  # for an upstream macro's column, see `FindingSearch`
            yield _Problem(
                "uneven_branches", clause, "only some branches of a set operation get it"
            )


def _captures(reach: Reach, flow: EffectFlow, name: str) -> Iterator[_Problem]:
    """A bare name, or a natural join, in a select whose input gains the column."""
    selects = {select.id: select for select in flow.relation.positions.selects}
    for use in flow.relation.uses:
        is_natural_key = use.start < 0 and use.clause == "join"
        if use.qualifier or use.query not in selects or not (use.name == name or is_natural_key):
            continue
        select = selects[use.query]
        is_meant = flow.change.has_happened and use.binding != "alias" and len(select.tables) == 1
        if reach.is_in(select.inputs) and not is_meant:
            yield _Problem("different_column", use.clause, f"its {use.clause} may come to read it")


def _refusals(reach: Reach, resource: Node | DataTest, name: str) -> Iterator[_Problem]:
    """dbt itself refuses some tables a new column."""
    if isinstance(resource, Node) and reach.is_put_out:
        declared = {column.name.casefold() for column in resource.columns}
        if resource.contract_enforced and name.casefold() not in declared:
            yield _Problem("contract_mismatch", None, "its contract does not list it")
        if resource.keeps_history and resource.config.get("on_schema_change") == "fail":
            yield _Problem(
                "stale_table", "history", "the next incremental run fails on a new column"
            )


def _finding(problem: _Problem, name: str, cause: ColumnEffect, flow: EffectFlow) -> Finding:
    code, clause, what, is_certain = problem
    effect = effect_if_certain(cause, "breaks" if is_certain else "possible")
    reason = f"{name} {describe_change(cause, flow.change)}: a macro may list it, and {what}"
    advice = f"leave {name} out of the macro's list, or adapt this to it: {what}"
    return Finding(cause.doubted(), effect, code, reason, name, clause, instruction=advice)
