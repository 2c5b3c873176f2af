"""`dbt-bcp metrics`."""

from __future__ import annotations

import argparse

from dbt_bcp.cli.common import add_format_argument, add_project_arguments, emit, load_analysis
from dbt_bcp.cli.graph import add_selection_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_arguments(parser)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--top", type=int, default=20, metavar="N", help="rows (default: 20)")
    length.add_argument("--all", action="store_true", help="rank every column and model")
    add_format_argument(parser)
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.metrics import metrics

    ranking = metrics(
        load_analysis(arguments),
        select=arguments.select,
        exclude=arguments.exclude,
        top=None if arguments.all else arguments.top,
    )
    emit(ranking.report(arguments.format))
    return 0
