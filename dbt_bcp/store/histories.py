"""What a rule's results say when they are read across runs."""

from __future__ import annotations

from datetime import timedelta
from typing import get_args

from duckdb import DuckDBPyConnection as Connection

from dbt_bcp.check_results import RuleHistory
from dbt_bcp.store.records import DatedResult, RuleState, Standing
from dbt_bcp.store.rows import select

_RECOVERY_IS_NEWS = timedelta(days=7)

# A rule no longer exists if a later run lacks it: one of all rules, or one with the same selection.
RULE_HISTORIES = """
    with latest as (
        select project, target, selection, max(run_id) as run_id from runs group by all
    ),
    reaches as (
        select runs.run_id, max(latest.run_id) <= runs.run_id as is_current
        from runs join latest using (project, target)
        where latest.selection is null or latest.selection = runs.selection
        group by runs.run_id
    )
    select
        name, node, label, rule, project, target, status, failures, run_id,
        started_at as checked_at,
        failing_since,
        max(started_at) filter (where status = 'pass') over same as last_passed_at,
        count(*) over same as runs,
        count(*) filter (where status = 'fail') over same as failed_runs
    from results join runs using (run_id) join reaches using (run_id)
    where ($1::varchar is null or target = $1)
    window same as (partition by project, target, name)
    qualify run_id = max(run_id) over same and is_current
        and (not $2 or failing_since is not null)
    order by failing_since nulls last, status = 'pass', label, name, project, target
"""

# Most rules have always passed, and the windows below need not read their results.
_OF_TROUBLED_RULES = """
    results join runs using (run_id)
    where name in (select name from results where status <> 'pass' or failing_since is not null)
"""

_MARKS = f"""
    select
        run_id, name, handler_errors,
        status = 'pass' and lag(failing_since) over same is not null as has_recovered,
        status = 'fail' and not list_contains(handlers, 'abort') as only_warns
    from {_OF_TROUBLED_RULES}
    window same as (partition by project, target, name order by run_id)
"""

MARKED_RESULTS = f"""
    from (
        select
            results.*,
            coalesce(has_recovered, false) as has_recovered,
            coalesce(only_warns, false) as only_warns
        from results left join ({_MARKS}) using (run_id, name)
        where run_id = $1 and ($2::varchar is null or status = $2)
    )
    order by list_position(['fail', 'error', 'skipped', 'pass'], status),
        only_warns, not has_recovered, label, name
"""

COUNTED_RUNS = f"""
    with counts as (
        select
            run_id,
            count(*) filter (where only_warns) as warned,
            count(*) filter (where has_recovered) as recovered,
            count(*) filter (where len(handler_errors) > 0) as failed_handlers
        from ({_MARKS}) group by run_id
    )
    select
        runs.*,
        coalesce(warned, 0) as warned,
        coalesce(recovered, 0) as recovered,
        coalesce(failed_handlers, 0) as failed_handlers
    from runs left join counts using (run_id)
    where ($1::varchar is null or target = $1) order by run_id desc
"""

_LAST_OF_EACH_STATUS = f"""
    select
        results.*, project, target,
        started_at as checked_at,
        min(started_at) filter (where status = 'pass') over (
            partition by project, target, name order by run_id desc
        ) as next_passed_at
    from {_OF_TROUBLED_RULES}
    qualify status <> 'pass'
        and run_id = max(run_id) over (partition by project, target, name, status)
"""


def standings(connection: Connection) -> tuple[Standing, ...]:
    results = select(connection, DatedResult, _LAST_OF_EACH_STATUS)
    last = {(r.project, r.target, r.name, r.status): r for r in results}

    def standing(rule: RuleHistory) -> Standing:
        key = rule.project, rule.target, rule.name
        failure, latest = last.get((*key, "fail")), last.get((*key, rule.status))
        state = _state(rule, failure)
        return Standing(
            state=state,
            history=rule,
            failure=None if state in ("unknown", "passing") else failure,
            message=latest.message if latest and latest is not failure else None,
        )

    found = map(standing, select(connection, RuleHistory, RULE_HISTORIES, None, False))
    return tuple(sorted(found, key=lambda each: get_args(RuleState).index(each.state)))


def _state(rule: RuleHistory, failure: DatedResult | None) -> RuleState:
    if rule.failing_since:
        return "warning" if failure and "abort" not in failure.handlers else "failing"
    if rule.status != "pass":
        return "unknown"
    recovered_at = failure.next_passed_at if failure else None
    is_news = recovered_at and rule.checked_at - recovered_at <= _RECOVERY_IS_NEWS
    return "recovered" if is_news else "passing"
