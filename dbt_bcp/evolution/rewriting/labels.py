"""Places where a column's name becomes data or a field's name, which a rename must not change."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.graph.axioms import Expand
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.columns import unquoted

_NAME_THEIR_FIELDS = ("struct", "xmlforest", "xmlattributes")


def keep_label(draft: Draft, use: Use) -> None:
    """State the old name where SQL took it from a column that is renamed or cast."""
    if is_pivoted(draft, use, ("unpivot",)):
        _label_value(draft, use)
    elif any(word in draft.sql.lower() for word in _NAME_THEIR_FIELDS):
        _label_field(draft, use)


def is_pivoted(draft: Draft, use: Use, by: tuple[str, ...] = ("pivot", "unpivot")) -> bool:
    return use.clause == "group by" and any(
        isinstance(axiom, Expand) and axiom.name in by and use.columns[0] in axiom.arguments
        for axiom in draft.relation.axioms
    )


def _label_value(draft: Draft, use: Use) -> None:
    if draft.lists.following(use.end) == TokenType.ALIAS:
        return
    listing = draft.lists.brackets(use.start)
    is_alone = listing is None or listing.clause in ("in", "as", "from")
    if is_alone and draft.dialect.unpivot_labels:
        label = exp.Literal.string(unquoted(draft.written(use))).sql(draft.dialect.sqlglot)
        draft.replace(use.end, use.end, f" {draft.keyword('as', use.start)} {label}")
    else:
        draft.give_up(use.start, f"keep the label {use.name}, which UNPIVOT puts into its rows")


def _label_field(draft: Draft, use: Use) -> None:
    listing, start = draft.lists.brackets(use.start), draft.lists.qualified(use.start)
    if listing is None or (start, use.end) not in listing.elements:
        return
    if listing.clause == "struct_pack":
        draft.replace(start, start, f"{draft.written(use)} := ")
    elif listing.clause in _NAME_THEIR_FIELDS:
        draft.replace(use.end, use.end, f" {draft.keyword('as', start)} {draft.written(use)}")
