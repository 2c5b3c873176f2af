"""The arguments that every command takes, and the streams that it writes to."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from dbt_bcp.reports.text import visible_lines

if TYPE_CHECKING:
    from dbt_bcp.api.analysis import Analysis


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


def load_analysis(arguments: argparse.Namespace, partial: bool = False) -> Analysis:
    from dbt_bcp.api.analysis import load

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
    print(f"warning: {visible_lines(message)}", file=sys.stderr)


def counter(things: str) -> Callable[[int, int], None]:
    """Shows progress on a terminal once a run has taken a second, and wipes it at the end."""
    due, is_shown = time.monotonic() + 1, False

    def show(done: int, total: int) -> None:
        nonlocal due, is_shown
        if done == total and is_shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
        elif done < total and time.monotonic() > due and sys.stderr.isatty():
            print(f"\r{done:,} of {total:,} {things}", end="", file=sys.stderr, flush=True)
            due, is_shown = time.monotonic() + 0.1, True

    return show


def emit(report: str) -> None:
    """Write UTF-8 whatever the locale, and leave the line ends of a patch alone."""
    sys.stdout.flush()
    text = report if not report or report.endswith("\n") else f"{report}\n"
    sys.stdout.buffer.write(text.encode("utf-8", "surrogateescape"))
    sys.stdout.buffer.flush()
