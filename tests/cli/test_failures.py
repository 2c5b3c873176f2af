"""A failure of the machine, or a bug, is one message and exit status 2."""

import errno
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from dbt_bcp.api import cache
from dbt_bcp.cli import main, metrics
from dbt_bcp.errors import RAISE_INTERNAL_ERRORS
from dbt_bcp.stack import with_deep_stack
from tests.cli.command import bcp


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (MemoryError(), "not enough memory"),
        (ImportError("libz.so: failed to map segment from shared object"), "not enough memory"),
        (OSError(errno.ENOSPC, "No space left on device"), "Free some space"),
        (KeyError("x"), "a bug in dbt-bcp (KeyError: 'x'). Set BCP_RAISE_INTERNAL_ERRORS=1"),
    ],
)
def test_an_error_is_one_line(monkeypatch, capsys, error, words):
    def run(_):
        raise error

    monkeypatch.delenv(RAISE_INTERNAL_ERRORS)
    monkeypatch.setattr(metrics, "run", run)
    assert main(["metrics"]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert words in message


def test_a_stack_that_cannot_be_had_is_a_lack_of_memory(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    limit = sys.getrecursionlimit()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(MemoryError):
        with_deep_stack(int)
    assert sys.getrecursionlimit() == limit


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_report_on_a_full_disk(built_sample):
    command = [sys.executable, "-m", "dbt_bcp", "graph", "--project-dir", built_sample.root]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_a_cache_on_a_full_disk(sample, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(cache, "_read", lambda *_: {})
    monkeypatch.setattr(cache, "_write", write)
    done = bcp(sample, "propagate")
    assert done.status == 2
    assert "--no-cache" in done.err
