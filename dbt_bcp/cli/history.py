"""`dbt-bcp history`."""

from __future__ import annotations

import argparse
from datetime import timedelta
from functools import partial

from dbt_bcp.cli.common import add_format_argument, emit, show, whole_number
from dbt_bcp.errors import BcpError
from dbt_bcp.reports.text import counted

_CENTURY = 36_500  # days


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_format_argument(parser)
    add("-v", "--verbose", action="store_true", help="list everything")
    add("--limit", type=whole_number(1), default=10, metavar="N", help="runs to list (default: 10)")
    one = parser.add_mutually_exclusive_group().add_argument
    one("-t", "--target", metavar="NAME", help="only the runs on this dbt target")
    one("--run", dest="run_id", type=whole_number(1), metavar="ID", help="show one run's report")
    one("--prune", action="store_true", help="remove old runs")
    add("--keep", type=whole_number(0), metavar="N", help="prune all but each target's latest N")
    add("--older-than", type=whole_number(0), metavar="DAYS", help="prune only runs this old")
    add("--project-dir", metavar="DIR", help="the dbt project (default: here)")
    add_store_argument(parser)


def add_store_argument(parser: argparse._ActionsContainer) -> None:
    text = "default: .dbt_bcp/store.duckdb in the project"
    parser.add_argument("--store", metavar="FILE", help=text)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.history import history, prune_history, run_report
    from dbt_bcp.reports.envelope import json_report

    folder, store, days = arguments.project_dir, arguments.store, arguments.older_than
    format, verbose = arguments.format, arguments.verbose
    if arguments.prune == (arguments.keep is None and days is None):
        raise BcpError("--prune goes with --keep, --older-than or both. Pass them together.")
    if arguments.prune:
        age = None if days is None else timedelta(days=min(days, _CENTURY))
        count = prune_history(folder, store=store, keep=arguments.keep, older_than=age)
        as_json = json_report({"pruned": count}, indent=None)
        emit(as_json if format == "json" else f"Pruned {counted(count, 'run')}.")
    elif arguments.run_id is not None:
        stored = partial(run_report, arguments.run_id, folder, store=store, verbose=verbose)
        show(lambda format: stored(format=format), format)
    else:
        found = history(folder, store=store, target=arguments.target, limit=arguments.limit)
        show(found.report, format, verbose=verbose)
    return 0
