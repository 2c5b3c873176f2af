"""The report of `impact` and of `simulate`, for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from dbt_bcp.evolution.results import EFFECTS, STATUSES, Decision, Impact, worst
from dbt_bcp.reports.impact.as_json import review_json
from dbt_bcp.reports.impact.comment import review_markdown
from dbt_bcp.reports.impact.grain import TITLES, cause_words, effect_words
from dbt_bcp.reports.impact.rows import event_causes
from dbt_bcp.reports.impact.words import (
    GITHUB_LIMIT,
    HOW_TO_RESTORE,
    Review,
    caveats,
    change_words,
    guarantee_words,
    restore_words,
    sentence,
    stale_words,
)
from dbt_bcp.reports.outline import Format, Line, line, rendered, titled
from dbt_bcp.reports.simulate import Linker, Simulation
from dbt_bcp.reports.text import counted, listed, location, visible_lines
from dbt_bcp.state_diff.changes import GrainChange

_SHOWN = 6  # places in a node, and files, without --verbose
_STATUS = {
    "vetoed": "VETOES the change",
    "undecided": "awaits a decision",
    "manual": "needs an edit by hand",
    "rewritten": "is rewritten",
    "absorbed": "absorbs it",
    "accepted": "needs no edit",
}


def format_review(
    review: Review, format: Format = "text", link: Linker | None = None, limit: int = GITHUB_LIMIT
) -> str:
    """As `Review.report`, but an unknown format gives text."""
    if format == "markdown":
        return review_markdown(review, link, limit)
    if format == "json":
        return review_json(review)
    report, patch = review_text(review, verbose=True), review.simulation.patch
    return f"{report}\n\nSuggested patch:\n\n{visible_lines(patch)}" if patch else report


def review_text(review: Review, verbose: bool) -> str:
    simulation, restore = review.simulation, [line(*restore_words(t)) for t in review.restore]
    sections = [
        [line(sentence(review))],
        *([_grain(change)] for change in review.grain),
        titled("Changes", (line(*change_words(c, in_full=True)) for c in review.changes)),
        *_events(review, verbose),
        titled("Stale until that is repaired", (line(*stale_words(s)) for s in simulation.stale)),
        *(
            titled(title, (line(each.name, *guarantee_words(each)) for each in found))
            for title, found in (
                ("New contradictions", review.contradictions),
                ("Lost guarantees", review.lost_guarantees),
            )
        ),
        titled("Skipped tests to restore", restore and [*restore, line(*HOW_TO_RESTORE)]),
        titled("Open decisions", (_decision(d, review.is_what_if) for d in simulation.decisions)),
        titled(
            "To edit by hand",
            (line(location(e.file, e.line), ": ", e.instruction) for e in simulation.manual),
        ),
        titled("Not analysed", (line(each.name, ": ", each.reason) for each in review.unanalysed)),
        [*(line(*words) for words in caveats(review, None)), *_closing(review)],
    ]
    return rendered(sections, "text")


def _grain(change: GrainChange) -> Line:
    place = location(change.file, change.line)
    below = [line(*words) for words in (cause_words(change), *effect_words(change, None))]
    return line(f"{TITLES[change.kind]} in {change.name} ({place}):", below=below)


def _events(review: Review, verbose: bool) -> Iterator[list[Line]]:
    for index, causes in enumerate(event_causes(review)):
        lines = _reached(review.simulation, index, verbose)
        if review.is_what_if:
            yield [line(*causes[0], ":", below=lines or [line("It reaches nothing.")])]
        else:
            yield titled(f"Impact of {listed([''.join(words) for words in causes], 3)}", lines)


def _reached(simulation: Simulation, index: int, verbose: bool) -> list[Line]:
    lines: list[Line] = []
    uncertain: list[str] = []
    for impacts in _by_node(i for i in simulation.impacts if i.event == index):
        is_vague = worst(impacts) == "possible" and impacts[0].code != "constraint_lost"
        if impacts[0].resource_type == "test" and is_vague and not verbose:
            uncertain.append(impacts[0].name)
        else:
            lines.append(_node(impacts, None if verbose else _SHOWN))
    if uncertain:
        tests = counted(len(uncertain), "test")
        lines.append(line(f"The results of {tests} may differ: {listed(uncertain, 3)}."))
    return lines


def _by_node(impacts: Iterable[Impact]) -> Iterable[list[Impact]]:
    found: dict[str, list[Impact]] = {}
    for impact in impacts:
        found.setdefault(impact.unique_id, []).append(impact)
    return found.values()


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
    owners = f" ({', '.join(first.owners)})" if first.owners else ""
    return line(f"{effect:<8}  {kind}{first.name}{owners}", below=places)


def _where(impact: Impact) -> Line:
    place = location(impact.file, impact.line)
    place = f"{impact.package}: {place}" if impact.package else place
    clause = impact.clause and f"({impact.clause})"
    return line(" ".join(filter(None, (place, clause))), ": ", impact.reason)


def _decision(decision: Decision, takes_answers: bool) -> Line:
    behind = f" Behind it: {counted(len(decision.behind), 'more node')}." if decision.behind else ""
    below = [line("propagate: ", decision.if_propagated), line("block: ", decision.if_blocked)]
    below += [line(f"--answer {decision.key}=propagate|block")] if takes_answers else []
    return line(decision.question + behind, below=below)


def _closing(review: Review) -> Iterator[Line]:
    """The last lines: what lies further downstream, and whether any file is written."""
    simulation = review.simulation
    if simulation.downstream:
        count = counted(len(simulation.downstream), "more model")
        yield line(f"Downstream of what breaks, but not reached by the change: {count}.")
    if not review.is_what_if:
        return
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
