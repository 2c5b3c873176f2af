"""`dbt-bcp explain`."""

from __future__ import annotations

import argparse

from dbt_bcp.cli.common import (
    add_format_argument,
    add_project_arguments,
    add_speed_arguments,
    load_analysis,
    show,
    speed_options,
)
from dbt_bcp.cli.progress import ProgressLine
from dbt_bcp.cli.propagate import add_rule_arguments, rule_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        metavar="TEST | MODEL.COLUMN",
        help="a test, yours or a generated one; or a column or a table, for all its tests",
    )
    add_format_argument(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="show every operation")
    add_rule_arguments(parser)
    add_speed_arguments(parser)
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.explain import explain

    analysis = load_analysis(arguments)
    with ProgressLine("Following tests upstream"):
        options = rule_options(arguments) | speed_options(arguments)
        explanation = explain(analysis, arguments.target, **options)
    show(explanation.report, arguments.format, verbose=arguments.verbose)
    return 0
