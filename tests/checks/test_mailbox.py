"""Letters reach a reader that opens the file anew for each, and nothing waits for a dead one."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dbt_bcp.checks.mailbox import Mailbox

needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
LONG = b"x" * 1_000_000  # more than a pipe holds


@pytest.fixture
def path(tmp_path):
    threads = set(threading.enumerate())
    yield tmp_path / "request.json"
    assert set(threading.enumerate()) <= threads


@needs_pipes
def test_a_reader_sleeps_until_there_is_a_letter(path):
    mailbox = Mailbox(path)
    assert path.is_fifo()
    with ThreadPoolExecutor(1) as reader:
        for letter in (LONG, b"short"):
            read = reader.submit(path.read_bytes)
            mailbox.post(letter)
            assert read.result() == letter
    mailbox.withdraw()


@needs_pipes
def test_the_last_letter_is_for_the_waiting_reader_and_all_later_ones(path):
    mailbox = Mailbox(path)
    os.link(path, opened := path.with_name("opened"))  # as a reader that is in `open` holds it
    mailbox.post(LONG)
    mailbox.post_last(b"last")
    assert [each.read_bytes() for each in (opened, path, path)] == [b"last"] * 3
    mailbox.withdraw()


@needs_pipes
def test_a_reader_may_die_before_or_in_the_middle_of_a_letter(path):
    mailbox = Mailbox(path)
    mailbox.post(LONG)
    with path.open("rb") as file:
        file.read(1)
    mailbox.post(LONG)
    mailbox.post_last(b"last")
    mailbox.withdraw()


def test_without_named_pipes_it_is_a_plain_file(path, monkeypatch):
    monkeypatch.delattr(os, "mkfifo", raising=False)
    mailbox = Mailbox(path)
    mailbox.post(b"first")
    assert path.read_bytes() == path.read_bytes() == b"first"
    mailbox.post_last(b"last")
    mailbox.withdraw()
    assert path.read_bytes() == b"last"
