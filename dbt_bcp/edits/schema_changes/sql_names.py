"""Column names in the pieces of SQL that YAML holds: test arguments, expressions and configs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.evolution.rewriting.splices import Splice, spliced
from dbt_bcp.graph.dialects import Dialect

_JINJA = re.compile(r"(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}")
_NO_NAMES = (TokenType.STRING, TokenType.NUMBER, TokenType.NATIONAL_STRING, TokenType.RAW_STRING)
_MERGED_TABLES = ("DBT_INTERNAL_DEST", "DBT_INTERNAL_SOURCE")


def names_in(sql: str, dialect: Dialect, aliases: bool = False) -> Iterator[tuple[str, int, int]]:
    """Each word that can be a column, normalized, with its place. Jinja is passed over."""
    plain = _JINJA.sub(lambda match: "0".ljust(len(match[0])), sql)
    try:
        tokens = dialect.sqlglot.tokenize(plain)
    except SqlglotError:
        return
    kinds = [None, *(token.token_type for token in tokens), None]
    keys = {token.start for token in _keys_of_documents(tokens, dialect)}
    fields = set(keys)
    if TokenType.SELECT not in kinds:  # so no name is a table's alias
        fields.update(token.start for token in _fields(tokens))
        yield from (found for found in _structs_and_fields(tokens, dialect) if found[1] not in keys)
    for before, token, after in zip(kinds, tokens, kinds[2:], strict=False):
        is_type = before == TokenType.DCOLON or (before == TokenType.ALIAS and not aliases)
        if token.token_type in _NO_NAMES or is_type or token.start in fields:
            continue
        if after not in (TokenType.DOT, TokenType.L_PAREN, TokenType.STRING):
            is_quoted = token.token_type == TokenType.IDENTIFIER
            yield dialect.normalize(token.text, is_quoted), token.start, token.end + 1


def _fields(tokens: list[Token]) -> Iterator[Token]:
    """The `lat` of `geo.lat`, but not of `{{ model }}.lat` or `DBT_INTERNAL_DEST.lat`."""
    for holder, dot, token in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_table = holder.token_type == TokenType.NUMBER or holder.text.upper() in _MERGED_TABLES
        if dot.token_type == TokenType.DOT and not is_table:
            yield token


def _keys_of_documents(tokens: list[Token], dialect: Dialect) -> Iterator[Token]:
    """Both names after the colon of `doc:geo.lat`."""
    is_key = False
    for holder, mark, token in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if mark.token_type == TokenType.COLON:  # in `{'a': b}` it stands before a value
            has_paths = dialect.sqlglot.parser_class.COLON_IS_VARIANT_EXTRACT
            is_key = has_paths and holder.token_type not in _NO_NAMES
        elif TokenType.DOT not in (mark.token_type, token.token_type):
            is_key = False
        if is_key:
            yield token


def paths_to(parts: Sequence[str], dialect: Dialect, is_quoted: bool = False) -> list[str]:
    """`geo` and `geo.lat`, spelled as messages have them."""
    names = [dialect.normalize(parts[0], is_quoted), *(part.lower() for part in parts[1:])]
    return [*accumulate(names, "{}.{}".format)]


def _structs_and_fields(tokens: list[Token], dialect: Dialect) -> Iterator[tuple[str, int, int]]:
    """In `geo.lat`: the column `geo`, and `geo.lat` at the place of `lat`."""
    chains: list[list[Token]] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        if before and before.token_type == TokenType.DOT and chains:
            chains[-1].append(token)
        elif token.token_type == TokenType.L_PAREN and chains:
            chains[-1] = []  # a function, and its schema
        elif token.token_type != TokenType.DOT:
            chains.append([token])
    for chain in (chain for chain in chains if len(chain) > 1):
        is_quoted = chain[0].token_type == TokenType.IDENTIFIER
        paths = paths_to([token.text for token in chain], dialect, is_quoted)
        yield from ((path, t.start, t.end + 1) for path, t in zip(paths, chain, strict=True))


def with_new_names(
    sql: str, renames: Mapping[str, ResolvedEvent], dialect: Dialect, aliases: bool = False
) -> str:
    splices = []
    for name, start, end in names_in(sql, dialect, aliases):
        if change := renames.get(name):
            is_quoted = sql[start] in '"`' and change.spelling.isidentifier()
            new = f"{sql[start]}{change.new_name}{sql[start]}" if is_quoted else change.spelling
            splices.append(Splice(start, end, new))
    return spliced(sql, dict.fromkeys(splices))


def as_compiled(sql: str, compiled: str, splices: Sequence[Splice]) -> set[str]:
    """A piece of YAML's SQL with the splices that fall on each of its copies in the compiled SQL.

    >>> as_compiled("a < {{ x }}.a", "select a < t.a", [Splice(13, 14, "b")])
    {'a < {{ x }}.b'}
    """
    edges = [0, *(edge for tag in _JINJA.finditer(sql) for edge in tag.span()), len(sql.rstrip())]
    pieces = list(zip(edges[::2], edges[1::2], strict=True))
    pattern = ".*?".join(f"({re.escape(sql[start:end])})" for start, end in pieces)
    return {
        spliced(
            sql,
            (
                splice._replace(start=splice.start + shift, end=splice.end + shift)
                for group, (start, _) in enumerate(pieces, 1)
                for shift in [start - match.start(group)]
                for splice in splices
                if match.start(group) <= splice.start and splice.end <= match.end(group)
            ),
        )
        for match in re.finditer(pattern, compiled, re.DOTALL)
    }
