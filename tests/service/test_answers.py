"""Answers that requests share."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from dbt_bcp.service.answers import Answers


def test_the_answers_that_were_asked_for_last_are_kept():
    answers, work = Answers(most=2), count().__next__
    assert [answers.get(key, work) for key in "abacab"] == [0, 1, 0, 2, 0, 3]


def test_a_failure_is_not_kept():
    answers = Answers()
    with pytest.raises(ZeroDivisionError):
        answers.get("key", lambda: 1 / 0)
    assert answers.get("key", lambda: 1) == 1


def test_those_who_waited_through_a_change_share_one_new_answer():
    asked, has_begun, go_on = threading.Semaphore(0), threading.Event(), threading.Event()

    class Watched(Answers):
        def _now(self):
            now = super()._now()
            asked.release()
            return now

    def slowly():
        has_begun.set()
        go_on.wait()
        return "old"

    answers, work, always_new = Watched(), count().__next__, count().__next__
    with ThreadPoolExecutor(4) as pool:
        try:
            first = pool.submit(answers.get, "key", slowly, always_new)
            assert has_begun.wait(60)
            later = [pool.submit(answers.get, "key", work, always_new) for _ in range(3)]
            assert all(asked.acquire(timeout=60) for _ in range(2 + 3))  # the first reads it twice
            assert answers.get("another", lambda: "at once") == "at once"
        finally:
            go_on.set()
    assert [each.result() for each in (first, *later)] == ["old", 0, 0, 0]
    assert answers.get("key", work, always_new) == 1
