"""`dbt-bcp propagate`."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from dbt_bcp.cli.common import (
    add_format_argument,
    add_project_arguments,
    counter,
    emit,
    load_analysis,
    warn,
)
from dbt_bcp.errors import BcpError
from dbt_bcp.reports.text import visible, visible_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group().add_argument
    action("--write", action="store_true", help="add, update and remove the generated tests")
    action("--check", action="store_true", help="exit 1 if --write would change a file")
    action("--diff", action="store_true", help="print what --write would change, as a patch")
    add_format_argument(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="list everything")
    parser.add_argument("--no-cache", action="store_true", help="use and leave no cache in target/")

    add_selector_arguments(parser, "which tests to propagate, in dbt's selection syntax")
    add_rule_arguments(parser)
    add_project_arguments(parser)


def add_selector_arguments(parser: argparse.ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title)
    for flags, text in ((("-s", "--select"), "only these"), (("--exclude",), "not these")):
        group.add_argument(*flags, nargs="+", action="extend", metavar="SELECTOR", help=text)


def add_rule_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which rules to derive (defaults: dbt_bcp.yml)").add_argument
    add("--stop-at", choices=("sources", "staging"), help="the earliest nodes that get tests")
    add(
        "--severity",
        choices=("warn", "error"),
        help="the highest for a generated test; a failing `error` skips all below its table",
    )
    add(
        "--only-new",
        action=argparse.BooleanOptionalAction,
        help="leave out rules that only repeat a test on a staging model",
    )
    add(
        "--strict",
        action=argparse.BooleanOptionalAction,
        help="drop guards; rules that can then fail on harmless rows are warnings",
    )
    add(
        "--unique-keys",
        action=argparse.BooleanOptionalAction,
        help="propagate each unique_key like a test: no repeat and no NULL in a batch",
    )


def rule_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The values of `add_rule_arguments`, as keywords of `propagate`, `explain` and `check`."""
    names = ("stop_at", "severity", "only_new", "strict", "unique_keys")
    return {name: vars(arguments)[name] for name in names}


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.propagate import propagate

    if arguments.diff and arguments.format != "text":
        raise BcpError(
            f"--diff prints a patch, not {arguments.format}. "
            "Leave out --format, or use --check to list the files."
        )
    result = propagate(
        load_analysis(arguments),
        select=arguments.select,
        exclude=arguments.exclude,
        **rule_options(arguments),
        cache=not arguments.no_cache,
        progress=counter("tests"),
    )
    if arguments.write:
        result.write()
    is_stale = arguments.check and not result.is_up_to_date()
    if arguments.diff:
        emit(visible_lines(result.diff()) if sys.stdout.isatty() else result.diff())
        for test in result.contradictions:
            warn(visible(f"{test.name} is a contradiction: {test.reason}"))
    else:
        emit(result.report(arguments.format, verbose=arguments.verbose))
    return 1 if is_stale or result.contradictions else 0
