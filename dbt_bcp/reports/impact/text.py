"""The report of `impact`, for a terminal and for programs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from msgspec import to_builtins

from dbt_bcp.evolution.results import Impact
from dbt_bcp.evolution.scenario import event_data
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.impact.comment import review_markdown
from dbt_bcp.reports.impact.rows import effect, rows
from dbt_bcp.reports.impact.words import (
    GITHUB_LIMIT,
    HOW_TO_RESTORE,
    Review,
    caveats,
    change_words,
    guarantee_words,
    restore_words,
    verdict,
)
from dbt_bcp.reports.outline import Format, Line, line, rendered, titled
from dbt_bcp.reports.simulate import Linker, manual_edits
from dbt_bcp.reports.text import counted, listed, location, visible_lines


def format_review(
    review: Review, format: Format = "text", link: Linker | None = None, limit: int = GITHUB_LIMIT
) -> str:
    """As `Review.report`, but an unknown format gives text."""
    if format == "markdown":
        return review_markdown(review, link, limit)
    return _as_json(review) if format == "json" else _as_text(review)


def _as_text(review: Review) -> str:
    headline = "".join(verdict(review)[1])
    sections = [line(f"{headline[0].upper()}{headline[1:]}."), *_sections(review)]
    report = rendered(([section] for section in sections), "text")
    patch = review.simulation.patch
    return f"{report}\n\nSuggested patch:\n\n{visible_lines(patch)}" if patch else report


def _as_json(review: Review) -> str:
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
        "verdict": simulation.verdict,
        "summary": "".join(verdict(review)[1]),
        "changes": changes,
        "events": events,
        **{key: getattr(simulation, key) for key in ("impacts", "decisions", "manual", "patch")},
        **{key: getattr(review, key) for key in _REVIEW_KEYS},
    }
    return json_report(report)


_REVIEW_KEYS = (
    "lost_guarantees",
    "contradictions",
    "stale_tests",
    "restore",
    "drift",
    "unanalysed",
    "notes",
)


def _sections(review: Review) -> Iterator[Line]:
    simulation = review.simulation
    yield from titled("Changes", [line(*change_words(c, in_full=True)) for c in review.changes])
    shown = sorted((row for row in rows(review) if row.impacts), key=lambda r: r.impacts[0].event)
    for causes, group in groupby(shown, key=lambda row: row.causes):
        title = listed(["".join(words) for words in causes], 3)
        yield from titled(f"Impact of {title}", [_impact(i) for row in group for i in row.impacts])
    for title, found in (
        ("New contradictions", review.contradictions),
        ("Lost guarantees", review.lost_guarantees),
    ):
        yield from titled(title, [line(g.name, *guarantee_words(g)) for g in found])
    if review.restore:
        tests = [line(*restore_words(test)) for test in review.restore]
        yield from titled("Skipped tests to restore", [*tests, line(*HOW_TO_RESTORE)])
    if review.stale_tests:
        count = counted(len(review.stale_tests), "generated test")
        yield line(f"Out of date: {count}. Run `dbt-bcp propagate --write`.")
    yield from titled("Open decisions", [line(d.question) for d in simulation.decisions])
    yield from manual_edits(simulation)
    yield from (line(*words) for words in caveats(review, None))


def _impact(impact: Impact) -> Line:
    where = ", ".join(filter(None, (impact.clause, location(impact.file, impact.line))))
    owners = f"; owned by {listed(impact.owners)}" if impact.owners else ""
    return line(
        f"{effect(impact)}: {impact.name}{f' ({where})' if where else ''}: {impact.reason}; ",
        f"{impact.policy}, {impact.status}{owners}",
    )
