"""A report as nested lines, written once and shown as text or as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.reports import markdown
from dbt_bcp.reports.screen import Screen, Span, Style, columns, current_screen, wrapped
from dbt_bcp.reports.text import visible, visible_lines

Format = Literal["text", "json", "markdown"]

_HANGING = " " * 4  # before the further rows of a line, which thus differ from the lines below it
_DEEPEST = 20  # further levels are not indented further


class Code(str):
    """SQL or a name, as opposed to prose."""


class Command(Code):
    """Something to type, which stays on one row."""


class Good(str):
    """Prose that a terminal shows in green."""


class Doubtful(str):
    """Prose that a terminal shows in yellow."""


class Bad(str):
    """Prose that a terminal shows in red."""


class Faint(str):
    """Prose that the eye may pass over."""


_STYLES: dict[type[str], Style] = {
    Code: "code",
    Command: "code",
    Good: "good",
    Doubtful: "doubtful",
    Bad: "bad",
    Faint: "faint",
}


class Line(Struct, frozen=True):
    """One line of a report, and the lines indented below it."""

    parts: tuple[str, ...]
    below: tuple[Line, ...] = ()
    aside: str = ""  # a second column where there is room, and otherwise a further row
    is_verbatim: bool = False  # SQL to copy, which is never wrapped


def line(*parts: str, below: Iterable[Line] = (), aside: str = "") -> Line:
    return Line(tuple(filter(None, parts)), tuple(below), aside)


def titled(title: str, lines: Iterable[Line]) -> list[Line]:
    """The lines under a heading, or nothing if there are none."""
    below = list(lines)
    return [line(title, ":", below=below)] if below else []


def at_most(limit: int | None, lines: Iterable[Line]) -> list[Line]:
    """The first lines, and a count of the rest, unless that count would stand for only one."""
    every = list(lines)
    if limit is None or len(every) <= limit + 1:
        return every
    return [*every[:limit], more(len(every) - limit)]


def more(count: int) -> Line:
    return line(Faint(f"and {count:,} more, which --verbose lists"))


def known_format(format: Format) -> Format:
    if format not in get_args(Format):
        raise BcpError(f"There is no format {format!r}. Pass 'text', 'json' or 'markdown'.")
    return format


def rendered(sections: Iterable[Sequence[Line]], format: Format) -> str:
    """The sections as text or Markdown, with a blank line between them."""
    if known_format(format) == "markdown":
        return _as_markdown(sections)
    screen = current_screen()
    return "\n\n".join("\n".join(_text(section, 0, screen)) for section in sections if section)


def _text(lines: Sequence[Line], depth: int, screen: Screen) -> Iterator[str]:
    indent = "  " * min(depth, _DEEPEST, screen.width // 5)
    for item in lines:
        if item.is_verbatim:
            yield indent + visible_lines("".join(item.parts))
        else:
            yield from (screen.painted(*row) for row in _rows(item, indent, screen.width))
        yield from _text(item.below, depth + 1, screen)


def _rows(item: Line, indent: str, width: int) -> list[list[Span]]:
    def span(part: str) -> Span:
        is_bold = bool(item.below) and not indent  # a heading
        return Span(part, _STYLES.get(type(part), "plain"), is_bold, isinstance(part, Command))

    def indented(spans: list[Span], first: str) -> list[list[Span]]:
        further = indent + _HANGING
        rows = wrapped(spans, width - len(first), width - len(further))
        return [[Span(further if index else first), *row] for index, row in enumerate(rows)]

    rows = indented([*map(span, item.parts)], indent)
    if item.aside:
        aside = Span(visible(item.aside), "faint")
        used = sum(columns(span.text) for span in rows[-1])
        start = min(max(used + 2, width // 2), width - columns(aside.text))
        if start >= used + 2:
            rows[-1] += [Span(" " * (start - used)), aside]
        else:
            rows += indented([aside], indent + _HANGING)
    return rows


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
