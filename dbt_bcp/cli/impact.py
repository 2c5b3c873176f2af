"""`dbt-bcp impact`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from dbt_bcp.cli.common import (
    add_format_argument,
    add_project_arguments,
    add_speed_arguments,
    load_analysis,
    show,
    speed_options,
)
from dbt_bcp.cli.progress import ProgressLine
from dbt_bcp.project.environment import dbt_variable

if TYPE_CHECKING:
    from dbt_bcp.api.analysis import Analysis
    from dbt_bcp.reports.impact.words import Review

STATE_HELP = (
    "the folder with the base's compiled manifest.json, and its catalog.json if any "
    "(default: $DBT_STATE)"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    state = dbt_variable("STATE")
    parser.add_argument(
        "--state", default=state, required=not state, metavar="DIR", help=STATE_HELP
    )
    add_review_arguments(parser)
    add_format_argument(parser)
    add_project_arguments(parser)


def add_review_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--renamed",
        action="append",
        default=[],
        metavar="NODE.OLD=NEW",
        help="state a rename rather than have it guessed; without NEW, deny one; repeats",
    )
    parser.add_argument(
        "--policy",
        choices=("propagate", "block", "prompt"),
        help="where the project states none (default: prompt)",
    )
    parser.add_argument(
        "--fail-on",
        choices=("break", "veto", "grain", "prompt", "never"),
        help="exit 1 on vetoes; on breaks too (the default); on those and on rows that can repeat "
        "or be lost (grain), or on open decisions (prompt); or never",
    )
    add_speed_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.comment import links

    analysis = load_analysis(arguments)
    review = reviewed(analysis, arguments)
    show(review.report, arguments.format, link=links(analysis))
    return int(review.fails(arguments.fail_on or "break"))


def reviewed(analysis: Analysis, arguments: argparse.Namespace) -> Review:
    from dbt_bcp.api.impact import impact

    with ProgressLine("Comparing the two states"):
        return impact(
            analysis,
            arguments.state,
            renamed=arguments.renamed,
            policy=arguments.policy,
            **speed_options(arguments),
        )
