"""`dbt-bcp graph`."""

from __future__ import annotations

import argparse

from dbt_bcp.cli.common import add_project_arguments, emit, load_analysis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--level", choices=("model", "column", "axiom"), default="model")
    parser.add_argument("--format", choices=("json", "graphml", "mermaid", "dot"), default="json")
    add_selection_arguments(parser)
    parser.add_argument("--around", metavar="NODE[.COLUMN]", help="only what this is linked to")
    parser.add_argument("--direction", choices=("upstream", "downstream", "both"), default="both")
    parser.add_argument("--depth", type=int, metavar="N", help="at most N steps from --around")
    parser.add_argument(
        "--follow-rows", action="store_true", help="go on from a model whose rows a column decides"
    )
    parser.add_argument("--tests", action="store_true", help="include the tests")
    add_project_arguments(parser)


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    for flags, summary in (
        (("-s", "--select"), "only these nodes, in dbt's syntax"),
        (("--exclude",), "not these nodes"),
    ):
        parser.add_argument(
            *flags, nargs="+", action="extend", default=[], metavar="SELECTOR", help=summary
        )


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.graph import format_graph, graph_view
    from dbt_bcp.errors import BcpError

    if arguments.around is None and (arguments.depth is not None or arguments.direction != "both"):
        raise BcpError("--depth and --direction are measured from a node. Name it with --around.")
    if arguments.around is None and arguments.follow_rows:
        raise BcpError("--follow-rows goes on from a column. Name it with --around.")
    view = graph_view(
        load_analysis(arguments),
        arguments.level,
        select=arguments.select,
        exclude=arguments.exclude,
        around=arguments.around,
        direction=arguments.direction,
        depth=arguments.depth,
        tests=arguments.tests,
        follow_rows=arguments.follow_rows,
    )
    emit(format_graph(view, arguments.format))
    return 0
