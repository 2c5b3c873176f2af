"""Which functions a rule may call: those that are known to be pure, and the user's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.syntax import to_term, to_term_below
from dbt_bcp.graph.terms import ROW, Column, Term, Unknown, substitute
from dbt_bcp.graph.volatility import is_unlisted, is_volatile
from dbt_bcp.project.config.settings import Function

NILADIC = frozenset(
    {"sysdate", "systimestamp", "rownum", "rowid", "localtime", "localtimestamp"}
    | {"session_user", "system_user", "utc_date", "utc_time", "utc_timestamp"}
    | {f"current_{what}" for what in ("date", "time", "timestamp", "user", "role", "schema")}
    | {"current_catalog", "current_path"}
)
"""Volatile functions that some dialects' parsers take for columns."""


class Definition(Struct, frozen=True):
    """A deterministic scalar function that the user declares."""

    parameters: tuple[str, ...] = ()
    body: Term | None = None  # over the parameters, as columns of ROW

    def applied_to(self, arguments: Sequence[Term]) -> Term | None:
        if self.body is None or len(arguments) != len(self.parameters):
            return None
        values = dict(zip(self.parameters, arguments, strict=True))
        return substitute(self.body, lambda column: values[column.name])


def definitions(functions: Mapping[str, Function], dialect: Dialect) -> dict[str, Definition]:
    """The config's functions by their lower-case name, and the dialect's plain built-ins."""
    declared = dict.fromkeys(dialect.scalar_functions, Definition())
    for name, function in functions.items():
        declared[name.lower().rpartition(".")[2]] = _definition(name, function, dialect)
    return declared


def _definition(name: str, function: Function, dialect: Dialect) -> Definition:
    parameters = tuple(parameter.lower() for parameter in function.parameters)
    if function.definition is None:
        return Definition(parameters)

    def special(node: exp.Expr) -> Term | None:
        if isinstance(node, exp.Column):
            if node.table or node.name.lower() not in parameters:
                raise BcpError(
                    f"dbt_bcp.yml: the definition of {name} reads {node.sql()}, "
                    "which is not one of its parameters"
                )
            return Column(ROW, node.name.lower())
        if is_volatile(node):
            return Unknown("volatile", f"{name}()", name, to_term_below(node, special).parts)
        if isinstance(node, (exp.Query, exp.AggFunc, exp.Window, exp.UDTF)):
            raise BcpError(f"dbt_bcp.yml: the definition of {name} must be a scalar expression")
        if is_unlisted(node):
            return Unknown("function", f"{name}()", name, to_term_below(node, special).parts)
        return None

    try:
        tree = parse_condition(function.definition, dialect)
    except SqlglotError as error:
        message = f"dbt_bcp.yml: the definition of {name} is not valid {dialect.name} SQL"
        raise BcpError(message) from error
    return Definition(parameters, to_term(tree, special))
