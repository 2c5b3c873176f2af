"""`dbt-bcp why`."""

from __future__ import annotations

import argparse

from dbt_bcp.cli.check import add_dbt_arguments, add_run_arguments
from dbt_bcp.cli.common import add_project_arguments, load_analysis, show, warn
from dbt_bcp.cli.failures import unwinding_on_signals
from dbt_bcp.cli.progress import ProgressLine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "select",
        nargs="*",
        metavar="TEST",
        help="a name or a selector (default: those that failed)",
    )
    add("--where", metavar="SQL", help="trace the rows of one model that pass this condition")
    add("--run-results", metavar="FILE", help="default: the one beside the manifest")
    add_run_arguments(parser)
    add_dbt_arguments(parser, "as in dbt's last command")
    add_project_arguments(parser)


@unwinding_on_signals()
def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.why import why

    analysis = load_analysis(arguments, partial=True)
    with ProgressLine("Tracing failures through dbt", is_quiet=arguments.quiet) as progress:
        result = why(
            analysis,
            arguments.select,
            where=arguments.where,
            run_results=arguments.run_results,
            dbt=arguments.dbt,
            profiles_dir=arguments.profiles_dir,
            profile=arguments.profile,
            target=arguments.target,
            vars=arguments.vars,
            store=False if arguments.no_store else arguments.store or True,
            progress=progress.count,
        )
    for warning in result.warnings:
        warn(warning)
    show(result.report, arguments.format, verbose=arguments.verbose)
    return result.exit_status
