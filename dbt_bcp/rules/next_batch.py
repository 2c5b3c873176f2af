"""What a rule has to do with the next run of an incremental model or a snapshot."""

from __future__ import annotations

from dbt_bcp.graph.terms import (
    FALSE,
    TRUE,
    Exists,
    IfIncremental,
    Term,
    Watermark,
    run_of,
    runs_read,
    walk,
)
from dbt_bcp.rules.rule import Rule


def is_kind_of_run(term: Term) -> bool:
    """Whether it only says that a run is incremental, or that it is full, and picks no rows."""
    return isinstance(term, IfIncremental) and {*term.parts} == {TRUE, FALSE}


def batches_read(rule: Rule) -> tuple[str, ...]:
    """The nodes whose next batch the guard narrows the rule to."""
    return runs_read(*(term for term in rule.guard if not is_kind_of_run(term)))


def tables_looked_up(*terms: Term) -> tuple[str, ...]:
    """The nodes whose stored rows the terms read, for a watermark or for a match."""
    parts = (part for term in terms if term.reads_a_run for part in walk(term))
    reading = (
        p for p in parts if isinstance(p, Exists) or (isinstance(p, Watermark) and p.reads_this)
    )
    return tuple(dict.fromkeys(filter(None, map(run_of, reading))))
