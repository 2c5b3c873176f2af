"""`dbt-bcp check`."""

from __future__ import annotations

import argparse
from functools import partial
from typing import TYPE_CHECKING

from dbt_bcp.cli.common import (
    add_format_argument,
    add_project_arguments,
    add_speed_arguments,
    load_analysis,
    notice,
    show,
    speed_options,
    warn,
)
from dbt_bcp.cli.failures import unwinding_on_signals
from dbt_bcp.cli.history import add_store_argument
from dbt_bcp.cli.progress import ProgressLine
from dbt_bcp.cli.propagate import add_rule_arguments, add_selector_arguments, rule_options
from dbt_bcp.reports.text import counted, visible

if TYPE_CHECKING:
    from dbt_bcp.check_results import RuleResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    add_selector_arguments(parser, "which rules to run: by name, table or origin, as dbt selects")
    add = add_dbt_arguments(parser, "the profile's").add_argument
    add("--full-refresh", action="store_true", help="check for a build with that flag")
    add_rule_arguments(parser)
    add_speed_arguments(parser, "also dbt's threads, whose default is the target's")
    add_project_arguments(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add_format_argument(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="list everything")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
    store = parser.add_mutually_exclusive_group()
    add_store_argument(store)
    store.add_argument("--no-store", action="store_true", help="keep no record of this run")


def add_dbt_arguments(parser: argparse.ArgumentParser, target: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("dbt")
    add = group.add_argument
    add("--dbt", metavar="PROGRAM", help="default: the dbt on the PATH")
    add("--profiles-dir", metavar="DIR", help="where profiles.yml is")
    add("--profile", metavar="NAME", help="default: the project's")
    add("-t", "--target", metavar="NAME", help=f"default: {target}")
    add("--vars", metavar="YAML", help="values for var()")
    return group


@unwinding_on_signals()
def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.check import check

    analysis = load_analysis(arguments, partial=True)
    with ProgressLine("Checking rules through dbt", is_quiet=arguments.quiet) as progress:
        result = check(
            analysis,
            select=arguments.select,
            exclude=arguments.exclude,
            **rule_options(arguments),
            dbt=arguments.dbt,
            profiles_dir=arguments.profiles_dir,
            profile=arguments.profile,
            target=arguments.target,
            vars=arguments.vars,
            **speed_options(arguments),
            full_refresh=arguments.full_refresh,
            store=False if arguments.no_store else arguments.store or True,
            progress=None if arguments.quiet else partial(_count, progress),
            announce=partial(_announce, progress, is_quiet=arguments.quiet),
        )
    for warning in result.warnings:
        warn(warning)
    show(result.report, arguments.format, verbose=arguments.verbose)
    return result.exit_status


def _announce(progress: ProgressLine, result: RuleResult, is_quiet: bool) -> None:
    """Print a violation. This is the `warn` handler too, which `--quiet` does not silence."""
    from dbt_bcp.reports.check import amount

    news = visible(f"{result.label} has {amount(result)} against: {result.rule}")
    if "warn" in result.handlers:
        progress.say(notice("warning", "doubtful", news))
    elif not is_quiet:
        progress.say(notice("violation", "bad", news))


def _count(progress: ProgressLine, done: int, total: int) -> None:
    """A scheduler's log gets a line for each quarter, since the warehouse may take an hour."""
    if progress.is_live:
        progress.count(done, total)
    elif done == 0:
        progress.say(f"Starting dbt to check {counted(total, 'rule')}")
    elif done * 4 // total > (done - 1) * 4 // total:
        progress.say(f"Checked {done:,} of {total:,}")
    if done == total:
        progress.end()  # the user's handlers come next, and may print
