"""The report of `impact`, for a terminal and for programs."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import groupby

from msgspec import to_builtins

from dbt_bcp.evolution.results import Impact
from dbt_bcp.evolution.scenario import event_data
from dbt_bcp.reports.impact.rows import effect, rows
from dbt_bcp.reports.impact.words import Review, caveats, change_words, guarantee_words, verdict
from dbt_bcp.reports.outline import Line, line, rendered
from dbt_bcp.reports.text import counted, listed, visible_lines


def review_text(review: Review) -> str:
    headline = "".join(verdict(review)[1])
    sections = [line(f"{headline[0].upper()}{headline[1:]}."), *_sections(review)]
    report = rendered(([section] for section in sections), "text")
    patch = review.simulation.patch
    return f"{report}\n\nSuggested patch:\n\n{visible_lines(patch)}" if patch else report


def review_json(review: Review) -> str:
    simulation = review.simulation
    changes = [
        {**to_builtins(change), "event": change.event and event_data(change.event)}
        for change in review.changes
    ]
    events = [
        {**event_data(event), "changes": causes}
        for event, causes in zip(simulation.events, review.causes, strict=True)
    ]
    report = {
        "version": 1,
        "verdict": simulation.verdict,
        "summary": "".join(verdict(review)[1]),
        "changes": changes,
        "events": events,
        **{key: getattr(simulation, key) for key in ("impacts", "decisions", "manual", "patch")},
        **{key: getattr(review, key) for key in _OWN},
    }
    return json.dumps(to_builtins(report), indent=2)


_OWN = ("lost_guarantees", "contradictions", "stale_tests", "drift", "unanalysed", "notes")


def _sections(review: Review) -> Iterator[Line]:
    def section(title: str, lines: list[Line]) -> list[Line]:
        return [line(f"{title}:", below=lines)] if lines else []

    simulation = review.simulation
    yield from section("Changes", [line(*change_words(c, in_full=True)) for c in review.changes])
    felt = sorted((row for row in rows(review) if row.impacts), key=lambda r: r.impacts[0].event)
    for causes, group in groupby(felt, key=lambda row: row.causes):
        title = listed(["".join(words) for words in causes], 3)
        yield from section(f"Impact of {title}", [_impact(i) for row in group for i in row.impacts])
    for title, found in (
        ("New contradictions", review.contradictions),
        ("Lost guarantees", review.lost_guarantees),
    ):
        yield from section(title, [line(g.name, *guarantee_words(g)) for g in found])
    if review.stale_tests:
        count = counted(len(review.stale_tests), "generated test")
        yield line(f"Out of date: {count}. Run `dbt-bcp propagate --write`.")
    yield from section("Open decisions", [line(d.question) for d in simulation.decisions])
    edits = [line(_place(e.file, e.line), ": ", e.instruction) for e in simulation.manual]
    yield from section("To edit by hand", edits)
    yield from (line(*words) for words in caveats(review, None))


def _impact(impact: Impact) -> Line:
    where = ", ".join(filter(None, (impact.clause, _place(impact.file, impact.line))))
    owners = f"; owned by {listed(impact.owners)}" if impact.owners else ""
    return line(
        f"{effect(impact)}: {impact.name}{f' ({where})' if where else ''}: {impact.reason}; ",
        f"{impact.policy}, {impact.status}{owners}",
    )


def _place(file: str | None, number: int | None) -> str:
    return f"{file}:{number}" if file and number else file or ""
