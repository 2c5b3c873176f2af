"""The report of `simulate`, as text or JSON. Its Markdown is `impact/comment.py`'s."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import structs, to_builtins

from dbt_bcp.evolution import results
from dbt_bcp.evolution.results import EFFECTS, STATUSES, Decision, Impact, worst
from dbt_bcp.evolution.scenario import event_data
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import Format, Line, known_format, line, rendered, titled
from dbt_bcp.reports.text import counted, listed, location

Linker = Callable[[str, int | None], str | None]  # the URL of a project's file and line

_SHOWN = 6  # names in a list, without --verbose
_STATUS = {
    "vetoed": "VETOES the change",
    "undecided": "awaits a decision",
    "manual": "needs an edit by hand",
    "rewritten": "is rewritten",
    "absorbed": "absorbs it",
    "accepted": "needs no edit",
}


class Simulation(results.SimulationFindings, frozen=True):
    """What some events would do to a project, and the patch that adapts the project to them."""

    def report(
        self, format: Format = "text", *, verbose: bool = False, link: Linker | None = None
    ) -> str:
        """What the command prints. In Markdown, `link(file, line)` gives the URLs."""
        return format_simulation(self, known_format(format), verbose=verbose, link=link)


def with_report(simulation: results.SimulationFindings) -> Simulation:
    """The engine's result as the public class. The engine cannot import the reports."""
    return Simulation(**structs.asdict(simulation))


def format_simulation(
    simulation: Simulation,
    format: Format = "text",
    *,
    verbose: bool = False,
    link: Linker | None = None,
) -> str:
    """As `Simulation.report`, but an unknown format gives text."""
    if format == "markdown":
        # These import this module.
        from dbt_bcp.reports.impact.comment import review_markdown
        from dbt_bcp.reports.impact.words import of_simulation

        return review_markdown(of_simulation(simulation), link)
    return _as_json(simulation) if format == "json" else _as_text(simulation, verbose)


def _as_json(simulation: Simulation) -> str:
    report = {
        "verdict": simulation.verdict,
        "summary": _headline(simulation),
        **to_builtins(simulation),
        "events": [event_data(event) for event in simulation.events],
        "complete": simulation.is_complete,
    }
    return json_report(report)


def _as_text(simulation: Simulation, verbose: bool) -> str:
    left_out = () if simulation.verdict == "safe" else unread(simulation)
    sections = [
        [line(_headline(simulation))],
        *(_event(simulation, index, verbose) for index in range(len(simulation.events))),
        titled("Open decisions", (_decision(each) for each in simulation.decisions)),
        manual_edits(simulation),
        titled(
            "Not analysed", (line(each.name, ": ", each.reason) for each in simulation.unanalysed)
        ),
        titled("Conflicts", map(line, simulation.conflicts)),
        [*map(line, (*simulation.notes, *left_out)), *_closing(simulation)],
    ]
    return rendered(sections, "text")


def manual_edits(simulation: Simulation) -> list[Line]:
    edits = (line(location(e.file, e.line), ": ", e.instruction) for e in simulation.manual)
    return titled("To edit by hand", edits)


def unread(simulation: Simulation) -> tuple[str, ...]:
    """A sentence on the tables of a migration that are no source, if there are any."""
    tables = simulation.unread_tables
    return (f"dbt does not read {listed(tables, 20)}.",) if tables else ()


def _headline(simulation: Simulation) -> str:
    impacts, verdict = simulation.impacts, simulation.verdict
    if verdict == "vetoed":
        own = [impact for impact in simulation.vetoes if impact.resource_type != "test"]
        who = [_with_owners(impact) for impact in own or simulation.vetoes]
        return f"Vetoed by {listed([*dict.fromkeys(who)], 4)}."
    if verdict == "safe":
        return " ".join(("Safe: nothing in the project is affected.", *unread(simulation)))
    counts = _counts(impacts)
    if verdict == "silent":
        names = [*dict.fromkeys(impact.name for impact in impacts if impact.is_silent)]
        silent = listed(names, 3)
        return f"Worst case: {silent} would still build, but silently NULL or empty. {counts}"
    if verdict == "unmentioned":
        target = simulation.events[simulation.unmentioned[0]].target
        return f"Nothing mentions {target}, and no catalog says whether it exists. {counts}".strip()
    return counts or "Nothing is seen to be affected, but not all could be analysed."


def _counts(impacts: Sequence[Impact]) -> str:
    """Such as `Breaks 2 models and 1 test. May affect 1 exposure.`"""
    by_node = _by_node(impacts).values()
    sentences = []
    for effect, opening in zip(EFFECTS, ("Breaks", "Changes", "May affect"), strict=True):
        kinds = Counter(found[0].resource_type for found in by_node if worst(found) == effect)
        if kinds:
            nouns = [counted(count, kind.replace("_", " ")) for kind, count in kinds.items()]
            sentences.append(f"{opening} {listed(nouns)}.")
    return " ".join(sentences)


def _by_node(impacts: Iterable[Impact]) -> dict[str, list[Impact]]:
    found: dict[str, list[Impact]] = {}
    for impact in impacts:
        found.setdefault(impact.unique_id, []).append(impact)
    return found


def _event(simulation: Simulation, index: int, verbose: bool) -> list[Line]:
    limit = None if verbose else _SHOWN
    lines: list[Line] = []
    uncertain: list[str] = []
    for impacts in _by_node(i for i in simulation.impacts if i.event == index).values():
        if impacts[0].resource_type == "test" and worst(impacts) == "possible" and not verbose:
            uncertain.append(impacts[0].name)
        else:
            lines.append(_node(impacts, limit))
    if uncertain:
        tests = counted(len(uncertain), "test")
        lines.append(line(f"The results of {tests} may differ: {listed(uncertain, 3)}."))
    for lost in simulation.lost_cover:
        if lost.event == index:
            lines.append(line(f"{lost.name} can now fail: it was covered by {lost.fact}."))
    if index in simulation.unmentioned:
        carried = "If it exists, it travels only through the stars above."
        stars = carried if lines else "No star carries it anywhere."
        unknown = "The table's columns are unknown, and nothing names this one. "
        lines.append(line(unknown, stars, " `dbt docs generate` would tell."))
    return [line(f"{simulation.events[index]}:", below=lines or [line("It reaches nothing.")])]


def _node(impacts: Sequence[Impact], limit: int | None) -> Line:
    first = min(impacts, key=lambda i: (STATUSES.index(i.status), EFFECTS.index(i.effect)))
    effect = "silent" if any(impact.is_silent for impact in impacts) else worst(impacts)
    distinct = {(i.file, i.line, i.clause, i.reason): i for i in impacts}
    places = [_where(impact) for impact in distinct.values()]
    if limit is not None and len(places) > limit:
        places[limit:] = [line(f"and {len(places) - limit:,} more")]
    if len(first.path) > 2:
        places.append(line("through ", " > ".join(map(str, first.path[:-1]))))
    if first.status != "accepted" or first.policy_level != "default":
        places.append(
            line(f"{_STATUS[first.status]}; policy {first.policy}, from {first.policy_origin}")
        )
    kind = "" if first.resource_type == "model" else f"{first.resource_type.replace('_', ' ')} "
    return line(f"{effect:<8}  {kind}{_with_owners(first)}", below=places)


def _where(impact: Impact) -> Line:
    place = location(impact.file, impact.line)
    place = f"{impact.package}: {place}" if impact.package else place
    clause = impact.clause and f"({impact.clause})"
    return line(" ".join(filter(None, (place, clause))), ": ", impact.reason)


def _with_owners(impact: Impact) -> str:
    return f"{impact.name} ({', '.join(impact.owners)})" if impact.owners else impact.name


def _decision(decision: Decision) -> Line:
    behind = f" Behind it: {counted(len(decision.behind), 'more node')}." if decision.behind else ""
    return line(
        decision.question + behind,
        below=[
            line("propagate: ", decision.if_propagated),
            line("block: ", decision.if_blocked),
            line(f"--answer {decision.key}=propagate|block"),
        ],
    )


def _closing(simulation: Simulation) -> Iterator[Line]:
    """The last lines: what lies further downstream, and whether any file is written."""
    if simulation.downstream:
        count = counted(len(simulation.downstream), "more model")
        yield line(f"Downstream of what breaks, but not reached by the change: {count}.")
    files = counted(len(simulation.files), "file")
    incomplete = " That is not all: the edits by hand remain." if simulation.manual else ""
    if simulation.vetoes or simulation.conflicts:
        yield line("Nothing is written.")
    elif simulation.decisions:
        yield line("Nothing is written while a decision is open. Answer it, or set a policy.")
    elif simulation.applied and simulation.files:
        yield line(f"Edited {files}: {listed(simulation.files, _SHOWN)}.{incomplete}")
    elif simulation.files:
        yield line(f"--apply would edit {files}, and --diff shows how.{incomplete}")
