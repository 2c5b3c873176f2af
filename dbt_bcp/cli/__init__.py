"""The `dbt-bcp` command.

Each command is a module here with `add_arguments(parser)` and `run(arguments) -> int`. It imports
its job inside `run`, so that `--help` stays instant.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from dbt_bcp.cli.common import notice
from dbt_bcp.cli.failures import Terminated, bug_report, known_cause
from dbt_bcp.errors import RAISE_INTERNAL_ERRORS
from dbt_bcp.memory import Sweeper, collect_seldom
from dbt_bcp.version import VERSION

_COMMANDS = {
    "propagate": "push tests back to the sources; preview, write or remove the generated tests",
    "skip": "find the tests that need not run; tag them, list them or verify the tags",
    "explain": "show how one test's rules were derived, step by step",
    "simulate": "show what a schema change would break, and rewrite the models for it",
    "impact": "the same, for the difference between two compiled states",
    "comment": "post or update that report on a pull request",
    "check": "run the derived rules in the warehouse and call the handlers",
    "why": "trace failing tests to the source rows that caused them",
    "history": "show recorded checks, and when each rule began to fail",
    "metrics": "rank the source columns and models whose change would hurt most",
    "graph": "export the graph of models, columns or axioms",
    "serve": "serve the API and the web page",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 if fine, 1 for findings, 2 for bad input or any other failure."""
    words = list(sys.argv[1:] if argv is None else argv)
    Sweeper.is_on = argv is None and words[:1] != ["serve"]
    try:
        return _run(words)
    except Terminated as stop:
        return 128 + stop.number
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has what it wants
        return 141
    except Exception as error:
        cause = known_cause(error)
        if cause is None and os.environ.get(RAISE_INTERNAL_ERRORS):
            raise
        with suppress(OSError):
            print(notice("dbt-bcp", "bad", cause or bug_report(error)), file=sys.stderr)
        return 2
    finally:
        _drop_unwritable_output()


def _run(words: list[str]) -> int:
    try:
        arguments = _parser(words[:1]).parse_args(words)
        collect_seldom()
        atexit.register(gc.freeze)  # the system takes the memory back faster than a last collection
        return int(arguments.run(arguments))
    finally:
        if sys.stdout:
            sys.stdout.flush()


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, complain, and change the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dbt-bcp",
        description="Push dbt tests back to the sources, and try out schema changes.",
    )
    parser.add_argument("--version", action="version", version=f"dbt-bcp {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
