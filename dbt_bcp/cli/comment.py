"""`dbt-bcp comment`."""

from __future__ import annotations

import argparse
import codecs
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from dbt_bcp.cli.common import add_project_arguments, emit, load_analysis, warn
from dbt_bcp.cli.impact import STATE_HELP, add_review_arguments, reviewed
from dbt_bcp.cli.migrations import add_migration_arguments, names_a_migration, translated
from dbt_bcp.errors import BcpError
from dbt_bcp.project.environment import dbt_variable

if TYPE_CHECKING:
    from dbt_bcp.api.comment import Posted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    report = parser.add_mutually_exclusive_group()
    report.add_argument("--state", metavar="DIR", help=STATE_HELP)
    report.add_argument("--body-file", metavar="FILE", help="Markdown to post; - reads stdin")
    add_review_arguments(parser)
    add_migration_arguments(parser)
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    """The report is printed first, so that it is in the log even if it cannot be posted."""
    from dbt_bcp.api.comment import links, post_markdown, post_review

    if names_a_migration(arguments):
        return _on_a_migration(arguments)
    if arguments.body_file is not None:
        if arguments.renamed or arguments.policy or arguments.fail_on not in (None, "never"):
            warn("--renamed, --policy and --fail-on have no effect with --body-file.")
        body = _read(arguments.body_file)
        emit(body)
        _print_outcome(post_markdown(body, arguments.project_dir))
        return 0

    arguments.state = arguments.state or dbt_variable("STATE")
    if not arguments.state:
        raise BcpError("Pass one of --state, --migration, --schema-after and --body-file.")
    analysis = load_analysis(arguments)
    review = reviewed(analysis, arguments)
    emit(review.report("markdown", link=links(analysis), limit=sys.maxsize))
    _print_outcome(post_review(analysis, review))
    return int(review.fails(arguments.fail_on or "break"))


def _on_a_migration(arguments: argparse.Namespace) -> int:
    from dbt_bcp.api.comment import migration_review, post_migration_review, tracked_links
    from dbt_bcp.api.migrations import simulate_translation
    from dbt_bcp.evolution.scenario import Scenario

    if arguments.state or arguments.body_file is not None or arguments.renamed:
        raise BcpError("A migration takes no --state, --body-file or --renamed. Remove it.")
    analysis, scenario = load_analysis(arguments), Scenario(policy=arguments.policy)
    simulation = simulate_translation(analysis, translated(analysis, arguments), scenario)
    review = migration_review(analysis, simulation)
    emit(review.report("markdown", link=tracked_links(analysis), limit=sys.maxsize))
    _print_outcome(post_migration_review(analysis, review))
    return int(review.fails(arguments.fail_on or "break"))


def _read(name: str) -> str:
    origin = "Standard input" if name == "-" else name
    try:
        content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`
        body = content.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise BcpError(f"{origin} cannot be read: {error.strerror}. Check --body-file.") from None
    except UnicodeDecodeError:
        raise BcpError(f"{origin} is not UTF-8 text. Save it as that.") from None
    if not body.strip():
        raise BcpError(f"{origin} is empty. Check the command that was to write the report.")
    return body


def _print_outcome(posted: Posted) -> None:
    if posted.outcome == "summary":
        warn(f"{posted.reason} The report is in the step summary instead.")
    else:
        ending = f": {posted.url}" if posted.url else "."
        print(f"Comment {posted.outcome}{ending}", file=sys.stderr)
