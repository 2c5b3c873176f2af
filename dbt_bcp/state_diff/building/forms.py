"""The forms that some SQL uses: whatever one warehouse may accept and another refuse.

Lowering reads `ifnull` as `coalesce`, and a trailing comma as nothing. Here every word, sign and
pair of them counts, so a spelling that nobody thought of is a form too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.brackets import DEPTHS
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.keywords import CONTEXTUAL, DATE_PARTS
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.reserved_words import is_reserved
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from dbt_bcp.state_diff import code_edits
from dbt_bcp.state_diff.building.constructs import constructs
from dbt_bcp.state_diff.building.slips import slips

_VALUES = (TokenType.STRING, TokenType.NUMBER, TokenType.IDENTIFIER)
# Any word may stand before the start of an operand, or after its end.
_OPERANDS = frozenset(("", "null", "true", "false", "*", "current_date", "current_timestamp"))
_STARTS = _OPERANDS | {"(", "[", "-", "case", "not", "exists", "interval", "array"}
_ENDS = _OPERANDS | {")", "]", "end", "asc", "desc", "first", "last", "all"}
# A bracket after these opens no call.
_CONNECTIVES = frozenset(
    """all and any as between by case distinct else except exclude exists filter from group having
    in intersect join lateral like not on or over qualify select then union using values when
    where""".split()  # noqa: SIM905
)
_ARITIES = ("no argument", "one argument", "two arguments", "three arguments", "more arguments")


def forms(sql: str, dialect: Dialect) -> frozenset[str] | None:
    """Each form in the words of a report, or None if the SQL does not parse.

    >>> from dbt_bcp.graph.dialects import dialect_named
    >>> sorted(forms("select nvl(a, 0) as b,", dialect_named("duckdb")))
    ['`,`', '`,` at the end', '`as`', '`nvl` with two arguments', '`select`']
    """
    try:
        with quiet_sqlglot():
            tokens = dialect.sqlglot.tokenize(sql)
            trees = parse(sql, dialect, tokens)
            if len(trees) != 1:
                return None
            return frozenset((*_of_query(tokens, trees[0], dialect), *_of_layout(sql)))
    except SqlglotError:
        return None


def _of_layout(sql: str) -> Iterator[str]:
    """Text that is pasted from a web page often has one."""
    if not sql.isascii() and any(word.isspace() for word in code_edits.tokens(sql)):
        yield "a space outside ASCII, such as a non-breaking one"


def _of_query(tokens: Sequence[Token], tree: exp.Expr, dialect: Dialect) -> Iterator[str]:
    names = {name.meta.get("start"): name for name in tree.find_all(exp.Identifier)}
    spelled = {name.name for name in names.values()}
    words = [_word(token, token.start in names, token.text in spelled) for token in tokens]
    yield from _wording(tokens, words, dialect)
    yield from slips(tokens, words, tree)
    yield from constructs(tree)
    for before, token in pairwise(tokens):
        if (name := names.get(token.start)) and not name.quoted:
            yield from _keyword_as_name(name, before, dialect)


def keyword_of(form: str) -> str:
    """A word that any SQL with this form has, in lower case; or nothing."""
    return form.split("`")[1].split()[-1] if "`" in form else ""


def _word(token: Token, is_name: bool, is_like_a_name: bool) -> str:
    """Nothing for a name or a plain literal."""
    kind = token.token_type
    if is_name or kind in _VALUES or (kind == TokenType.VAR and is_like_a_name):
        return ""
    if kind.name.endswith("_STRING"):
        return kind.name.lower()
    return " ".join(token.text.lower().split())


def _wording(tokens: Sequence[Token], words: Sequence[str], dialect: Dialect) -> Iterator[str]:
    types, previous = dialect.sqlglot.parser_class.TYPE_TOKENS, ""
    for index, (token, word) in enumerate(zip(tokens, words, strict=True)):
        is_call = word.isidentifier() and word not in _CONNECTIVES and _opens(tokens, index + 1)
        if is_call:
            yield f"`{word}` with {_arity(tokens, index + 1)}" + " after a dot" * (previous == ".")
        elif word and word not in "().;":
            yield f"`{word}`"
        if is_call or (token.token_type in types and word != "null"):
            word = ""
        if (
            previous not in _ENDS
            and word not in _STARTS
            and (word != ")" or previous in (",", "as"))
        ):
            yield f"`{previous} {word}`"
        previous = word


def _opens(tokens: Sequence[Token], index: int) -> bool:
    return index < len(tokens) and tokens[index].token_type == TokenType.L_PAREN


def _arity(tokens: Sequence[Token], opening: int) -> str:
    depth = commas = 0
    for index in range(opening, len(tokens)):
        kind = tokens[index].token_type
        depth += DEPTHS.get(kind, 0)
        commas += depth == 1 and kind == TokenType.COMMA
        if not depth:
            break
    return _ARITIES[min(commas + 1, len(_ARITIES) - 1) if index > opening + 1 else 0]


def _keyword_as_name(name: exp.Identifier, before: Token, dialect: Dialect) -> Iterator[str]:
    word, reserved = name.name.lower(), is_reserved(name.name, dialect.name)
    is_alias = isinstance(name.parent, exp.Alias) and name.arg_key == "alias"
    if is_alias and before.token_type != TokenType.ALIAS:
        known = (DATE_PARTS, CONTEXTUAL, dialect.sqlglot.tokenizer_class.KEYWORDS)
        if reserved or (len(word) > 2 and any(word.upper() in each for each in known)):
            yield f"`{word}` as an alias without AS"
    elif reserved and (is_alias or before.token_type == TokenType.DOT):
        yield f"`{word}` as a name after AS or a dot"
    elif reserved:
        is_of_a_table = isinstance(name.parent, (exp.Table, exp.TableAlias))
        is_table = name.arg_key == "table" or (is_of_a_table and name.arg_key == "this")
        yield f"`{word}` as the name of a {'table' if is_table else 'column'}"
    if word[:1].isdigit():
        yield "a name that starts with a digit"
