"""A Jinja template as a tree of text, tags and blocks, each with its place in the source."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from jinja2 import Environment

MAX_DEPTH = 50

_BLOCKS = ("if", "for", "call", "filter", "with", "macro", "test", "snapshot", "block")
_SILENT_CALLS = ("config", "log", "print", "exceptions")


class Text(Struct, frozen=True, eq=False):
    """Text that is copied to the output, after whitespace control."""

    start: int
    text: str


class Tag(Struct, frozen=True, eq=False):
    """One `{{ ... }}` or `{% ... %}`."""

    start: int
    end: int
    keyword: str  # `if`, `set`, ...; empty for `{{ ... }}`
    tokens: tuple[str, ...]  # after the keyword; a string keeps its quotes

    @property
    def callee(self) -> str | None:
        """The name that is called, where the whole tag is one call: `ref` in `ref('a')`."""
        depth = 0
        for index, token in enumerate(self.tokens):
            depth += (token == "(") - (token == ")")
            if token == ")" and depth == 0:
                name = self.tokens[: self.tokens.index("(")]
                whole = index == len(self.tokens) - 1 and set(name[1::2]) <= {"."}
                return "".join(name) if whole else None
        return None

    @property
    def is_silent(self) -> bool:
        """Whether it only configures, logs or raises."""
        return (self.callee or "").partition(".")[0] in _SILENT_CALLS

    @property
    def prints(self) -> bool:
        return not self.keyword and not self.is_silent


class BlockBranch(Struct, frozen=True, eq=False):
    """An opening, `elif` or `else` tag, and the parts up to the next of its block."""

    tag: Tag
    body: tuple[Part, ...]


class Block(Struct, frozen=True, eq=False):
    """A statement with a body, and its `elif` and `else` branches."""

    branches: tuple[BlockBranch, ...]

    @property
    def tag(self) -> Tag:
        return self.branches[0].tag


Part = Text | Tag | Block


@lru_cache(maxsize=2048)
def parse_template(source: str) -> tuple[Part, ...] | None:
    """The parts of `source`, whose line ends are `\\n`. None if it is not valid Jinja."""
    from jinja2 import TemplateSyntaxError

    try:
        parts, unmatched = _body(_lex(source), 0)
    except (TemplateSyntaxError, ValueError):
        return None
    return None if unmatched else parts


def walk(parts: tuple[Part, ...]) -> Iterator[Text | Tag]:
    """All text and tags, at any depth, in source order."""
    for part in parts:
        if isinstance(part, Block):
            for branch in part.branches:
                yield branch.tag
                yield from walk(branch.body)
        else:
            yield part


@cache
def _environment() -> Environment:
    from jinja2 import Environment

    return Environment(keep_trailing_newline=True)


def _lex(source: str) -> Iterator[Text | Tag]:
    cursor = start = 0
    tokens: list[str] = []
    for _, kind, value in _environment().lex(source):
        at = source.index(value, cursor)  # the lexer drops the whitespace before `{%-`
        cursor = at + len(value)
        if kind == "data":
            if value:
                yield Text(at, value)
        elif kind in ("variable_begin", "block_begin"):
            start, tokens = at, []
        elif kind == "variable_end":
            yield Tag(start, at + len(value.rstrip()), "", tuple(tokens))
        elif kind == "block_end":
            keyword, *arguments = tokens
            yield Tag(start, at + len(value.rstrip()), keyword, tuple(arguments))
        elif kind != "whitespace":
            tokens.append(value)


def _body(stream: Iterator[Text | Tag], depth: int) -> tuple[tuple[Part, ...], Tag | None]:
    """The parts up to the tag that ends a branch, and that tag."""
    parts: list[Part] = []
    for item in stream:
        if isinstance(item, Text):
            parts.append(item)
        elif item.keyword in ("elif", "else") or item.keyword.startswith("end"):
            return tuple(parts), item
        elif item.keyword in _BLOCKS or (item.keyword == "set" and not _assigns(item)):
            parts.append(_block(item, stream, depth + 1))
        else:
            parts.append(item)
    return tuple(parts), None


def _assigns(tag: Tag) -> bool:
    """`{% set x = 1 %}`, as against `{% set x | indent(width=2) %}...{% endset %}`."""
    return next((token for token in tag.tokens if token in ("=", "|")), None) == "="


def _block(opening: Tag, stream: Iterator[Text | Tag], depth: int) -> Block:
    if depth > MAX_DEPTH:
        raise ValueError("nested too deeply")
    branches = []
    tag: Tag | None = opening
    while tag is not None and not tag.keyword.startswith("end"):
        body, following = _body(stream, depth)
        branches.append(BlockBranch(tag, body))
        tag = following
    if tag is None or tag.keyword != f"end{opening.keyword}":
        raise ValueError(f"{opening.keyword} is not closed")
    return Block(tuple(branches))
