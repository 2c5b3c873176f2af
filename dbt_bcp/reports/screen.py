"""Text as a screen shows it: wrapped to its width, and in colour if it has any.

All of the tool's colours come from here, and are added after the text is made `visible`. So no name
or value can bring a control sequence of its own.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple

from dbt_bcp.reports.text import visible, visible_lines

Style = Literal["plain", "faint", "code", "good", "doubtful", "bad"]

# The terminal's own palette, which suits its background.
_CODES = {"plain": "", "faint": "2", "code": "36", "good": "32", "doubtful": "33", "bad": "31"}
_PATCH_STYLES: dict[str, Style] = {"+": "good", "-": "bad", "@": "code"}


class Span(NamedTuple):
    """Some text in one style."""

    text: str
    style: Style = "plain"
    is_bold: bool = False
    is_whole: bool = False  # no row ends within it


class Screen(NamedTuple):
    """The default is what a pipe, a file or a Python caller gets."""

    width: int = 100
    has_colour: bool = False

    def painted(self, *spans: Span) -> str:
        r"""
        >>> Screen(has_colour=True).painted(Span("FAIL", "bad"), Span(" \x1b[2J"))
        '\x1b[31mFAIL\x1b[0m \\x1b[2J'
        """
        return "".join(self._coloured(visible(span.text), span) for span in spans)

    def patch(self, patch: str) -> str:
        """A unified diff, with its line ends and tabs."""

        def coloured(line: re.Match[str]) -> str:
            return self._coloured(line[0], Span("", _PATCH_STYLES.get(line[0][0], "plain")))

        return re.sub(r"[^\r\n]+", coloured, visible_lines(patch))

    def _coloured(self, text: str, span: Span) -> str:
        codes = ";".join(filter(None, ("1" * span.is_bold, _CODES[span.style])))
        return f"\x1b[{codes}m{text}\x1b[0m" if self.has_colour and codes and text else text


_SCREEN: ContextVar[Screen | None] = ContextVar("screen", default=None)


def current_screen() -> Screen:
    return _SCREEN.get() or Screen()


@contextmanager
def drawn_on(screen: Screen) -> Iterator[None]:
    """The text reports that are made meanwhile are for this screen."""
    token = _SCREEN.set(screen)
    try:
        yield
    finally:
        _SCREEN.reset(token)


def wrapped(spans: Sequence[Span], first: int, rest: int) -> Iterator[list[Span]]:
    """Rows of so many columns. A longer word stays whole, so that a search still finds it.

    >>> spans = [Span("Now run "), Span("dbt build", is_whole=True), Span(", and wait.")]
    >>> ["".join(span.text for span in row) for row in wrapped(spans, 12, 14)]
    ['Now run', 'dbt build, and', 'wait.']
    """
    spans = [span._replace(text=visible(span.text)) for span in spans]
    text = "".join(span.text.replace(" ", "_") if span.is_whole else span.text for span in spans)
    start, end, room = 0, 0, first
    for word in re.finditer("[^ ]+", text):
        if end > start and columns(text[start : word.end()]) > room:
            yield list(_between(spans, start, end))
            start, room = word.start(), rest
        end = word.end()
    yield list(_between(spans, start, end))


def columns(text: str) -> int:
    """
    >>> columns("orders"), columns("注文"), columns("e\\N{COMBINING ACUTE ACCENT}")
    (6, 4, 1)
    """
    if text.isascii():
        return len(text)
    spacing = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in spacing)


def _between(spans: Sequence[Span], start: int, end: int) -> Iterator[Span]:
    for span in spans:
        if text := span.text[max(start, 0) : max(end, 0)]:
            yield span._replace(text=text)
        start, end = start - len(span.text), end - len(span.text)
