"""The parts of a message that depend on where it is read: in a terminal, or on the web page.

The page has no flags, and shows no scenario file. So code that the server can reach names a flag of
dbt-bcp only in a `Phrase`, or in a whole command to run. `tests/test_phrases.py` checks that.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_is_for_page = ContextVar("is_for_page", default=False)


@dataclass(frozen=True)
class Phrase:
    """Becomes text when it is formatted, so keep that text out of constants and of files.

    >>> advice = Phrase("Pass --policy.", page="Choose a policy.")
    >>> with for_the_page():
    ...     f"{advice}"
    'Choose a policy.'
    >>> f"{advice}"
    'Pass --policy.'
    """

    terminal: str
    page: str

    def __str__(self) -> str:
        return self.page if _is_for_page.get() else self.terminal


@contextmanager
def for_the_page() -> Iterator[None]:
    token = _is_for_page.set(True)
    try:
        yield
    finally:
        _is_for_page.reset(token)


SERVE_THE_PROJECT = "Start the server in the dbt project's folder."
NAME_THE_PROJECT = Phrase("Pass --project-dir.", page=SERVE_THE_PROJECT)
POINT_AT_A_PROJECT = Phrase("Point --project-dir at a dbt project.", page=SERVE_THE_PROJECT)
