"""Running jobs with as few starts of dbt as will do, since starting it is most of the cost.

1. `dbt compile --inline`, in the user's project. Only there do `ref()`, `source()` and `var()` mean
   what they do in a test. It runs no hooks, and reuses a copy of the parse cache. It renders every
   job and then runs them, which is usually the end.
2. Jinja cannot catch an error, and has no threads. So what is left, after an error or because it
   would take long, becomes `dbt test` in a scratch project, one test a job.
3. A job that fails there is split, and its parts are run likewise.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from msgspec.structs import replace

from dbt_bcp.checks.answers import Answer, cause, split, unfinished
from dbt_bcp.checks.dbt import Dbt, copy_parse_cache, script
from dbt_bcp.checks.ephemerals import compiled
from dbt_bcp.checks.jobs import Check, Job, jobs_for
from dbt_bcp.errors import BcpError
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import Progress
from dbt_bcp.rules.render.runs import RUN_MACROS

Alarm = Callable[[str, int], None]  # a rule that was just found violated, and its failures

RESTART_SECONDS = 20  # the saving that is worth another start of dbt
LARGEST_PLAN = 400_000  # characters; a process's environment holds 1 MB on macOS
_LARGEST_VARIABLE = 30_000  # and one variable 32 KB on Windows


class Session:
    """One `check`: runs its rules through dbt, and collects their `answers` by name."""

    def __init__(
        self, project: Project, root: Path, dbt: Dbt, progress: Progress, full_refresh: bool = False
    ) -> None:
        self._project, self._root, self._dbt, self._progress = project, root, dbt, progress
        self._full_refresh = full_refresh
        self._batched: list[str] = []  # the nodes whose next batch a rule reads
        self._profile = self.target = ""
        self._alarm: Alarm = lambda name, failures: None
        self._rendered: list[Job] = []
        self._running: int | None = None  # its index in `_rendered`
        self._settled: set[str] = set()
        self._starting_since: float | None = None
        self.answers: dict[str, Answer] = {}
        self.next_runs: dict[str, str] = {}  # "incremental" or "gone", by node; no entry if full
        self.starts = 0
        self.startup_seconds = 0.0  # from each start of dbt until it is first heard from

    def run(self, checks: Sequence[Check], alarm: Alarm) -> None:
        """Raises `BcpError` if dbt cannot read the project or connect, and no rule has run."""
        self.answers, self._alarm = {check.name: Answer() for check in checks}, alarm
        if not checks:
            return
        self._batched = sorted({node for check in checks for node in check.runs})
        self._progress(0, len(checks))
        with TemporaryDirectory(prefix="dbt_bcp_") as folder:
            scratch, left = Path(folder), list[Job]()
            copy_parse_cache(self._project, self._root, scratch)
            for batch in _batches(jobs_for(self._project, checks)):
                runs = not left and all(e.sql for job in batch for e in job.ephemerals)
                rendered, failed = self._run_inline(batch, scratch, runs)
                for index, job in enumerate(rendered):
                    if to_do := unfinished(_with_compiled(job, scratch / "target"), self.answers):
                        left += split(to_do) if index == failed else [to_do]
            attempt = 0
            while left:
                attempt += 1
                left = list(self._run_as_tests(left, scratch / f"attempt_{attempt}"))

    def _run_inline(
        self, jobs: Sequence[Job], scratch: Path, runs: bool
    ) -> tuple[list[Job], int | None]:
        """Renders the jobs, and runs them if `runs`. Returns them, and a failed one's index."""
        plan = _json(
            {
                "jobs": jobs,
                "runs": runs,
                "batched": self._batched,
                "restart_seconds": RESTART_SECONDS,
                "quarantine_schema": self._project.config.handlers.quarantine_schema,
            }
        )
        parts = [plan[i : i + _LARGEST_VARIABLE] for i in range(0, len(plan), _LARGEST_VARIABLE)]
        environment = {f"BCP_PLAN_{index}": part for index, part in enumerate(parts)}
        environment["BCP_PLAN_PARTS"] = str(len(parts))
        # In a variable too, since a Windows command line is short and cannot hold a line end.
        environment["BCP_SCRIPT"] = script("jobs.sql") + RUN_MACROS + script("inline.sql")
        arguments = ["compile", "--no-write-json", "--inline", "{{render(env_var('BCP_SCRIPT'))}}"]
        arguments += ["--full-refresh"] if self._full_refresh else []
        self._rendered, self._running = [], None
        complaint = self._start(arguments, self._root, scratch, environment)
        if self._rendered and (runs or not complaint):
            return self._rendered, self._running if complaint else None
        reason = cause(complaint or "it printed no results")
        if not self._settled:
            raise BcpError(
                f"dbt could not run the rules of {self._root}: {reason.rstrip('.')}. "
                "Try `dbt debug` and `dbt compile` there, with the same options."
            )
        for job in jobs:
            self._set_error(job, reason)
        return [], None

    def _run_as_tests(self, jobs: Sequence[Job], folder: Path) -> Iterator[Job]:
        """Runs each job as a test of a scratch project. Yields the parts of those that failed."""
        schema = self._project.config.handlers.quarantine_schema
        settings = {"name": "dbt_bcp_check", "profile": self._profile, "config-version": 2}
        contents = {"dbt_project.yml": _json(settings), "macros/jobs.sql": script("jobs.sql")}
        for index, job in enumerate(jobs):
            # dbt starts tests in the order of their names.
            contents[f"tests/job_{index:06}.sql"] = (
                f"{{% if execute %}}{{% set job, schema = fromjson({_json([job, schema])!r}) %}}"
                '{% do bcp_say({"event": "connected"}) %}'
                "{% do bcp_scan(job) %}{% do bcp_finish(job, schema) %}"
                "{% endif %}\nselect * from ({{ bcp_one_row() }}) no_rows where 1 = 0\n"
            )
        for name, text in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
        complaint = self._start(["test", "--write-json", "--no-defer"], folder, folder, {})
        messages = _messages(folder / "target" / "run_results.json")
        for index, job in enumerate(jobs):
            if (to_do := unfinished(job, self.answers)) is None:
                continue
            message = messages.get(f"test.dbt_bcp_check.job_{index:06}")
            if message and len(list(split(job))) > 1:
                yield from split(to_do)
            else:
                self._set_error(to_do, cause(message or complaint or "dbt printed no result"))

    def _set_error(self, job: Job, reason: str) -> None:
        for task in job.tasks:
            self.answers[task.name].set_error(task, reason)
            self._settle(task.name)

    def _start(
        self, arguments: list[str], project_dir: Path, scratch: Path, environment: dict[str, str]
    ) -> str | None:
        self.starts += 1
        self._starting_since = time.monotonic()
        return self._dbt.run(arguments, project_dir, scratch, self._hear, environment)

    def _hear(self, event: dict[str, Any]) -> None:
        if self._starting_since is not None:
            self.startup_seconds += time.monotonic() - self._starting_since
            self._starting_since = None
        if event["event"] == "rendered":
            self._profile, self.target = event["profile"], event["target"]
            self._rendered = msgspec.convert(event["jobs"], list[Job])
        elif event["event"] == "began":
            self._running = event["job"]
        elif node := event.get("node"):
            self.next_runs[node] = event["event"]
        elif name := event.get("name"):
            answer = self.answers[name]
            was_known = bool(answer.failures)
            answer.hear(event)
            if answer.failures and not was_known:
                self._alarm(name, answer.failures)
            self._settle(name)

    def _settle(self, name: str) -> None:
        if name not in self._settled:
            self._settled.add(name)
            self._progress(len(self._settled), len(self.answers))


def _with_compiled(job: Job, target: Path) -> Job:
    return replace(job, ephemerals=tuple(compiled(model, target) for model in job.ephemerals))


def _batches(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    batch, size = list[Job](), 0
    for job in jobs:
        length = len(_json(job))
        if batch and size + length > LARGEST_PLAN:
            yield batch
            batch, size = [], 0
        batch.append(job)
        size += length
    if batch:
        yield batch


def _messages(run_results: Path) -> dict[str, str | None]:
    try:
        results = json.loads(run_results.read_bytes())["results"]
    except (OSError, ValueError):
        return {}
    return {result["unique_id"]: result["message"] for result in results}


def _json(value: object) -> str:
    """In ASCII, which any environment and any Jinja string can hold."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))
