"""`dbt-bcp metrics`."""

from __future__ import annotations

import argparse

from dbt_bcp.cli.common import add_format_argument, add_project_arguments, load_analysis, show
from dbt_bcp.cli.graph import add_selection_arguments
from dbt_bcp.cli.progress import ProgressLine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_arguments(parser)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--top", type=int, default=20, metavar="N", help="rows (default: 20)")
    length.add_argument("--all", action="store_true", help="rank every column and model")
    add_format_argument(parser)
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.metrics import metrics

    analysis, top = load_analysis(arguments), None if arguments.all else arguments.top
    with ProgressLine("Following columns downstream"):
        ranking = metrics(analysis, select=arguments.select, exclude=arguments.exclude, top=top)
    show(ranking.report, arguments.format)
    return 0
