"""The arguments that every command takes, and the streams that it writes to."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TextIO

from dbt_bcp.cli.progress import ProgressLine
from dbt_bcp.cli.terminal import is_terminal, screen_of
from dbt_bcp.reports.screen import Span, Style, drawn_on
from dbt_bcp.reports.text import visible_lines

if TYPE_CHECKING:
    from dbt_bcp.api.analysis import Analysis
    from dbt_bcp.reports.outline import Format

P = ParamSpec("P")


def add_project_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("project")
    group.add_argument("--project-dir", metavar="DIR", help="the dbt project (default: here)")
    group.add_argument("--target-path", metavar="DIR", help="where dbt wrote its artifacts")
    group.add_argument("--manifest", metavar="FILE", help="a manifest.json, instead of a project")
    group.add_argument("--catalog", metavar="FILE", help="a catalog.json")
    group.add_argument("--config", metavar="FILE", help="default: dbt_bcp.yml in the project")
    group.add_argument("--dialect", metavar="NAME", help="the SQL dialect (default: the adapter's)")


def add_format_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json", "markdown"), default="text")


def add_speed_arguments(parser: argparse.ArgumentParser, threads: str = "default: all") -> None:
    add = parser.add_argument_group("speed (the results are the same)").add_argument
    add("--no-cache", action="store_true", help="use and leave no cache in target/")
    add("--threads", type=whole_number(1), metavar="N", help=f"the most cores to use; {threads}")


def speed_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The values of `add_speed_arguments`, as keywords of a job."""
    return {"cache": not arguments.no_cache, "threads": arguments.threads}


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return parse


def load_analysis(arguments: argparse.Namespace, partial: bool = False) -> Analysis:
    from dbt_bcp.api.analysis import load

    with ProgressLine("Reading the project", is_quiet=vars(arguments).get("quiet", False)):
        analysis = load(
            arguments.project_dir,
            target_path=arguments.target_path,
            manifest=arguments.manifest,
            catalog=arguments.catalog,
            dialect=arguments.dialect,
            config=arguments.config,
            partial=partial,
        )
    for warning in analysis.warnings:
        warn(warning)
    return analysis


def warn(message: str) -> None:
    print(notice("warning", "doubtful", message), file=sys.stderr)


def notice(label: str, style: Style, message: str) -> str:
    """A message for standard error. It is not wrapped, so that a search of a log finds it."""
    return f"{screen_of(sys.stderr).painted(Span(f'{label}:', style))} {visible_lines(message)}"


def show(
    report: Callable[Concatenate[Format, P], str], format: Format, *args: P.args, **kwargs: P.kwargs
) -> None:
    """Print a result's report. Only text is fitted to the terminal, and coloured."""
    if format == "text":
        _write(drawn_for(sys.stdout, lambda: report(format, *args, **kwargs)))
    else:
        emit(report(format, *args, **kwargs))


def drawn_for(stream: TextIO, report: Callable[[], str]) -> str:
    with drawn_on(screen_of(stream)):
        return report()


def emit(text: str) -> None:
    """Print what a program may read: as it is, unless a terminal would obey some of it."""
    _write(visible_lines(text) if is_terminal(sys.stdout) else text)


def emit_patch(patch: str) -> None:
    """Even `FORCE_COLOR` leaves a piped patch as it is, for `git apply`."""
    _write(screen_of(sys.stdout).patch(patch) if is_terminal(sys.stdout) else patch)


def _write(text: str) -> None:
    """In UTF-8 whatever the locale, and with the line ends of a patch left alone."""
    sys.stdout.flush()
    ended = text if not text or text.endswith("\n") else f"{text}\n"
    sys.stdout.buffer.write(ended.encode("utf-8", "surrogateescape"))
    sys.stdout.buffer.flush()
