"""Which functions a rule may call: those that are known to be pure, and the user's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.pure_functions import PURE_FUNCTIONS
from dbt_bcp.graph.syntax import to_term, to_term_below
from dbt_bcp.graph.terms import ROW, Column, Term, Unknown, substitute
from dbt_bcp.project.config.settings import Function

_VOLATILE_PREFIXES = ("Current", "Localtime", "Utc", "Rand", "Seq", "AI", "ML")
_VOLATILE = frozenset(
    """Uuid NextValueFor Systimestamp SessionUser SessionParameter Parameter Placeholder Normal
    Uniform Zipf Shuffle Predict GenerateEmbedding GenerateText""".split()  # noqa: SIM905
)
_NOT_VOLATILE = frozenset({"Sequence", "SequenceProperties"})
# Without an argument, these read the clock.
_CLOCKS = (exp.UnixToTime, exp.StrToUnix, exp.TimeToUnix, exp.Date, exp.Time, exp.Datetime)
# These read it if given a word such as 'now'.
_PARSE_DATES = (
    *(exp.Cast, exp.Date, exp.Time, exp.Datetime, exp.Timestamp, exp.TimeStrToTime),
    *(exp.TsOrDsToDate, exp.TsOrDsToDatetime, exp.TsOrDsToTimestamp),
)
_RELATIVE_DATES = frozenset({"now", "today", "tomorrow", "yesterday"})
# A role, a schema or a session's variable may be unset.
_ALWAYS_SET = (
    *("currentdate", "currenttime", "localtime", "utc", "sysdate", "systimestamp", "rand", "uuid"),
    *("seq", "nextval", "rownum", "currentuser", "sessionuser"),
)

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


def is_volatile(node: exp.Expr) -> bool:
    """Whether it may give another value on another row or run, as `random()` and `now()` do."""
    if isinstance(node, _PARSE_DATES) and node.this and node.this.is_string:
        return node.this.name.strip().lower() in _RELATIVE_DATES
    if isinstance(node, exp.Column):  # a sequence, on Snowflake and Oracle
        return bool(node.table) and node.name.lower() in ("nextval", "currval")
    return _is_volatile(type(node).__name__) or (isinstance(node, _CLOCKS) and not node.this)


def always_has_value(name: str) -> bool:
    """Whether the volatile function of this name is never NULL, if it is given no argument.

    >>> always_has_value("current_date"), always_has_value("current_role")
    (True, False)
    """
    return name.lower().replace("_", "").startswith(_ALWAYS_SET)


def is_unlisted(node: exp.Expr) -> bool:
    """Whether it is a function that sqlglot has a class for, but that may not be pure."""
    is_built_in = isinstance(node, exp.Func) and not isinstance(node, exp.Anonymous)
    return is_built_in and type(node).__name__ not in PURE_FUNCTIONS


@cache
def _is_volatile(name: str) -> bool:
    return name in _VOLATILE or (name.startswith(_VOLATILE_PREFIXES) and name not in _NOT_VOLATILE)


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
