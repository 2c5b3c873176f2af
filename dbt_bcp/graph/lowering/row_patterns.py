"""MATCH_RECOGNIZE. Its pattern is not understood, but it reads only the columns that it names."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from dbt_bcp.graph.axioms import Expand
from dbt_bcp.graph.lowering.context import Lowered, NotUnderstoodError
from dbt_bcp.graph.lowering.expressions import Expressions
from dbt_bcp.graph.schema import Field, Schema, own_fields
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import TRUE, Term, call, string


def lower_match(term: Expressions, plan: Lowered, match: exp.Expr) -> Lowered:
    """Each of its rows has an input row's partition, or with ALL ROWS PER MATCH all its columns."""
    context, dialect = term.context, term.context.dialect
    keys = match.args.get("partition_by") or ()
    measures = [measure.this for measure in match.args.get("measures") or ()]
    has_names = all(isinstance(key, exp.Column) for key in keys)
    if not has_names or not all(isinstance(measure, exp.Alias) for measure in measures):
        raise NotUnderstoodError("a column of MATCH_RECOGNIZE that has no name")
    # A pattern's variable, as in `max(rise.price)`, is some rows of the input.
    qualifiers = (column.args.get("table") for column in match.find_all(exp.Column))
    tables = {dialect.name_of(variable): plan.schema for variable in qualifiers if variable}
    scope = replace(term.scope, tables=tables, star=plan.schema)
    inside = replace(term, scope=scope, clause="window")
    terms: dict[int, Term] = {}

    def special(node: exp.Expr) -> Term | None:
        if not isinstance(node, (exp.Column, exp.Query, exp.Literal, exp.Star)):
            return TRUE if node is match.args.get("alias") else None
        value = terms.setdefault(id(node), inside(node))
        variable = node.args.get("table")
        return call("Tuple", string(dialect.name_of(variable)), value) if variable else value

    owner, arguments = context.new_id(), (to_term(match, special),)
    axiom = context.add(Expand(owner, plan.axiom, "match_recognize", arguments, "any"))
    made = own_fields(owner, (dialect.name_of(measure.args["alias"]) for measure in measures))
    if not match.text("rows").upper().startswith("ALL ROWS"):
        passed = (Field(dialect.name_of(key.this), terms[id(key)]) for key in keys)
        return Lowered(axiom, Schema((*passed, *made)))
    entries = (*plan.schema.entries, *made)  # in an order that differs by dialect
    unplaced = (Field(e.name, e.term, True) if isinstance(e, Field) else e for e in entries)
    return Lowered(axiom, Schema(tuple(unplaced)))
