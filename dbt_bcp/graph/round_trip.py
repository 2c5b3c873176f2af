"""Whether a small piece of SQL says the same after sqlglot has parsed and printed it.

It does if the same words come back, in any order, but for the synonyms that are listed here.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.keywords import DATE_PARTS
from dbt_bcp.graph.syntax import to_term, to_tree
from dbt_bcp.graph.volatility import is_unlisted, is_volatile

# Functions that sqlglot writes under another name or as an operator, with the same arguments.
_RENAMED = frozenset(
    """btrim charindex concat date_add date_diff date_part dateadd datetrunc dayofmonth dayofweek
    dayofyear doy instr json_extract_string leftpad locate md5_hex mod position regexp_substr
    rightpad rlike sha1_hex sha2_hex strpos textlen timediff timestampadd timestampdiff to_varchar
    trimboth trimleft trimright trunc weekofyear""".split()  # noqa: SIM905
)
# Functions that it writes out by their definition.
_DEFINED = frozenset(
    """bigint boolean date decode div0 double float if iff iif int log10 log2 ltrim
    nullifzero nvl2 rtrim square string struct struct_pack timestamp
    zeroifnull""".split()  # noqa: SIM905
)
_SAME_TYPES = (
    "text string varchar varchar2 character varying",
    "char character",
    "int integer int4 int32 signed",
    "bigint int8 int64 long",
    "smallint int2 int16",
    "decimal numeric number dec",
    "double float8 float64 double precision",
    "boolean bool",
    "timestamp datetime timestampntz timestamp_ntz without time zone",
    "timestampltz timestamp_ltz",
    "timestamptz timestamp_tz timestamp with time zone",
    "blob bytea varbinary binary bytes",
)
_SAME_TYPES_IN = {
    "bigquery": ("int integer smallint tinyint bigint int64",),
    "clickhouse": ("float float32",),
    "duckdb": ("float float4 real", "char text"),
    "postgres": ("float double precision", "float4 real"),
    "redshift": ("float double precision", "float4 real"),
    "snowflake": ("float float4 float8 real double",),
    **dict.fromkeys(("databricks", "spark"), ("float real", "char string")),
}
_TYPE_WORDS = {"integer": "int", "numeric": "decimal"}
_DEFAULT_SIZES = {"duckdb": "18, 3)", "snowflake": "38, 0)"}
_NOT_SCALAR = (
    *(exp.AggFunc, exp.UDTF, exp.Explode, exp.Inline, exp.GenerateSeries),
    *(exp.Columns, exp.Star, exp.Query, exp.WithinGroup),
)
# What may follow a backslash. ClickHouse, like sqlglot, keeps one that starts no escape.
_ESCAPES = r"""\\[\\'"nrt]"""
_ESCAPES_IN = {"clickhouse": r"\\[^xbf0aveN/=`]", "mysql": rf"{_ESCAPES}|\\[%_]"}
# sqlglot trips over some SQL, such as a call with the wrong arguments.
TRIPS = (AttributeError, IndexError, KeyError, TypeError, ValueError)
_FAILURES = (SqlglotError, *TRIPS)
_PUNCTUATION = (TokenType.L_PAREN, TokenType.R_PAREN, TokenType.COMMA)
_NUMERIC_FORMAT = re.compile(r"(?i)([^a-z]|yy|mm|dd|hh|mi|ss|ff)+")
_PLAIN_KEY = re.compile(r"\$\.([A-Za-z_]\w*)")


def is_unit(word: str) -> bool:
    return word.upper() in DATE_PARTS


@lru_cache(maxsize=4096)
def parsed(sql: str, dialect: Dialect) -> exp.Expr | None:
    """Shared between callers, who must not change it."""
    try:
        return sqlglot.parse_one(sql, read=dialect.sqlglot, into=exp.Condition)
    except _FAILURES:
        return None


@lru_cache(maxsize=16384)
def survives_call(outline: str, dialect: Dialect) -> bool:
    """Aggregates and the like count as surviving, since no rule holds their text.

    >>> from dbt_bcp.graph.dialects import dialect_named
    >>> redshift = dialect_named("redshift")
    >>> survives_call("nvl(a, b)", redshift), survives_call("to_date(a, b, true)", redshift)
    (True, False)
    """
    tree = parsed(outline, dialect)
    if tree is None:
        return False
    written, printed = _words(outline, dialect), _words(_printed(tree, dialect), dialect)
    name = written[0]
    if name in _DEFINED or isinstance(tree, exp.Anonymous) or not all(map(is_scalar, tree.walk())):
        return True
    lost, gained = Counter(written) - Counter(printed), Counter(printed) - Counter(written)
    own_names = tree.sql_names() if isinstance(tree, exp.Func) else []
    if name in lost and (name in _RENAMED or name.upper() in own_names):
        lost.pop(name)
        gained -= Counter(printed[:1])
    return all(map(_is_syntax, lost + gained))


def _is_syntax(word: str) -> bool:
    """Whether it only stands between arguments, as in `substring(a from 2 for 3)`."""
    return word in ("from", "for", "in", "->", "->>", "%", "||")


def is_scalar(node: exp.Expr) -> bool:
    """Whether a rule may hold it, as none does an aggregate, a table function or a clock."""
    return not isinstance(node, _NOT_SCALAR) and not is_volatile(node) and not is_unlisted(node)


@lru_cache(maxsize=4096)
def survives_json_key(lookup: str, dialect: Dialect) -> bool:
    tree = parsed(lookup, dialect)
    return tree is None or _words(lookup, dialect) == _words(_printed(tree, dialect), dialect)


@lru_cache(maxsize=4096)
def survives_string(literal: str, dialect: Dialect) -> bool:
    r"""Snowflake reads `'\d'` as `d`, and sqlglot as a backslash and a `d`."""
    tree = parsed(literal, dialect)
    printed = _printed(tree, dialect) if tree else literal
    unexplained = re.sub(_ESCAPES_IN.get(dialect.name, _ESCAPES), "", literal)
    return printed == literal or "\\" not in unexplained


@lru_cache(maxsize=1024)
def survives_type(text: str, dialect: Dialect) -> bool:
    """Redshift's `text` has 256 bytes, and is printed as `varchar(max)`."""
    tree = parsed(f"cast(c0 as {text})", dialect)
    if not isinstance(tree, exp.Cast):
        return True
    (name, _, size), (new_name, _, new_size) = (
        spelling.lower().partition("(") for spelling in (text, tree.to.sql(dialect.sqlglot))
    )
    words = {*name.split(), *new_name.split()}
    groups = (*_SAME_TYPES, *_SAME_TYPES_IN.get(dialect.name, ()))
    if name.strip() != new_name and not any(words <= {*group.split()} for group in groups):
        return False
    if size and name.strip() == "float" != new_name:  # `real` takes no size
        return False
    if not size:
        return new_size in ("", _DEFAULT_SIZES.get(dialect.name))
    # Where sqlglot leaves out the length of text, the warehouse ignores it.
    return size.replace(" ", "") == new_size.replace(" ", "") or new_name in ("text", "string")


def _printed(tree: exp.Expr, dialect: Dialect) -> str:
    """As a rule would have it."""
    try:
        return to_tree(to_term(tree), dialect).sql(
            dialect.sqlglot, unsupported_level=ErrorLevel.IGNORE
        )
    except _FAILURES:
        return ""


def _words(sql: str, dialect: Dialect) -> list[str]:
    """Its tokens, with one spelling for each unit, format and JSON key."""
    words: list[str] = []
    for token in dialect.sqlglot.tokenize(sql):
        text = token.text
        if token.token_type in _PUNCTUATION:
            continue
        is_function = not words and sql[token.end + 1 :].lstrip().startswith("(")
        if is_unit(text) and not is_function:
            units = dialect.sqlglot.DATE_PART_MAPPING
            words.append(units.get(text.upper(), text).lower())
        elif token.token_type == TokenType.STRING:
            literal = sql[token.start : token.end + 1]
            is_exact = "\\" not in literal or survives_string(literal, dialect)
            words.append(repr(_plain_string(text, dialect) if is_exact else literal))
        else:
            words.append(_TYPE_WORDS.get(text.lower(), text.lower()) if words else text.lower())
    return words


def _plain_string(text: str, dialect: Dialect) -> str:
    formats = dialect.sqlglot.TIME_MAPPING
    if formats.get("mm") == formats.get("MM") == "%m" and _NUMERIC_FORMAT.fullmatch(text):
        return text.lower()
    key = _PLAIN_KEY.fullmatch(text)
    return key[1] if key and dialect.name in ("duckdb", "sqlite") else text
