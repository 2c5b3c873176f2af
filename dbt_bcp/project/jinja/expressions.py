"""The outline of a Jinja expression, from its tokens: arguments, alternatives and literals."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise

Tokens = tuple[str, ...]

_DEPTH_CHANGES = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}


def split(tokens: Tokens, separator: str) -> list[Tokens]:
    """At each separator outside brackets. Empty pieces are left out.

    >>> split(tuple("f(a,b),c,"), ",")
    [('f', '(', 'a', ',', 'b', ')'), ('c',)]
    """
    cuts = [-1, *(i for i in _outside_brackets(tokens) if tokens[i] == separator), len(tokens)]
    pieces = (tokens[start + 1 : end] for start, end in pairwise(cuts))
    return [piece for piece in pieces if piece]


def enclosed(tokens: Tokens) -> Tokens:
    """What the bracket that opens these tokens holds."""
    following = next((index for index in _outside_brackets(tokens) if index), len(tokens))
    return tokens[1 : following - 1]


def inside(tokens: Tokens, bracket: str) -> Tokens | None:
    """What the expression holds, if it is all in one such bracket."""
    is_whole = tokens[:1] == (bracket,) and len(enclosed(tokens)) == len(tokens) - 2
    return tokens[1:-1] if is_whole else None


def alternatives(tokens: Tokens) -> list[Tokens]:
    """The expressions among which it chooses. A missing `else` gives an empty one.

    >>> alternatives(tuple("( a if x else b if y )".split()))
    [('a',), ('b',), ()]
    """
    if (held := inside(tokens, "(")) is not None and len(split(held, ",")) == 1:
        return alternatives(held)
    places = {tokens[index]: index for index in reversed([*_outside_brackets(tokens)])}
    if "if" not in places:
        return [tokens]
    otherwise = tokens[places["else"] + 1 :] if "else" in places else ()
    return [*alternatives(tokens[: places["if"]]), *alternatives(otherwise)]


def string(tokens: Sequence[str]) -> str | None:
    """The value of an expression that is one string."""
    if len(tokens) != 1 or tokens[0][0] not in "'\"":
        return None
    if "\\" not in tokens[0]:
        return tokens[0][1:-1]
    try:
        return str(ast.literal_eval(tokens[0].replace("\n", "\\n")))
    except (SyntaxError, ValueError):
        return None


def strings(tokens: Sequence[str]) -> list[str]:
    """Each string in an expression, as it is spelt between its quotes."""
    return [token[1:-1] for token in tokens if token[0] in "'\""]


def _outside_brackets(tokens: Tokens) -> Iterator[int]:
    """The indexes of the tokens that no bracket holds. An opening bracket is among them."""
    depth = 0
    for index, token in enumerate(tokens):
        if depth == 0:
            yield index
        depth += _DEPTH_CHANGES.get(token, 0)
