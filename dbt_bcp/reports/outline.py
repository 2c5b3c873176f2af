"""A report as nested lines, written once and shown as text or as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.reports import markdown
from dbt_bcp.reports.text import cut, cut_middle, visible, visible_lines

Format = Literal["text", "json", "markdown"]

WIDTH = 100
_ASIDE = 64  # the column at which a short aside starts
_DEEPEST = 20  # further levels are not indented further


class Code(str):
    """SQL or a name, as opposed to prose."""


class Line(Struct, frozen=True):
    """One line of a report, and the lines indented below it."""

    parts: tuple[str, ...]
    below: tuple[Line, ...] = ()
    aside: str = ""  # a second column; as text, a line that has one is cut to fit, not wrapped
    is_verbatim: bool = False  # SQL to copy, which is never wrapped


def line(*parts: str, below: Iterable[Line] = (), aside: str = "") -> Line:
    return Line(tuple(filter(None, parts)), tuple(below), aside)


def titled(title: str, lines: Iterable[Line]) -> list[Line]:
    """The lines under a heading, or nothing if there are none."""
    below = list(lines)
    return [line(f"{title}:", below=below)] if below else []


def known_format(format: Format) -> Format:
    if format not in get_args(Format):
        raise BcpError(f"There is no format {format!r}. Pass 'text', 'json' or 'markdown'.")
    return format


def rendered(sections: Iterable[Sequence[Line]], format: Format) -> str:
    """The sections as text or Markdown, with a blank line between them."""
    if known_format(format) == "markdown":
        return _as_markdown(sections)
    return "\n\n".join("\n".join(_text(section, 0)) for section in sections if section)


def _text(lines: Sequence[Line], depth: int) -> Iterator[str]:
    indent = "  " * min(depth, _DEEPEST)
    for item in lines:
        text = visible("".join(item.parts))
        if item.is_verbatim:
            yield indent + visible_lines("".join(item.parts))
        elif item.aside:
            aside = cut_middle(visible(item.aside), WIDTH // 2)
            room = min(_ASIDE, WIDTH - len(aside)) - 2
            yield f"{indent}{cut(text, room - len(indent))}".ljust(room) + f"  {aside}"
        else:
            yield textwrap.fill(
                text,
                WIDTH,
                initial_indent=indent,
                subsequent_indent=f"{indent}    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        yield from _text(item.below, depth + 1)


def _as_markdown(sections: Iterable[Sequence[Line]]) -> str:
    blocks = []
    for section in sections:
        for item in section:
            blocks.append(f"### {_inline(item)}" if item.below else _inline(item))
            blocks.append("\n".join(_bullets(item.below, 0)))
    return markdown.blocks(*blocks)


def _bullets(lines: Sequence[Line], depth: int) -> Iterator[str]:
    for item in lines:
        words = _inline(item)
        if item.is_verbatim:
            block = markdown.fenced(visible_lines("".join(item.parts)), "sql")
            words = textwrap.indent(block, "  " * (depth + 1), lambda _: True).lstrip()
        yield f"{'  ' * depth}- {words}"
        yield from _bullets(item.below, depth + 1)


def _inline(item: Line) -> str:
    parts = (*item.parts, item.aside and f" {item.aside}")
    return inline_markdown(type(part)(visible(part)) for part in parts).strip()


def inline_markdown(parts: Iterable[str]) -> str:
    """Prose is escaped and keeps a space at either end; `Code` goes in backticks.

    >>> inline_markdown(["drop ", Code("orders.id"), " from <all>"])
    'drop `orders.id` from &lt;all&gt;'
    """

    def written(part: str) -> str:
        if isinstance(part, Code):
            return markdown.code(part)
        before = " " if part.startswith(" ") else ""
        after = " " if part.endswith(" ") and not part.isspace() else ""
        return f"{before}{markdown.text(part)}{after}"

    return "".join(map(written, parts))
