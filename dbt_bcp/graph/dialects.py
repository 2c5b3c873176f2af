"""How warehouses differ, in one table. What their functions do is in `behaviours.txt`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Literal

import sqlglot
from msgspec import Struct
from sqlglot import exp

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.reserved_words import is_reserved
from dbt_bcp.phrases import Phrase


class Dialect(Struct, frozen=True, cache_hash=True, dict=True):
    """How one warehouse's SQL behaves. Code asks for a behaviour, never for the `name`."""

    name: str  # sqlglot's
    # Besides GROUP BY and the clauses after it, these can use the select list's aliases.
    alias_clauses: tuple[str, ...] = ()
    # In these clauses an alias hides an input column of the same name.
    aliases_shadow: tuple[str, ...] = ()
    # A star lists the columns of USING first, rather than where the left side has them.
    using_first: bool = True
    # A function in the select list can return several rows, or none.
    select_list_expands: bool = False
    # A cast that fails gives NULL rather than an error.
    lenient_casts: bool = False
    # Strings that differ, in case or trailing blanks, may compare as equal.
    loose_collation: bool = False
    # Despite `loose_collation`, only trailing blanks are ignored.
    only_ignores_blanks: bool = False
    # A cast of NULL is an error, unless the type is declared nullable.
    types_reject_null: bool = False
    # `/` keeps the fraction of integers, though it does not in the dialect of that `name`.
    divides_exactly: bool = False
    # The engine whose functions it has, if that is not the one of that `name`.
    runs_on: str | None = None
    # The empty string is NULL.
    empty_string_is_null: bool = False
    # An outer join pads with each type's default value rather than NULL.
    pads_with_defaults: bool = False
    # A subquery can read the columns of a query two or more levels out.
    deep_correlation: bool = False
    # A subquery can read the columns of the query around it.
    correlation: bool = True
    # Text where a number is wanted, or a number where text is, is an error rather than a cast.
    strict_types: bool = False
    # Despite `strict_types`, `=`, `<>` and IN cast text to the other side's type.
    equality_casts: bool = False
    # `x.f()` means `f(x)`.
    method_calls: bool = False
    # A NATURAL JOIN without a shared column is an error rather than a cross join.
    natural_join_needs_keys: bool = False
    # `* exclude (t.a)` leaves out one table's column, and keeps another table's `a`.
    qualified_exclude: bool = False
    # `unpivot (... in (a as 'label'))` sets the text that stands for column `a`.
    unpivot_labels: bool = False

    @property
    def functions_of(self) -> str:
        """Its column in `behaviours.txt`."""
        return self.runs_on or self.name

    @property
    def json_arrow(self) -> bool:
        """Whether `x -> 'k'` can read JSON. If so, only `higher_order_functions` take lambdas."""
        others = ("duckdb", "mysql", "redshift", "singlestore", "sqlite", "starrocks")
        return self.name in ("materialize", "postgres", "risingwave", *others)

    @property
    def higher_order_functions(self) -> list[str]:
        return _HIGHER_ORDER_FUNCTIONS.get(self.name, "").split()

    @property
    def has_row_values(self) -> bool:
        """Whether a table's alias is a value: its whole row."""
        return self.name in ("bigquery", "duckdb", "materialize", "postgres", "risingwave")

    @property
    def has_structs(self) -> bool:
        """Whether it has structs that are not NULL for having NULL fields, named in any case."""
        return self.functions_of in ("bigquery", "duckdb", "presto", "spark", "trino")

    @property
    def names_fields_after_columns(self) -> bool:
        """Whether `struct(a)` has a field `a`."""
        return self.functions_of in ("bigquery", "duckdb", "spark")

    @property
    def has_regex_columns(self) -> bool:
        """Whether a quoted name may be a pattern for columns, as `(id)?+.+` is for all but one."""
        return self.functions_of in ("hive", "spark")

    @property
    def binds_hints(self) -> bool:
        """Whether a hint that names a missing column is an error."""
        return self.functions_of == "spark"

    @property
    def names_items_by_text(self) -> bool:
        """Whether the name of `sum(amount)`, without an alias, may have `amount` in it."""
        numbering = ("athena", "bigquery", "fabric", "presto", "trino", "tsql")
        return not (self.name in numbering or self.names_items_after_operands)

    @property
    def names_items_after_operands(self) -> bool:
        """Whether `case when a then b else status end`, without an alias, is a column `status`."""
        return self.name in ("materialize", "postgres", "redshift", "risingwave")

    @property
    def names_casts_after_operands(self) -> bool | None:
        """Whether `cast(a as date)`, without an alias, is a column `a`; None if not known."""
        if self.name in ("databricks", "postgres", "redshift", "spark"):
            return True
        others = ("bigquery", "clickhouse", "duckdb", "mysql", "snowflake", "trino", "tsql")
        return False if self.functions_of in others else None

    def family_of_null(self, is_stored: bool) -> str | None:
        """The type of a bare NULL from a subquery, or from a model: `any` if it still adapts."""
        if self.types_unions_in_pairs:
            return "text"
        if self.name == "bigquery" or (self.name == "duckdb" and is_stored):
            return "integer"
        adapts = self.functions_of in ("duckdb", "snowflake", "spark", "trino")
        return "any" if adapts and not is_stored else None

    @property
    def numbers_namesakes(self) -> bool:
        """Whether a second column called `a` is allowed, and gets the name `a_1` or `a:1`."""
        return self.name in ("duckdb", "sqlite")

    @property
    def ungrouped_columns(self) -> Literal["none", "determined", "any"]:
        """Which columns a grouped query may select bare. `determined` is by a primary key."""
        strict = """athena bigquery clickhouse databricks duckdb fabric hive oracle presto redshift
            snowflake spark trino tsql"""
        if self.name == "postgres":
            return "determined"
        return "none" if self.name in strict.split() else "any"

    @property
    def xml_methods(self) -> tuple[str, ...]:
        """The `f` for which `x.f()` reads the XML in a column `x`."""
        return ("exist", "nodes", "query", "value") if self.name in ("fabric", "tsql") else ()

    @property
    def tables_shadow_columns(self) -> bool:
        """Whether the `tag` of `select tag from raw.tag` is the row, and not its column `tag`."""
        return self.name == "bigquery"

    @property
    def selects_from_brackets(self) -> bool:
        """Whether `address.city` must be `(address).city`, and `f(x)[1]` must be `(f(x))[1]`."""
        return self.name in ("materialize", "postgres", "risingwave")

    @property
    def tests_fields_for_null(self) -> bool:
        """Whether a composite value with one NULL field is neither `null` nor `not null`."""
        return self.name == "postgres"

    @property
    def using_takes_keys_from_stars(self) -> bool:
        """Whether `t.*` lacks the columns by which USING joined `t`."""
        return self.functions_of in ("presto", "trino")

    @property
    def binds_inputs_first(self) -> bool:
        """Whether it is known to refuse a name of two inputs, though one of them is selected.

        An item of ORDER BY means the selected one in every dialect.
        """
        return self.name in ("duckdb", "postgres")

    @property
    def collates_aliases(self) -> bool:
        """Whether the `a` of `order by a collate nocase` is found as that of `order by a` is."""
        return self.name == "duckdb"

    @property
    def subqueries_are_lateral(self) -> bool:
        """Whether a subquery in FROM can read the tables before it, without LATERAL."""
        return self.name == "duckdb"

    @property
    def names_arguments_with_equals(self) -> bool:
        """Whether `header = true` sets a table function's option."""
        return self.name == "duckdb"

    def column_of_values(self, position: int) -> str:
        """What a column of VALUES is called without an alias. The first has position 0."""
        prefix, first = _VALUES_COLUMNS.get(self.functions_of, ("column", 1))
        return self.normalize(f"{prefix}{first + position}")

    @property
    def sorts_unions_by_branches(self) -> bool:
        """Whether a union's ORDER BY can repeat an item of any branch."""
        return self.name in ("duckdb", "sqlite")

    @property
    def types_unions_in_pairs(self) -> bool:
        """Whether `select null union select null union select 1` fails, as text beside a number."""
        return self.name in ("materialize", "postgres", "redshift", "risingwave")

    @property
    def keeps_case_of_names(self) -> bool:
        """Whether names match in any case, but a column keeps the one that it was given."""
        return self.name in ("bigquery", "databricks", "duckdb", "fabric", "spark", "tsql")

    @property
    def names_take_inputs_case(self) -> bool:
        """Whether `select ID from t` is spelled as the column of `t` is."""
        return self.name == "duckdb"

    @property
    def reserves_user(self) -> bool:
        """Whether a bare `user` is the session's, even beside a column of that name."""
        return self.name in ("exasol", "fabric", "oracle", "postgres", "teradata", "tsql")

    @property
    def reads_relative_dates(self) -> bool:
        """Whether 'today' is a date wherever one is wanted, with no cast."""
        return self.name in ("materialize", "postgres", "redshift", "risingwave")

    @property
    def in_skips_nulls(self) -> bool:
        """Whether `1 in (2, null)` is FALSE rather than NULL."""
        return self.name == "clickhouse"

    @property
    def first_value_skips_nulls(self) -> bool:
        """Whether it does so without IGNORE NULLS."""
        return self.name == "clickhouse"

    @property
    def element_test(self) -> str | None:
        """How a test asks for an element of an array: see `rules/render/elements.py`."""
        return _ELEMENT_TESTS.get(self.functions_of)

    @property
    def first_position(self) -> int:
        """What an unnest numbers the first element with."""
        return 0 if self.functions_of in ("bigquery", "snowflake", "spark") else 1

    @property
    def flattens_objects(self) -> bool:
        """Whether what unnests an array takes an object too, and skips elements that are NULL."""
        return self.name == "snowflake"

    @property
    def unnests_fields(self) -> bool:
        """Whether an unnested struct's fields are columns too, beside the struct itself."""
        return self.name == "bigquery"

    @property
    def unnests_all_dimensions(self) -> bool:
        """Whether `unnest(array[xs, ys])` gives the elements of both, rather than two arrays."""
        return self.name == "postgres"

    @property
    def series_count_down(self) -> bool:
        """Whether `sequence(3, 1)` is 3, 2, 1 rather than empty."""
        return self.functions_of in ("spark", "trino")

    @property
    def unpivots_normalized_names(self) -> bool:
        """Whether UNPIVOT's label is known from the SQL, whichever case the table was made with."""
        return self.name in ("oracle", "snowflake")

    @property
    def stores_null_arrays_empty(self) -> bool:
        """Whether a NULL array becomes an empty one when it is written to a table."""
        return self.name == "bigquery"

    @property
    def has_booleans(self) -> bool:
        """Whether a condition is a value, which CASE can return."""
        return self.name not in ("fabric", "oracle", "teradata", "tsql")

    @property
    def correlates_anywhere(self) -> bool:
        """Whether a correlated subquery may stand under OR or in CASE, and join on any `=`."""
        planners = ("athena", "databricks", "oracle", "presto", "spark", "trino")
        return self.deep_correlation or self.name in planners

    @property
    def hashes_null_safe_joins(self) -> bool:
        """Whether a join on `is not distinct from` is known not to try every pair of rows."""
        return self.functions_of in ("duckdb", "spark")

    @property
    def needs_plain_partition_filters(self) -> bool:
        """Whether a filter inside a CASE makes it bill for every partition, or refuse the query."""
        return self.name == "bigquery"

    @property
    def has_loose_commas(self) -> bool:
        """Whether `a, b right join c` is known to mean `a, (b right join c)`, as is standard."""
        standard = ("athena", "duckdb", "fabric", "oracle", "postgres", "presto", "redshift")
        return self.name in (*standard, "trino", "tsql")

    @property
    def date_part_is_float(self) -> bool:
        """Whether `date_part` has another type than `extract`, and so rounds otherwise."""
        return self.functions_of in ("postgres", "redshift")

    @property
    def tilde_varies(self) -> bool:
        """Whether `s ~ pattern` must match all of `s` in some versions, and a part in others."""
        return self.name == "duckdb"

    @property
    def has_one_integer_type(self) -> bool:
        """Whether `int` and `bigint` are two names for it."""
        return self.name in ("bigquery", "oracle", "snowflake", "sqlite")

    @property
    def has_one_text_type(self) -> bool:
        """Whether `text` and `varchar(9)` are two names for it."""
        return self.name == "duckdb"

    @property
    def has_one_decimal_type(self) -> bool:
        """Whether a function takes and gives the same decimal, whatever a column's precision."""
        return self.has_one_integer_type or self.name == "postgres"

    @property
    def casts_arrays(self) -> bool:
        """Whether two arrays can meet if their elements can."""
        return self.name != "postgres"

    @property
    def casts_bigint_to_boolean(self) -> bool:
        return self.name != "postgres"

    @property
    def counts_in_bigints(self) -> bool:
        """Whether a length or a position, as in `left(s, n)`, can be a bigint."""
        return self.name == "duckdb"

    @property
    def has_create_type(self) -> bool:
        """Whether a type may be the user's own: an enum, a domain or an extension's."""
        return self.name in ("duckdb", "materialize", "oracle", "postgres", "tsql")

    @property
    def has_float_literals(self) -> bool:
        """Whether 0.1 is a float rather than a decimal."""
        return self.name in ("bigquery", "clickhouse", "sqlite")

    @property
    def quotient_digits(self) -> int | None:
        """The least decimals that a quotient has beyond its dividend's; None for a float's."""
        if self.name in ("bigquery", "duckdb", "postgres", "sqlite"):
            return None
        return 0 if self.name in ("athena", "clickhouse", "presto", "teradata", "trino") else 4

    @property
    def union_with_text(self) -> Literal["text", "other"] | None:
        """Whose type a union of a quoted literal with another type has; None where that varies."""
        if self.name in ("bigquery", "fabric", "postgres", "redshift", "snowflake", "tsql"):
            return "other"
        return "text" if self.name == "duckdb" else None

    @property
    def default_text_length(self) -> int | None:
        """Where a cast to text of no stated length cuts it."""
        return {"fabric": 30, "redshift": 256, "tsql": 30}.get(self.name)

    @property
    def keeps_time_zones(self) -> bool:
        """Whether each timestamp may have its own zone, so that equal ones print differently."""
        instants = ("bigquery", "databricks", "duckdb", "postgres", "redshift", "spark")
        return self.name not in instants

    @property
    def scalar_functions(self) -> list[str]:
        """Deterministic scalar built-ins that sqlglot has no class for."""
        return f"{_SCALAR_FUNCTIONS.get(self.name, '')} {_SCALAR_FUNCTIONS['']}".split()

    @cached_property
    def sqlglot(self) -> sqlglot.Dialect:
        dialect = sqlglot.Dialect.get_or_raise(self.name)
        if self.divides_exactly:
            dialect.TYPED_DIVISION = False
        return dialect

    def normalize(self, name: str, quoted: bool = False) -> str:
        """The spelling under which the warehouse compares this identifier."""
        fold, folds_quoted = self._folding
        return name if quoted and not folds_quoted else fold(name)

    @cached_property
    def _folding(self) -> tuple[Callable[[str], str], bool]:
        return _FOLDING[self.sqlglot.normalization_strategy.name]

    def name_of(self, identifier: exp.Expr) -> str:
        return self.normalize(identifier.name, bool(identifier.args.get("quoted")))

    def identifier(self, name: str) -> exp.Identifier:
        """A normalized name as a person would write it: bare and in lower case, if that works."""
        word = name.replace("METADATA$", "_") if is_pseudo_column(name, self.name) else name
        is_plain = word.isascii() and word.isidentifier() and not is_reserved(name, self.name)
        if is_plain and self.normalize(name.lower()) == name:
            return exp.Identifier(this=name.lower(), quoted=False)
        return exp.Identifier(this=name, quoted=not is_plain or self.normalize(name) != name)


# How a name is folded, and whether a quoted one is too, by the name of sqlglot's strategy.
_FOLDING: dict[str, tuple[Callable[[str], str], bool]] = {
    "LOWERCASE": (str.lower, False),
    "UPPERCASE": (str.upper, False),
    "CASE_SENSITIVE": (str, False),
    "CASE_INSENSITIVE": (str.lower, True),
    "CASE_INSENSITIVE_EXCEPT_TABLES": (str.lower, True),  # BigQuery's, after sqlglot 30.30
    "CASE_INSENSITIVE_UPPERCASE": (str.upper, True),
}

_ANYWHERE = ("select", "where", "join")
_DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("athena", strict_types=True, runs_on="trino"),
        Dialect(
            "bigquery",
            aliases_shadow=("group by", "having"),
            strict_types=True,
            unpivot_labels=True,
        ),
        Dialect(
            "clickhouse",
            alias_clauses=_ANYWHERE,
            aliases_shadow=(*_ANYWHERE, "group by", "having", "qualify", "window", "order by"),
            using_first=False,
            select_list_expands=True,
            lenient_casts=True,  # to a Nullable type
            types_reject_null=True,
            pads_with_defaults=True,
            correlation=False,
        ),
        Dialect(
            "databricks", ("select",), select_list_expands=True, lenient_casts=True, runs_on="spark"
        ),
        Dialect("doris", lenient_casts=True),
        Dialect(
            "duckdb",
            _ANYWHERE,
            using_first=False,
            select_list_expands=True,
            deep_correlation=True,
            strict_types=True,
            equality_casts=True,
            method_calls=True,
            natural_join_needs_keys=True,
            qualified_exclude=True,
            unpivot_labels=True,
        ),
        Dialect("exasol", empty_string_is_null=True, runs_on="oracle"),
        Dialect("fabric", loose_collation=True, deep_correlation=True, runs_on="tsql"),
        Dialect("hive", select_list_expands=True, lenient_casts=True),
        Dialect("materialize", select_list_expands=True, deep_correlation=True),
        Dialect("mysql", lenient_casts=True, loose_collation=True, deep_correlation=True),
        Dialect("oracle", empty_string_is_null=True),
        Dialect("postgres", select_list_expands=True, deep_correlation=True, strict_types=True),
        Dialect("presto", strict_types=True),
        Dialect("redshift", _ANYWHERE, loose_collation=True, only_ignores_blanks=True),
        Dialect("risingwave", select_list_expands=True),
        Dialect("singlestore", lenient_casts=True, loose_collation=True),
        Dialect("snowflake", _ANYWHERE),
        Dialect("spark", ("select",), select_list_expands=True, lenient_casts=True),
        Dialect("sqlite", ("where",), using_first=False, deep_correlation=True),
        Dialect("starrocks", lenient_casts=True),
        Dialect("teradata", _ANYWHERE, loose_collation=True),
        Dialect("trino", strict_types=True),
        Dialect("tsql", loose_collation=True, deep_correlation=True),
    )
}

# These have PostgreSQL's syntax, but an engine of their own.
_DIALECTS |= {
    name: Dialect("postgres", select_list_expands=True, divides_exactly=True, runs_on=name)
    for name in ("cockroachdb", "vertica")
}

STANDARD = Dialect("")
"""For a term that belongs to no warehouse."""

_SCALAR_FUNCTIONS = {
    "": "btrim json_value regexp_substr strpos to_date to_timestamp",
    "clickhouse": """arraystringconcat empty ifnotfinite jsonextract jsonextractarrayraw
        jsonextractbool jsonextractfloat jsonextractint jsonextractraw multiif notempty replaceall
        replaceregexpall todate todatetime tofloat64 toint32 toint64 tolowcardinality tostring
        touint32 touint64 touuid""",
    "duckdb": "hash list_extract list_position strip_accents to_days",
    "postgres": "date_bin hashtext jsonb_build_object jsonb_extract_path_text jsonb_typeof",
}

_VALUES_COLUMNS = {"duckdb": ("col", 0), "spark": ("col", 1)}

_ELEMENT_TESTS = {
    "bigquery": "subquery",
    "duckdb": "comprehension",
    "postgres": "subquery",
    "snowflake": "filter",
    "spark": "exists",
    "trino": "any_match",
}

_HIGHER_ORDER_FUNCTIONS = {
    "duckdb": """apply array_apply array_filter array_reduce array_transform columns filter invoke
        list_apply list_filter list_reduce list_transform reduce""",
    "starrocks": """all_match any_match array_filter array_map array_sort array_sortby map_apply
        map_filter transform transform_keys transform_values""",
}

# Adapters whose name is not their dialect's.
_ADAPTERS = {
    "alloydb": "postgres",
    "fabricspark": "spark",
    "glue": "spark",
    "greenplum": "postgres",
    "impala": "hive",
    "mariadb": "mysql",
    "motherduck": "duckdb",
    "sqlserver": "tsql",
    "synapse": "tsql",
    "tidb": "mysql",
    "timescaledb": "postgres",
}


@cache
def dialect_named(name: str) -> Dialect:
    """The dialect of a dbt adapter, or one that sqlglot knows by that name."""
    key = _ADAPTERS.get(name.lower(), name.lower())
    if key in _DIALECTS:
        return _DIALECTS[key]
    if not key.isidentifier() or sqlglot.Dialect.get(key) is None:
        advice = Phrase("Pass the closest one with --dialect", page="Set `dialect` to the closest")
        raise BcpError(
            f"no SQL dialect is known for {name!r}. {advice}, "
            "such as postgres, snowflake, bigquery, spark or trino"
        )
    # Of a dialect with no row, the worst is assumed.
    return Dialect(key, select_list_expands=True, lenient_casts=True, loose_collation=True)
