"""What a stream can show."""

from __future__ import annotations

import os
import sys
from typing import TextIO

from dbt_bcp.reports.screen import Screen

_NARROWEST, _WIDEST = 40, 120  # longer lines of prose are hard to read


def screen_of(stream: TextIO | None) -> Screen:
    """`NO_COLOR` comes before `FORCE_COLOR`, and both before what the stream is."""
    is_forced = os.environ.get("FORCE_COLOR", "") not in ("", "0", "false")
    has_colour = not os.environ.get("NO_COLOR") and (is_forced or takes_escapes(stream))
    if width := width_of(stream):
        return Screen(min(max(width, _NARROWEST), _WIDEST), has_colour)
    return Screen(has_colour=has_colour)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def takes_escapes(stream: TextIO | None) -> bool:
    """Whether it obeys the sequences for colour and for wiping a line. Windows' old one may not."""
    is_old_console = sys.platform == "win32" and not {"WT_SESSION", "TERM_PROGRAM"} & {*os.environ}
    kind = os.environ.get("TERM", "dumb" if is_old_console else "")
    return is_terminal(stream) and kind != "dumb"


def width_of(stream: TextIO | None) -> int | None:
    """None for what is no terminal, and for one that does not tell, as in some CI logs."""
    if stream is None or not stream.isatty():
        return None
    try:
        return os.get_terminal_size(stream.fileno()).columns or None
    except OSError:
        return None
