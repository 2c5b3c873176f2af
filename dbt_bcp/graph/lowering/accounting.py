"""The arguments of sqlglot's query nodes that lowering consumes, or knows to change no row.

Any other argument, also one that a later sqlglot adds, makes its query opaque. To teach lowering a
construct, consume it and then list it here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp

from dbt_bcp.graph.lowering.context import NotUnderstoodError

# For each argument, None if any value will do, or else a test of each of its values.
Arguments = Mapping[str, Callable[[Any], bool] | None]
Accounts = Mapping[type[exp.Expr], Arguments]


def _any(names: str) -> Arguments:
    return dict.fromkeys(names.split())


def _one_of(words: str) -> Callable[[object], bool]:
    known = frozenset(words.split())
    return lambda value: str(value).upper() in known


def _is_resource_setting(setting: exp.Expr) -> bool:
    """Others change results: ClickHouse's `final`, `limit` and `join_default_strictness` do."""
    return isinstance(setting, exp.EQ) and setting.this.name.lower().startswith(_RESOURCE_SETTINGS)


_RESOURCE_SETTINGS = (
    "allow_experimental_",
    "join_algorithm",
    "join_use_nulls",  # nothing is assumed of what ClickHouse pads with
    "log_comment",
    "max_block_size",
    "max_bytes_before_external_",
    "max_execution_time",
    "max_insert_",
    "max_memory_usage",
    "max_partitions_per_insert_block",
    "max_threads",
    "optimize_aggregation_in_order",
    "optimize_read_in_order",
)

_JOIN_WORDS = _one_of(
    "ALL ANTI ANY ARRAY ASOF CROSS FULL INNER LEFT NATURAL OUTER PASTE POSITIONAL RIGHT SEMI "
    "STRAIGHT_JOIN"
)

_ANY_QUERY: Arguments = {
    **_any("with_ order sort distribute cluster limit offset sample"),
    **_any("locks options format"),  # harmless: how it runs, and how its rows are sent
    "settings": _is_resource_setting,
}
_SET_OPERATION: Arguments = {
    **_ANY_QUERY,
    **_any("this expression distinct by_name"),
    "side": _one_of("FULL"),  # BY NAME keeps the columns of all branches anyway
    "kind": _one_of("OUTER"),
}
QUERIES: Accounts = {
    exp.Select: {
        **_ANY_QUERY,
        **_any("expressions exclude distinct from_ match joins laterals prewhere where"),
        **_any("group having windows qualify"),
        **_any("hint operation_modifiers"),  # harmless: advice to the optimizer
    },
    exp.Union: _SET_OPERATION,
    exp.Except: _SET_OPERATION,
    exp.Intersect: _SET_OPERATION,
    exp.Subquery: {**_ANY_QUERY, "this": None, "alias": lambda alias: not alias.columns},
    exp.Paren: _any("this"),
    exp.Values: _any("expressions alias order limit offset"),
    exp.Pivot: _any("with_ this expressions using group into unpivot include_nulls"),
}

_ANY_TABLE = _any("alias sample pivots joins laterals")
TABLES: Accounts = {
    exp.Table: {
        **_ANY_TABLE,
        **_any("this db catalog only when version changes ordinality"),
        **_any("hints indexed"),  # harmless: locks and indexes
    },
    exp.Subquery: {**_ANY_TABLE, "this": None},
    exp.Values: {**_ANY_TABLE, "expressions": None},
    exp.Lateral: {**_ANY_TABLE, **_any("this view outer cross_apply ordinality")},
    exp.Unnest: {**_ANY_TABLE, **_any("expressions offset explode_array")},
    exp.TableFromRows: {**_ANY_TABLE, "this": None},
    exp.Final: _any("this"),
}

_ORDER = _any("expressions")
CLAUSES: Accounts = {
    exp.With: _any("expressions recursive"),
    exp.CTE: _any("this alias materialized"),
    exp.TableAlias: _any("this columns"),
    exp.Distinct: _any("on"),
    exp.From: _any("this"),
    exp.Join: {
        **_any("this expressions on using match_condition"),
        **dict.fromkeys(("method", "side", "kind"), _JOIN_WORDS),
        **_any("hint global_ directed"),  # harmless: how and where it runs
    },
    exp.WithTableHint: {"expressions": lambda hint: isinstance(hint, (exp.Var, exp.Anonymous))},
    exp.TableSample: {
        **_any("expressions percent rows size seed"),
        **_any("bucket_numerator bucket_denominator bucket_field"),
        # These take no row twice.
        "method": _one_of("BERNOULLI BLOCK RESERVOIR ROW SYSTEM SYSTEM_ROWS SYSTEM_TIME"),
    },
    exp.Pivot: {
        **_any("alias expressions fields group unpivot include_nulls default_on_null"),
        # harmless: sqlglot's notes on how the dialect names the new columns
        **_any("columns identify_pivot_strings prefixed_pivot_columns"),
        **_any("pivot_column_naming value_columns_first"),
    },
    exp.MatchRecognize: _any("partition_by order measures rows after pattern define alias"),
    exp.PreWhere: _any("this"),
    exp.Where: _any("this"),
    exp.Group: _any("expressions grouping_sets cube rollup totals all"),
    exp.Rollup: _any("expressions"),
    exp.Cube: _any("expressions"),
    exp.GroupingSets: _any("expressions"),
    exp.Having: _any("this"),
    exp.Qualify: _any("this"),
    exp.Window: {**_any("this alias partition_by order spec"), "over": _one_of("OVER")},
    exp.WindowSpec: _any("kind start start_side end end_side exclude"),
    exp.Order: _ORDER,
    exp.Sort: _ORDER,
    exp.Distribute: _ORDER,
    exp.Cluster: _ORDER,
    exp.Ordered: _any("this desc nulls_first"),
    exp.Limit: _any("expression expressions limit_options"),
    exp.Fetch: _any("direction count limit_options"),
    exp.LimitOptions: _any("percent rows with_ties"),
    exp.Offset: _any("expression expressions"),
    exp.Star: {
        **_any("except_ ilike"),
        "replace": lambda item: isinstance(item, exp.Alias),
        "rename": lambda item: isinstance(item, exp.Alias) and isinstance(item.this, exp.Column),
    },
}

_CONSTRUCTS = {
    "Select.connect": "CONNECT BY",
    "Select.for_": "FOR XML or FOR JSON",
    "Select.into": "SELECT INTO",
    "Select.kind": "SELECT AS {}",
    "CTE.key_expressions": "USING KEY",
    "CTE.scalar": "WITH of an expression",
    "With.udfs": "WITH FUNCTION",
    "Join.pivots": "a PIVOT of a join",
    "Order.siblings": "ORDER SIBLINGS BY",
    "Star.rename": "RENAME ({})",
    "Star.replace": "REPLACE ({})",
    "TableSample.method": "a sample by {}",
    "Window.first": "KEEP",
    "Window.over": "{}",
    "settings": "the setting {}",
}


def account_for(node: exp.Expr, accounts: Accounts) -> None:
    """Refuse a node if lowering would overlook a part of it."""
    if construct := unaccounted(node, accounts):
        raise NotUnderstoodError(construct)


def unaccounted(node: exp.Expr, accounts: Accounts = CLAUSES) -> str | None:
    """The first construct that is not listed, in the node or in its clauses.

    Its expressions, tables and subqueries are accounted for when they are lowered.
    """
    if (arguments := accounts.get(type(node))) is None:
        return node.key.upper()
    for key, given in node.args.items():
        for value in given if isinstance(given, list) else (given,):
            if value is None or value is False:
                continue
            if key not in arguments or ((accepts := arguments[key]) and not accepts(value)):
                return _construct(node, key, value)
            part = value.this if isinstance(value, exp.Column) else value  # the star of `t.*`
            is_clause = type(part) in CLAUSES and not (key == "this" and type(part) in QUERIES)
            if is_clause and (construct := unaccounted(part)):
                return construct
    return None


def _construct(node: exp.Expr, key: str, value: object) -> str:
    """As a person would name it."""
    if words := _CONSTRUCTS.get(f"{type(node).__name__}.{key}") or _CONSTRUCTS.get(key):
        return words.format(value)
    name = value if isinstance(value, str) else key.replace("_", " ").strip()
    return f"{name.upper()} in {_PLACES.get(type(node), node.key.upper())}"


_PLACES: dict[type[exp.Expr], str] = {
    exp.Ordered: "ORDER BY",
    exp.Table: "FROM",
    exp.WithTableHint: "a table hint",
}
