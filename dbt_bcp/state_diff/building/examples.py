"""Which forms a dialect is known to accept or to refuse, from the SQL in `examples.txt`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.state_diff.building.forms import forms


class Example(NamedTuple):
    """A query, and the engines that are known to run it or to refuse it."""

    sql: str
    marks: frozenset[str]

    def runs_on(self, dialect: Dialect) -> bool | None:
        """None if that is not known."""
        engine = dialect.functions_of
        if f"-{engine}" in self.marks:
            return False
        is_listed = not self.marks.isdisjoint(("all", engine, dialect.name))
        return True if is_listed and f"?{engine}" not in self.marks else None


def examples() -> Iterator[Example]:
    marks = frozenset[str]()
    for line in files(__package__).joinpath("examples.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            marks = frozenset(line.strip("[]").split())
        elif line and not line.startswith("#"):
            yield Example(line, marks)


@cache
def accepted(dialect: Dialect) -> frozenset[str]:
    return frozenset[str]().union(*_forms(dialect, that_run=True))


@cache
def refused(dialect: Dialect) -> frozenset[str]:
    """The forms to blame for the examples that fail: all that no running example has."""
    return frozenset[str]().union(*_forms(dialect, that_run=False)) - accepted(dialect)


def _forms(dialect: Dialect, that_run: bool) -> Iterator[frozenset[str]]:
    chosen = (each for each in examples() if each.runs_on(dialect) is that_run)
    return (forms(example.sql, dialect) or frozenset() for example in chosen)
