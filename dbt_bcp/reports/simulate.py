"""The report of `simulate`, for a terminal. The verdict comes first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from dbt_bcp.evolution.results import EFFECTS, STATUSES, Decision, Impact, Simulation, worst
from dbt_bcp.reports.outline import Line, line, rendered
from dbt_bcp.reports.text import counted, listed

_SHOWN = 6  # names in a list, without --verbose
_STATUS = {
    "vetoed": "VETOES the change",
    "undecided": "awaits a decision",
    "manual": "needs an edit by hand",
    "rewritten": "is rewritten",
    "absorbed": "absorbs it",
    "accepted": "needs no edit",
}


def simulation_text(simulation: Simulation, verbose: bool = False) -> str:
    sections = [
        [line(headline(simulation))],
        *(_event(simulation, index, verbose) for index in range(len(simulation.events))),
        _section("Open decisions", (_decision(each) for each in simulation.decisions)),
        _section(
            "To edit by hand",
            (
                line(_place(edit.file, edit.line), ": ", edit.instruction)
                for edit in simulation.manual
            ),
        ),
        _section(
            "Not analysed", (line(each.name, ": ", each.reason) for each in simulation.unanalysed)
        ),
        _section("Conflicts", map(line, simulation.conflicts)),
        [*map(line, simulation.notes), *_closing(simulation)],
    ]
    return rendered(sections, "text")


def headline(simulation: Simulation) -> str:
    impacts, verdict = simulation.impacts, simulation.verdict
    if verdict == "vetoed":
        own = [impact for impact in simulation.vetoes if impact.resource_type != "test"]
        who = [_with_owners(impact) for impact in own or simulation.vetoes]
        return f"Vetoed by {listed([*dict.fromkeys(who)], 4)}."
    if verdict == "safe":
        return "Safe: nothing in the project is affected."
    counts = _counts(impacts)
    if verdict == "silent":
        names = [*dict.fromkeys(impact.name for impact in impacts if impact.is_silent)]
        silent = listed(names, 3)
        return f"Worst case: {silent} would still build, but silently NULL or empty. {counts}"
    if verdict == "unmentioned":
        target = simulation.events[simulation.unmentioned[0]].target
        return f"Nothing mentions {target}, and no catalog says whether it exists. {counts}".strip()
    return counts


def _counts(impacts: Sequence[Impact]) -> str:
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
        lines.append(
            line(
                f"The results of {counted(len(uncertain), 'test')} may differ: ",
                listed(uncertain, 3),
                ".",
            )
        )
    for lost in simulation.lost_cover:
        if lost.event == index:
            lines.append(line(f"{lost.name} can now fail: it was covered by {lost.fact}."))
    if index in simulation.unmentioned:
        stars = (
            "If it exists, it travels only through the stars above."
            if lines
            else "No star carries it anywhere."
        )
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
    if first.path[2:]:
        places.append(line("through ", " > ".join(map(str, first.path[:-1]))))
    if first.status != "accepted" or first.policy_level != "default":
        places.append(
            line(f"{_STATUS[first.status]}; policy {first.policy}, from {first.policy_origin}")
        )
    kind = "" if first.resource_type == "model" else f"{first.resource_type.replace('_', ' ')} "
    return line(f"{effect:<8}  {kind}{_with_owners(first)}", below=places)


def _where(impact: Impact) -> Line:
    place = _place(impact.file, impact.line)
    place = f"{impact.package}: {place}" if impact.package else place
    return line(
        " ".join(filter(None, (place, impact.clause and f"({impact.clause})"))), ": ", impact.reason
    )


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


def _section(title: str, lines: Iterable[Line]) -> list[Line]:
    below = list(lines)
    return [line(f"{title}:", below=below)] if below else []


def _place(file: str | None, number: int | None) -> str:
    return f"{file}:{number}" if file and number else file or ""
