"""`dbt-bcp simulate`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from dbt_bcp.cli.common import (
    add_format_argument,
    add_project_arguments,
    drawn_for,
    emit_patch,
    load_analysis,
    show,
    warn,
)
from dbt_bcp.cli.migrations import add_migration_arguments, names_a_migration, translated
from dbt_bcp.cli.progress import ProgressLine
from dbt_bcp.errors import BcpError
from dbt_bcp.reports.text import visible

if TYPE_CHECKING:
    from dbt_bcp.api.analysis import Analysis
    from dbt_bcp.evolution.events import Event
    from dbt_bcp.evolution.results import Choice, Decision
    from dbt_bcp.evolution.scenario import Scenario
    from dbt_bcp.reports.simulate import Simulation

_ACTIVITY = "Following the change downstream"
# Each flag's form, the key that takes what follows `=`, and its help.
_EVENTS = {
    "drop": ("NODE.COLUMN", None, "drop a column"),
    "rename": ("NODE.COLUMN=NEW", "to", "rename a column"),
    "add": ("NODE.COLUMN[=TYPE]", "type", "add a column"),
    "retype": ("NODE.COLUMN=TYPE", "to", "give a column another type"),
    "drop_table": ("NODE", None, "drop a table"),
    "rename_table": ("NODE=NEW", "to", "rename a table"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    events = parser.add_argument_group(
        "events; each flag repeats, and NODE is SOURCE.TABLE or MODEL"
    )
    for tag, (form, _, text) in _EVENTS.items():
        tagged = partial(lambda tag, value: (tag, value), tag)
        events.add_argument(
            _flag(tag), dest="events", action="append", type=tagged, metavar=form, help=text
        )
    events.add_argument(
        "--scenario", metavar="FILE", help="a YAML file of events, conditions and constraints too"
    )
    add_migration_arguments(parser)
    add = parser.add_argument
    add(
        "--policy",
        type=str.lower,
        metavar="propagate|block|prompt",
        help="where the project states none",
    )
    add("--answer", action="append", metavar="KEY=propagate|block", help="settle an open decision")
    add("--no-input", action="store_true", help="never ask, even on a terminal")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--diff", action="store_true", help="print the edits as a patch for `git apply`")
    action("--apply", action="store_true", help="make the edits")
    add_format_argument(parser)
    add("-v", "--verbose", action="store_true", help="list everything")
    add_project_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    scenario, analysis = _scenario(arguments), load_analysis(arguments)
    simulate = _simulator(analysis, arguments)
    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and not arguments.no_input:
        scenario = _answered(analysis, scenario, simulate)
    with ProgressLine(_ACTIVITY):
        simulation = simulate(scenario, apply=arguments.apply)
    link = None
    if arguments.format == "markdown":
        from dbt_bcp.api.comment import links, tracked_links

        link = tracked_links(analysis) if names_a_migration(arguments) else links(analysis)
    report = partial(simulation.report, verbose=arguments.verbose, link=link)
    if arguments.diff and arguments.format == "text":  # the other formats hold the patch
        if analysis._project.root is None:
            warn(
                "there is no dbt project around this manifest, and so no patch. Pass --project-dir."
            )
        print(drawn_for(sys.stderr, report), file=sys.stderr)
        emit_patch(simulation.patch)
    else:
        show(report, arguments.format)
    return int(simulation.has_findings or (arguments.apply and not simulation.applied))


def _simulator(analysis: Analysis, arguments: argparse.Namespace) -> Callable[..., Simulation]:
    """Simulates a scenario, along with the migrations if there are any."""
    if names_a_migration(arguments):
        from dbt_bcp.api.migrations import simulate_translation

        return partial(simulate_translation, analysis, translated(analysis, arguments))
    from dbt_bcp.api.simulate import simulate

    return partial(simulate, analysis)


def _flag(tag: str) -> str:
    return f"--{tag.replace('_', '-')}"


def _scenario(arguments: argparse.Namespace) -> Scenario:
    from msgspec.structs import replace

    from dbt_bcp.evolution.scenario import Scenario, load_scenario
    from dbt_bcp.project.config.decoding import typed

    scenario = load_scenario(arguments.scenario) if arguments.scenario else Scenario()
    events = (*scenario.events, *(_event(*pair) for pair in arguments.events or ()))
    if not (events or scenario.migration or names_a_migration(arguments)):
        raise BcpError(
            "Name an event, such as --drop shop.orders.amount, or pass --scenario FILE or "
            "--migration FILE."
        )
    answers = dict(answer.rpartition("=")[::2] for answer in arguments.answer or ())
    stated = typed(Scenario, {"policy": arguments.policy, "answers": answers}, "The command line")
    policy, answered = stated.policy or scenario.policy, {**scenario.answers, **stated.answers}
    return replace(scenario, events=events, policy=policy, answers=answered)


def _event(tag: str, text: str) -> Event:
    from dbt_bcp.evolution.scenario import parse_event

    form, key, _ = _EVENTS[tag]
    target, _, value = text.partition("=") if key else (text, "", "")
    if not value.strip() and key == "to":
        raise BcpError(f"{_flag(tag)} {text}: write {form}.")
    return parse_event({tag: target.strip(), **({key: value.strip()} if value else {})}, _flag(tag))


def _answered(
    analysis: Analysis, scenario: Scenario, simulate: Callable[..., Simulation]
) -> Scenario:
    """Ask for each open decision, upstream first, since an answer may settle those below."""
    from msgspec.structs import replace

    from dbt_bcp.api.policies import set_policies
    from dbt_bcp.api.simulate import as_policy

    while True:
        with ProgressLine(_ACTIVITY):
            decisions = simulate(scenario).decisions
        if not decisions or (choice := _ask(decisions[0])) is None:
            return scenario
        scenario = replace(scenario, answers={**scenario.answers, decisions[0].key: choice})
        policy = as_policy(analysis, decisions[0], choice)
        question = "Remember this as its policy? [y/N] "
        if policy and analysis._project.root and _reply(question) in ("y", "yes"):
            print(f"Saved in {set_policies(analysis, policy, write=True).file}.", file=sys.stderr)


def _ask(decision: Decision) -> Choice | None:
    lines = (
        decision.question,
        f"  propagate: {decision.if_propagated}",
        f"  block: {decision.if_blocked}",
    )
    print("", *map(visible, lines), sep="\n", file=sys.stderr)
    choices: tuple[Choice, ...] = ("propagate", "block")
    while reply := _reply("[p]ropagate, [b]lock, or Enter to leave it open: "):
        for choice in choices:
            if choice.startswith(reply):
                return choice
    return None


def _reply(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower()
