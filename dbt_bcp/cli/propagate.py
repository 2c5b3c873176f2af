"""`dbt-bcp propagate`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dbt_bcp.cli.common import (
    add_format_argument,
    add_project_arguments,
    add_speed_arguments,
    emit_patch,
    load_analysis,
    show,
    speed_options,
    warn,
)
from dbt_bcp.cli.progress import ProgressLine
from dbt_bcp.errors import BcpError
from dbt_bcp.reports.text import visible

if TYPE_CHECKING:
    from dbt_bcp.api.propagate import PropagationResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group().add_argument
    action("--write", action="store_true", help="add, update and remove the generated tests")
    action("--check", action="store_true", help="exit 1 if --write would change a file")
    action("--diff", action="store_true", help="print what --write would change, as a patch")
    parser.add_argument(
        "--remove",
        action="store_true",
        help="take out all that dbt-bcp wrote, with no need of dbt; --diff or --check only show it",
    )
    parser.add_argument(
        "--own-files",
        action=argparse.BooleanOptionalAction,
        help="write each test as a file in tests/dbt_bcp/, and leave your YAML alone",
    )
    add_format_argument(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="list everything")

    add_selector_arguments(parser, "which tests to propagate, in dbt's selection syntax")
    add_rule_arguments(parser)
    add_speed_arguments(parser)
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
    if arguments.diff and arguments.format != "text":
        raise BcpError(
            f"--diff prints a patch, not {arguments.format}. "
            "Leave out --format, or use --check to list the files."
        )
    if arguments.remove:
        return _remove(arguments)
    with _unblocking_dbt(arguments):
        result = _propagated(arguments)
    with ProgressLine("Comparing the generated tests with the files"):
        is_stale = arguments.check and not result.is_up_to_date()
        patch = result.diff() if arguments.diff else ""
    if arguments.diff:
        emit_patch(patch)
        for test in result.contradictions:
            warn(visible(f"{test.name} is a contradiction: {test.reason}"))
    else:
        show(result.report, arguments.format, verbose=arguments.verbose)
    return 1 if is_stale or result.contradictions else 0


def _propagated(arguments: argparse.Namespace) -> PropagationResult:
    from dbt_bcp.api.propagate import propagate

    analysis = load_analysis(arguments)
    with ProgressLine("Following tests upstream") as progress:
        result = propagate(
            analysis,
            select=arguments.select,
            exclude=arguments.exclude,
            **rule_options(arguments),
            own_files=arguments.own_files,
            **speed_options(arguments),
            progress=progress.count,
        )
    if arguments.write:
        with ProgressLine("Writing the generated tests"):
            result.write()
    return result


@contextmanager
def _unblocking_dbt(arguments: argparse.Namespace) -> Iterator[None]:
    """`--write` needs a new manifest, and what it wrote earlier may keep dbt from making one."""
    from dbt_bcp.api.removal import unblock_dbt

    try:
        yield
    except BcpError as refusal:
        may_mend = arguments.write and (arguments.project_dir or not arguments.manifest)
        if may_mend and (done := unblock_dbt(arguments.project_dir, arguments.target_path)):
            raise BcpError(done) from refusal
        raise


def _remove(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.removal import plan_removal

    for name in ("select", "exclude", "manifest", "own_files", *rule_options(arguments)):
        if vars(arguments)[name] is not None:
            raise BcpError(
                "--remove takes out all that dbt-bcp wrote, and goes by the project's files alone. "
                f"Leave out --{name.replace('_', '-')}."
            )
    removal = plan_removal(arguments.project_dir, target_path=arguments.target_path)
    if arguments.diff:
        emit_patch(removal.diff())
        return 0
    changes = removal.changes() if arguments.check else removal.write()
    show(removal.report, arguments.format, verbose=arguments.verbose)
    return 1 if arguments.check and changes else 0
