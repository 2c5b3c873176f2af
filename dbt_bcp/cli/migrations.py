"""The flags that name an application's migrations, for `simulate` and `comment`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from dbt_bcp.cli.progress import ProgressLine

if TYPE_CHECKING:
    from dbt_bcp.api.analysis import Analysis
    from dbt_bcp.migrations.translation import Translation


def add_migration_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the application's migrations").add_argument
    add(
        "--migration",
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="SQL files, or folders of them, to play in order",
    )
    add("--schema-before", metavar="FILE", help="a dump of the schema that they start from")
    add("--schema-after", metavar="FILE", help="a dump to compare it with, in their place")
    add(
        "--migration-dialect",
        metavar="NAME",
        help="postgres (the default), mysql, sqlite or sqlserver",
    )


def names_a_migration(arguments: argparse.Namespace) -> bool:
    return bool(arguments.migration or arguments.schema_before or arguments.schema_after)


def translated(analysis: Analysis, arguments: argparse.Namespace) -> Translation:
    from dbt_bcp.api.migrations import read_migration

    dumps = arguments.schema_before, arguments.schema_after
    with ProgressLine("Reading the migrations"):
        return read_migration(analysis, arguments.migration, *dumps, arguments.migration_dialect)
