"""`dbt-bcp skip`."""

from __future__ import annotations

import argparse

from dbt_bcp.cli.common import (
    add_format_argument,
    add_project_arguments,
    add_speed_arguments,
    emit,
    load_analysis,
    show,
    speed_options,
)
from dbt_bcp.cli.progress import ProgressLine
from dbt_bcp.errors import BcpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group().add_argument
    action("--write", action="store_true", help="tag them dbt_bcp_skip, in dbt_project.yml")
    action("--check", action="store_true", help="exit 1 if a tagged test can fail unseen")
    action("--list", action="store_true", help="print them as a selection for dbt's --exclude")
    parser.add_argument(
        "--run-results", metavar="FILE", help="of a dbt build (default: beside the manifest)"
    )
    add_format_argument(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="list everything")
    add_speed_arguments(parser)
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.skip import skip

    if arguments.list and arguments.format != "text":
        raise BcpError(f"--list prints a selection, not {arguments.format}. Leave out one of them.")
    analysis = load_analysis(arguments)
    with ProgressLine("Following tests upstream") as progress:
        result = skip(
            analysis,
            run_results=arguments.run_results,
            **speed_options(arguments),
            progress=progress.count,
        )
    if arguments.list:
        emit(result.selection())
        return 0
    if arguments.write:
        result.write()
    is_unsafe = (arguments.write or arguments.check) and bool(result.to_restore())
    show(result.report, arguments.format, verbose=arguments.verbose)
    return int(is_unsafe)
