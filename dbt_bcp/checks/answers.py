"""What has come back from the warehouse so far, and what is still to be asked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.check_results import SampleRow
from dbt_bcp.checks.jobs import KEY_PREFIX, Job, Task

# dbt's own headings, and the lines of SQL and the stack trace that follow the cause.
_HEADING = re.compile(r"(Encountered an error:|\w+ Error( in (test|sql_operation) .*)?)")
_TRAILER = re.compile(r"LINE \d+:|> (in macro|called by) |compiled code at |\tat |JVM stacktrace")
_ADDED = re.compile(rf"{KEY_PREFIX}(\d+|rows)", re.IGNORECASE)


class Answer(Struct):
    """What the warehouse has said of one rule. The rule has not passed unless `failures` is 0."""

    failures: int | None = None
    rows: tuple[SampleRow, ...] | None = None
    quarantine: str | None = None
    skipped: str | None = None
    sample_error: str | None = None
    quarantine_error: str | None = None
    error: str | None = None

    def hear(self, event: Mapping[str, Any]) -> None:
        """Takes in one of the events that `jobs.sql` logs."""
        match event:
            case {"event": "counted", "failures": failures}:
                # Should the table be repaired before a second attempt, the rule still failed.
                self.failures = self.failures or failures
            case {"event": "sampled", "columns": columns, "rows": rows}:
                own = [(i, c) for i, c in enumerate(columns) if not _ADDED.fullmatch(c)]
                self.rows = tuple({column: row[i] for i, column in own} for row in rows)
            case {"event": "quarantined", "table": table}:
                self.quarantine = table
            case {"event": "skipped", "ceiling": {"label": label, "table": None}}:
                self.skipped = (
                    f"{label} requires a partition filter, so it cannot be counted for its "
                    "max_rows: give it a `where`, or run `dbt docs generate`"
                )
            case {"event": "skipped", "ceiling": {"label": label, "rows": most}}:
                self.skipped = f"{label} has more rows than its max_rows of {most:,}"

    def remaining(self, task: Task) -> Task | None:
        """What is left to do of a task."""
        if self.skipped or self.failures == 0:
            return None
        left = replace(
            task,
            sample=task.sample if self.rows is None else 0,
            quarantine=task.quarantine and self.quarantine is None,
        )
        return left if self.failures is None or left.sample or left.quarantine else None

    def set_error(self, left: Task, message: str) -> None:
        """Sets the error of the first step that is left: count, sample or quarantine."""
        if self.failures is None:
            self.error = message
        elif left.sample:
            self.sample_error = message
        else:
            self.quarantine_error = message


def unfinished(job: Job, answers: Mapping[str, Answer]) -> Job | None:
    """The job with only the steps that have no answer yet. None if there are none."""
    tasks = tuple(filter(None, (answers[task.name].remaining(task) for task in job.tasks)))
    return replace(job, tasks=tasks) if tasks else None


def split(job: Job) -> Iterator[Job]:
    """Jobs so small that one's error can hide nothing else."""
    for task in job.tasks:
        has_both = task.sample and task.quarantine
        steps = [replace(task, quarantine=False), replace(task, sample=0)] if has_both else [task]
        yield from (replace(job, tasks=(step,)) for step in steps)


def cause(message: str) -> str:
    r"""The warehouse's own words, on one line.

    >>> cause('Runtime Error in test job_1 (tests/job_1.sql)\n  No column "x"\n\n  LINE 3: x')
    'No column "x"'
    """
    lines = (line.strip() for line in _TRAILER.split(message)[0].splitlines())
    text = " ".join(line for line in lines if line and not _HEADING.fullmatch(line))
    return (text or " ".join(message.split()))[:600]
