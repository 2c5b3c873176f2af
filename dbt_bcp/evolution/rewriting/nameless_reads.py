"""Reads that name no column, such as `columns(*)`, `to_json(t)` and `#4`, have nothing to edit."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from sqlglot.tokenizer_core import TokenType

from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, EffectKind
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.widths import resized_stars
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.stray_names import StrayNames
from dbt_bcp.graph.terms import Term, unknowns
from dbt_bcp.graph.uses import Use


def give_up_on_nameless_reads(draft: Draft) -> None:
    for flow in draft.flows:
        _give_up_on_widths(draft, flow)
        kinds: tuple[EffectKind, ...] = (*UNBOUND, "added") if flow.absorbs == "all" else UNBOUND
        arriving = [e for sent in flow.inbox.values() for e in sent.certainly(*kinds).values()]
        if not arriving:
            continue
        for start, read in _reads(draft, flow):
            causes = filter(None, map(flow.term, read))
            if cause := next((c for c in causes if c.kind in kinds and c.is_certain), None):
                _give_up(draft, start, cause)
        for start in _not_lowered(draft):
            _give_up(draft, start, arriving[0])


def _give_up_on_widths(draft: Draft, flow: EffectFlow) -> None:
    """`(a, b) in (select * from t)` needs exactly two columns."""
    if flow.absorbs == "all" or flow.change.event.kind not in ("add", "drop"):
        return
    for star, cause in resized_stars(flow):
        advice = f"list the columns in place of this *, which reads {cause.path[-1]}"
        draft.give_up(star.start, advice)


def _reads(draft: Draft, flow: EffectFlow) -> Iterator[tuple[int, Sequence[Term]]]:
    """Each read's place and columns. Only its term has those that no catalog lists."""
    uses = [use for use in draft.relation.uses if draft.reads_rows(use)]
    is_added = flow.change.event.kind == "add"
    for use in uses:
        is_pivot = use.start < 0 and use.clause == "group by"  # its keys keep their names
        if is_added or not is_pivot:
            yield _place(draft, use), use.columns
    terms = (term for axiom in draft.relation.axioms for term in terms_of(axiom))
    for row in (row for term in terms for row in unknowns(term, "row", "columns")):
        owners = {column.owner for column in row.columns if column.name == ANY}
        if owners and (is_added or row.text != "NATURAL JOIN"):  # else it has a finding of its own
            place = next((_place(draft, u) for u in uses if _sees(draft, u, owners)), -1)
            yield place, row.args


def _sees(draft: Draft, use: Use, owners: Collection[str]) -> bool:
    tables = draft.selects[use.query].tables.values() if use.query in draft.selects else ()
    return any(run.owner in owners for table in tables for run in table.unknown_columns)


def _give_up(draft: Draft, start: int, cause: ColumnEffect) -> None:
    column = cause.path[-1]
    if cause.kind == "added":
        draft.give_up(start, f"keep {column} out of this read of whole rows")
    else:
        draft.give_up(start, f"check what this read of whole rows makes of {column}")


def _place(draft: Draft, use: Use) -> int:
    """The tree has no place for `columns(...)`."""
    return use.start if use.start >= 0 else next(_patterns(draft), -1)


def _patterns(draft: Draft) -> Iterator[int]:
    for word, following in pairwise(draft.lists.tokens if "columns" in draft.sql.lower() else ()):
        if word.text.lower() == "columns" and following.token_type == TokenType.L_PAREN:
            yield word.start


def _not_lowered(draft: Draft) -> list[int]:
    """The stars and patterns of which nobody knows what they read."""
    relation = draft.relation
    stars = StrayNames(relation, draft.sql, draft.dialect).places(ANY)
    return stars or ([*_patterns(draft)] if "pivot" in draft.sql.lower() or relation.opaque else [])
