"""What a template prints when only some of its inputs are known."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from dbt_bcp.project.jinja.taint import NONE, Influence, Influences
from dbt_bcp.project.nodes import Node


class NotRenderedError(Exception):
    """Says why a model's SQL cannot be told, as a phrase such as "its Jinja does not parse"."""


class Unknown(Struct, frozen=True, eq=False):
    """A value that only dbt could work out. Two with one `key` are worked out in the same way."""

    key: int
    influences: Influences = NONE
    may_be_clause: bool = False  # it is made of SQL with words such as `or` and `union`
    owner: Unknown | None = None  # what it is an attribute or an item of


class Variable(Struct, frozen=True, eq=False):
    """A `var()` that nothing has looked into yet."""

    key: int
    name: str
    value: object  # a scalar, or an `Unknown`
    text: str | None  # what it prints, unless `--vars` or the environment says otherwise
    jinja: str | None  # a tag that gives the same text in a test of the root project


class Table(Struct, frozen=True, eq=False):
    """What `ref()`, `source()` or `this` gives."""

    key: int
    node: Node
    text: str
    is_this: bool = False


class Choice(Struct, frozen=True, eq=False):
    """What is printed if an unknown condition holds, and if it does not."""

    key: int
    condition: Unknown
    arms: tuple[Pieces, Pieces]
    size: int  # of both arms, with all the choices in them


Piece = str | Unknown | Variable | Table | Choice
Pieces = tuple[Piece, ...]


class Output(Struct, frozen=True, eq=False):
    """A string of which some piece is more than plain text."""

    pieces: Pieces


def environment(label: str) -> Influences:
    return frozenset([Influence("environment", label)])


def size(pieces: Pieces) -> int:
    """About how many characters the pieces hold. Each that is not text counts as a line."""
    return sum(
        len(p) if isinstance(p, str) else p.size if isinstance(p, Choice) else 80 for p in pieces
    )


def merged(pieces: Iterable[Piece]) -> Pieces:
    """The pieces with no text that is empty or next to other text.

    >>> merged(["a", "", " b"])
    ('a b',)
    """
    result: list[Piece] = []
    run: list[str] = []
    for piece in pieces:
        if isinstance(piece, str):
            run.append(piece)
        else:
            result += "".join(run), piece
            run = []
    return tuple(piece for piece in (*result, "".join(run)) if piece != "")
