"""`dbt-bcp propagate`."""

from __future__ import annotations

import argparse

from dbt_bcp.cli.common import add_format_argument, add_project_arguments, emit, load_analysis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--only-new", action="store_true")
    parser.add_argument("--stop-at", choices=("sources", "staging"))
    parser.add_argument("--severity", choices=("warn", "error"))
    add_format_argument(parser)
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.propagate import propagate

    result = propagate(
        load_analysis(arguments),
        stop_at=arguments.stop_at,
        severity=arguments.severity,
        only_new=arguments.only_new,
        strict=arguments.strict,
    )
    emit(result.json(result.write() if arguments.write else None))
    return 1 if result.contradictions else 0
