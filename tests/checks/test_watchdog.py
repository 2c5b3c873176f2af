"""However `check` ends, the dbt that it started ends too."""

import os
import signal
import subprocess
import sys

import pytest

# A wrapper around a program that is stuck. The pipe is open for as long as either of them lives.
STUCK_DBT = """#!/bin/sh
exec 3> "$ALIVE"
sh -c "echo started >&3; sleep 60; echo survived >&3"
echo done
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])
def test_a_killed_check_leaves_no_dbt_running(compiled, tmp_path, name):
    number, dbt, alive, scratch = getattr(signal, name), *(tmp_path / n for n in "abc")
    dbt.write_text(STUCK_DBT)
    dbt.chmod(0o755)
    os.mkfifo(alive)
    scratch.mkdir()
    # A test run in the background inherits signals that are ignored.
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"
        "from dbt_bcp.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, "check", "--no-store", "--dbt", dbt]
    environment = {**os.environ, "ALIVE": str(alive), "TMPDIR": str(scratch)}
    with (
        subprocess.Popen([*command, "--project-dir", compiled.root], env=environment) as check,
        alive.open() as pipe,
    ):
        assert pipe.readline() == "started\n"
        check.send_signal(number)
        assert pipe.read() == ""
    if name != "SIGKILL":
        assert (check.returncode, [*scratch.iterdir()]) == (128 + number, [])


KILLED_AT_ONCE = """
import os, signal, subprocess
from dbt_bcp.checks.watchdog import watched

def start(**options):
    subprocess.Popen(["sh", "-c", "sleep 30; echo survived"], **options)
    os.kill(os.getpid(), signal.SIGKILL)

with watched(start):
    pass
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_process_is_watched_from_its_start():
    command = [sys.executable, "-c", KILLED_AT_ONCE]
    ended = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    assert (ended.returncode, ended.stdout) == (-signal.SIGKILL, b"")


SIGNALLED_IN_A_FORK = """
import os, signal, sys
from pathlib import Path
from dbt_bcp.checks.dbt import Dbt, DbtOptions

signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
folder = Path(sys.argv[1])
Dbt(DbtOptions(executable="true"), folder).run([], folder, folder, print, {})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_signal_that_comes_while_dbt_is_forked_is_not_lost(tmp_path):
    ended = subprocess.run([sys.executable, "-c", SIGNALLED_IN_A_FORK, tmp_path], check=False)
    assert ended.returncode == 143
