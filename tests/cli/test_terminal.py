"""Colour, width and progress: on a terminal, and nowhere else."""

import fcntl
import os
import pty
import re
import struct
import sys
import termios
from contextlib import contextmanager

import pytest

from dbt_bcp.cli import progress
from dbt_bcp.cli.common import drawn_for
from dbt_bcp.reports.outline import Bad, Code, line, rendered

RULE = " and ".join(f"column_{number} > {number}" for number in range(12))


def report():
    return rendered([[line(Bad("FAIL "), Code(RULE), aside="from a_test\x1b[2J")]], "text")


@contextmanager
def terminal(columns):
    """The stream to write to, and the descriptor from which to read what it shows."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with os.fdopen(theirs, "w") as stream:
        yield stream, ours
    os.close(ours)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


def test_a_terminal_gets_colour_and_its_own_width_and_loses_no_word():
    with terminal(50) as (stream, _):
        drawn = drawn_for(stream, report)
    bare = re.sub(r"\x1b\[[\d;]*m", "", drawn)
    assert drawn.startswith("\x1b[31mFAIL") and "\x1b" not in bare
    assert max(map(len, bare.splitlines())) <= 50
    assert bare.split() == report().split() and RULE in " ".join(bare.split())


@pytest.mark.parametrize(("name", "value"), [("NO_COLOR", "1"), ("TERM", "dumb")])
def test_colour_can_be_refused(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with terminal(100) as (stream, _):
        assert drawn_for(stream, report) == report()


def test_a_file_gets_colour_only_by_force(monkeypatch, tmp_path):
    with (tmp_path / "log").open("w") as stream:
        assert "\x1b" not in drawn_for(stream, report)
        monkeypatch.setenv("FORCE_COLOR", "1")
        assert "\x1b[31m" in drawn_for(stream, report)


def test_progress_is_drawn_on_a_terminal_and_then_wiped(monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    with terminal(80) as (stream, shown):
        monkeypatch.setattr(sys, "stderr", stream)
        seen = b""
        with progress.ProgressLine("Following") as bar:
            bar.count(412, 1960)
            while b"Following: 412 of 1,960" not in seen:
                seen += os.read(shown, 1000)
        stream.write("end")
        stream.flush()
        while not seen.endswith(b"end"):
            seen += os.read(shown, 1000)
    assert seen.endswith(b"\r\x1b[Kend")


def test_a_log_gets_no_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    with progress.ProgressLine("Following") as bar:
        bar.count(1, 2)
    assert capsys.readouterr().err == "" and not bar.is_live
