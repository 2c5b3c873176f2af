"""`dbt-bcp serve`"""

from __future__ import annotations

import argparse
import os

from dbt_bcp.cli.common import add_project_arguments, emit, load_analysis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="default: 127.0.0.1; any other address needs a token")
    add("--port", type=int, default=8765, help="default: 8765; 0 takes any free port")
    add("--token", help="default: $DBT_BCP_TOKEN, or a random one where one is needed")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a further host name to answer to, as behind a proxy; it needs a token",
    )
    add("--read-only", action="store_true", help="save neither scenarios nor policies")
    add("--store", metavar="FILE", help="default: .dbt_bcp/store.duckdb in the project")
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.store import open_store
    from dbt_bcp.service.context import Service
    from dbt_bcp.service.guard import access_for
    from dbt_bcp.service.live import LiveProject
    from dbt_bcp.service.server import serve

    token = arguments.token or os.environ.get("DBT_BCP_TOKEN")
    access = access_for(arguments.host, arguments.allow_host, token, arguments.read_only)
    project = LiveProject(lambda: load_analysis(arguments))
    analysis = project.current().analysis
    store = open_store(analysis, arguments.store)
    store.verify()
    serve(
        Service(project, store, access),
        arguments.host,
        arguments.port,
        announce=lambda address: emit(f"Serving {analysis.name} at {address}"),
    )
    return 0
