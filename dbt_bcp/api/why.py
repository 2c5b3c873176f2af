"""Tracing failures to the rows that caused them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from sqlglot.errors import SqlglotError

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.dbt import dbt_for
from dbt_bcp.api.options import Selectors, words
from dbt_bcp.api.store import open_store
from dbt_bcp.checks.answers import cause
from dbt_bcp.checks.compiling import completed
from dbt_bcp.checks.conversation import Conversation
from dbt_bcp.checks.handlers import check_names, handlers_for
from dbt_bcp.errors import BcpError, QueryError
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.project.jinja.cuts import CTE_PREFIX
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.run_results import RunResults, load_run_results
from dbt_bcp.project.selection import select_tests
from dbt_bcp.propagation.results import Progress
from dbt_bcp.reports.outline import Format
from dbt_bcp.reports.why import why_report
from dbt_bcp.store.store import Store
from dbt_bcp.tracing.inquiry import REFUSED, inquire
from dbt_bcp.tracing.limits import masking_models
from dbt_bcp.why_results import Cause, Failure, Trace

_FAILED = ("fail", "warn", "error", "partial success")  # the last is a microbatch model's
_MODELS = ("model.", "snapshot.")


class WhyResult:
    """Each failure with its `causes`, and all the `causes`, merged where they are shared."""

    def __init__(
        self, trace: Trace, warnings: tuple[str, ...], store_error: str | None = None
    ) -> None:
        self._trace = trace
        self.failures, self.causes = trace.failures, trace.causes
        self.warnings, self.store_error = warnings, store_error

    @property
    def exit_status(self) -> int:
        if self.store_error:
            return 2
        return int(any(failure.count != 0 for failure in self.failures))

    def report(self, format: Format = "text", *, verbose: bool = False) -> str:
        return why_report(self._trace, self.store_error, format, verbose)


def why(
    analysis: Analysis,
    select: Selectors | None = None,
    *,
    where: str | None = None,
    run_results: str | Path | None = None,
    dbt: str | Path | None = None,
    profiles_dir: str | Path | None = None,
    profile: str | None = None,
    target: str | None = None,
    vars: str | Mapping[str, Any] | None = None,
    store: str | Path | bool = True,
    progress: Progress | None = None,
) -> WhyResult:
    """Find the source rows behind failing tests, and behind models that raise an error.

    Without `select` it takes what failed in dbt's last command. With `where`, `select` is one
    model, and the lineage of its rows that pass that condition is traced. The profile, target and
    vars are by default those of that last command. `store` is as for `check`.
    """
    project = analysis._project
    started_at, began = datetime.now(timezone.utc), time.monotonic()
    check_names(project)
    selectors = words(select or ())
    last = load_run_results(project, run_results)
    profile, target = profile or last.options.get("profile"), target or last.options.get("target")
    vars = vars or last.options.get("vars") or None
    root, program = dbt_for(project, dbt, profiles_dir, profile, target, vars, threads=1)
    history = open_store(analysis, None if store is True else store) if store else None
    if history:
        history.verify()

    model = None if where is None else _model(project, selectors, where)
    asked = {model.unique_id: None} if model else _asked(project, selectors, last)
    others = () if selectors else tuple(_untraceable(project, last))
    trace = Trace(project=project.name, started_at=started_at, failures=others)
    if not asked:
        return WhyResult(trace, ())
    read = {*asked, *project.ancestors(*asked)}
    # What raised an error and has no SQL cannot be compiled, and would stop the rest.
    needed = (read | masking_models(project, asked)) - {uid for uid in asked if asked[uid]}
    project = completed(project, root, program, needed)
    if model:
        query = _rows_of(project.nodes[model.unique_id], where or "")
        project, asked = (
            replace(project, tests={**project.tests, query.unique_id: query}),
            {query.unique_id: None},
        )
    with Conversation(program, root) as warehouse:
        windows = _windows(project, read, warehouse)
        failures, causes = analysis._run(
            lambda _: inquire(
                project, asked, warehouse.table, windows, progress or (lambda *_: None)
            )
        )
    if model and failures[0].stopped == REFUSED:
        raise BcpError(f"{failures[0].name} cannot be queried: {failures[0].raised}")
    trace = replace(
        trace,
        target=warehouse.target,
        seconds=round(time.monotonic() - began, 3),
        queries=warehouse.requests,
        failures=(*failures, *others),
        causes=tuple(causes),
    )
    warnings = project.warnings[len(analysis.warnings) :]
    return WhyResult(trace, warnings, _store(trace, project, history) if history else None)


def _asked(project: Project, selectors: list[str], last: RunResults) -> dict[str, str | None]:
    """The models to trace, and then the tests, each with the error that it raised, if any."""
    failed = {uid: r for uid, r in last.results.items() if r.status in _FAILED}
    chosen = select_tests(project, selectors) if selectors else failed.keys()
    models = sorted(uid for uid in failed.keys() & chosen if uid.startswith(_MODELS))
    asked: dict[str, str | None] = {uid: cause(failed[uid].message or "") for uid in models}
    for uid in sorted(uid for uid in chosen if uid.startswith("test.")):
        asked[uid] = cause(failed[uid].message or "") if last.status(uid) == "error" else None
    if selectors and not asked:
        named = " ".join(selectors)
        raise BcpError(f"{named} selects no test. For some rows of a model, pass --where.")
    if not selectors and not last.results:
        found = f"{last.path} has no result of a test" if last.path else "dbt has run no test here"
        raise BcpError(f"{found}. Run `dbt build` or `dbt test`, or name a test.")
    if gone := sorted(asked.keys() - project.by_id.keys()):
        raise BcpError(f"{last.path} names {gone[0]}, which the manifest lacks. Run it again.")
    return asked


def _untraceable(project: Project, last: RunResults) -> Iterator[Failure]:
    """A unit test, a seed or a hook that failed has no rows upstream, but must not go unsaid."""
    for uid, result in sorted(last.results.items()):
        if result.status in _FAILED and not uid.startswith(("test.", *_MODELS)):
            stopped = "only data tests, models and snapshots are traced"
            yield Failure(unique_id=uid, name=project.label(uid), stopped=stopped)


def _model(project: Project, selectors: list[str], where: str) -> Node:
    if len(selectors) != 1:
        raise BcpError("--where needs one model: dbt-bcp why fct_orders --where 'order_id = 7'.")
    try:
        parse_condition(where, dialect_named(project.dialect))
    except SqlglotError:
        raise BcpError(f"--where is not one SQL condition: {where}") from None
    return project.find_node(selectors[0])


def _rows_of(model: Node, where: str) -> DataTest:
    """Its id is no test's, so its filter picks the rows but blames none of their columns."""
    cte = f"{CTE_PREFIX}{model.identifier}"
    ctes = "" if model.relation_name else f"with {cte} as (\n{model.compiled_code}\n)\n"
    return DataTest(
        unique_id=f"where.{model.unique_id}",
        name=f"{model.label} where {where}",
        package=model.package,
        depends_on=(model.unique_id,),
        compiled_code=f"{ctes}select * from {model.relation_name or cte}\nwhere {where}\n",
    )


def _windows(project: Project, read: set[str], warehouse: Conversation) -> dict[str, str]:
    windows = {}
    for unique_id in sorted(read & project.nodes.keys()):
        if window := project.settings(unique_id).where:
            try:
                windows[unique_id] = warehouse.rendered(window)
            except QueryError as error:
                raise BcpError(
                    f"The `where` of {project.label(unique_id)} cannot be rendered: {error}"
                ) from None
    return windows


def _store(trace: Trace, project: Project, store: Store) -> str | None:
    """Rows are kept only for a table that has the `record` handler."""

    def recorded(found: Cause) -> Cause:
        node = project.nodes.get(found.node)
        keeps = node is not None and "record" in handlers_for(project, node, "error").names
        return found if keeps else replace(found, rows=(), query="")

    try:
        store.add_trace(replace(trace, causes=tuple(map(recorded, trace.causes))))
    except BcpError as error:
        return str(error)
    return None
