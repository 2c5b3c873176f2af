"""Helpers change how long a run takes, and nothing else."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from dbt_bcp import workers
from dbt_bcp.workers import Workers

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0)
    monkeypatch.setattr(workers, "TASKS_PER_SPAWN", 1)
    monkeypatch.setattr(workers, "can_fork", bool)


def square(number, folder, in_helper, caller, state):
    """The caller waits until a helper has had a task, so that each run has one."""
    if os.getpid() != caller:
        (folder / str(os.getpid())).touch()
        in_helper()
    while not any(folder.iterdir()):
        time.sleep(0.01)
    return number * number, state


def squares(folder, in_helper=int):
    tasks = [partial(square, number, folder, in_helper, os.getpid()) for number in range(40)]
    with closing(Workers(2, "caller", partial(str, "helper"))) as pool:
        found = sorted(pool.results(tasks))
    assert [(index, value) for index, (value, _) in found] == [(n, n * n) for n in range(40)]
    return {state for _, (_, state) in found}


def test_each_task_is_done_once_by_one_of_them(tmp_path):
    assert squares(tmp_path) == {"caller", "helper"}


@pytest.mark.parametrize("failure", [partial(os._exit, 1), partial(int, "no number")])
def test_the_tasks_of_a_helper_that_fails_are_done_by_the_caller(tmp_path, failure):
    assert squares(tmp_path, failure) == {"caller"}


def test_a_helper_that_cannot_start_is_done_without(monkeypatch):
    monkeypatch.setattr(sys, "executable", "no-such-python")
    with closing(Workers(4, "ab", str)) as pool:
        assert sorted(pool.results([len] * 9)) == [(index, 2) for index in range(9)]


@needs_signals
@pytest.mark.parametrize("forks", [False, True])
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_busy_helper_ends_with_its_parent(tmp_path, stop, forks):
    """The helper holds a pipe open, whose reader therefore sees when it has ended."""
    os.mkfifo(pipe := tmp_path / "pipe")
    (folder := tmp_path / "marks").mkdir()
    script = (
        f"import {__name__} as test; test.work_forever({str(folder)!r}, {str(pipe)!r}, {forks})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        with pipe.open() as held:
            parent.send_signal(getattr(signal, stop))
            assert held.read() == ""
        assert parent.wait() != 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_only_a_process_without_other_threads_is_forked():
    script = """
import threading
from dbt_bcp.helpers import Bystander, can_fork
from dbt_bcp.stack import with_deep_stack
Bystander(target=threading.Event().wait, daemon=True).start()
print(can_fork(), with_deep_stack(can_fork))
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(can_fork(), with_deep_stack(can_fork))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["True", "True", "False", "False"]


def work_forever(folder, pipe, forks):
    workers.PATIENCE, workers.TASKS_PER_SPAWN, workers.TASKS_PER_FORK = 0, 1, 1
    workers.can_fork = lambda: forks
    signal.signal(signal.SIGINT, signal.default_int_handler)
    squares(Path(folder), partial(hold_open, pipe))


def hold_open(pipe):
    os.open(pipe, os.O_WRONLY)
    while True:
        pass
