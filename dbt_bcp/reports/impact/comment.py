"""The Markdown of `impact` and `simulate`: a pull-request comment, within a size limit."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dbt_bcp.evolution.results import Decision, Impact
from dbt_bcp.reports import markdown as md
from dbt_bcp.reports.impact.diagram import impact_graph
from dbt_bcp.reports.impact.grain import TITLES, cause_words, effect_words, some
from dbt_bcp.reports.impact.rows import ImpactRow, effect, is_running_test, rows
from dbt_bcp.reports.impact.words import (
    GITHUB_LIMIT,
    HOW_TO_RESTORE,
    Review,
    caveats,
    change_words,
    guarantee_words,
    owner_names,
    restore_words,
    stale_words,
    verdict,
)
from dbt_bcp.reports.outline import Code, inline_markdown
from dbt_bcp.reports.simulate import Linker
from dbt_bcp.reports.text import counted, listed, location, visible_lines
from dbt_bcp.state_diff.changes import GrainChange, Guarantee

_SIGNS = {"bad": "❌", "doubtful": "⚠️", "good": "✅"}
_HEADER = ("Change", "Affected", "Clause", "Effect", "Policy", "Owner")
_OPEN_ROWS, _OPEN_ITEMS = 6, 3
_CUT = "Cut to fit; `dbt-bcp` prints it all."


class _Detail(NamedTuple):
    patch: bool = True
    extras: bool = True  # the graph, the reasons and the SQL of the changes
    links: bool = True
    most: int | None = None  # rows, and items of each list


def review_markdown(review: Review, link: Linker | None = None, limit: int = GITHUB_LIMIT) -> str:
    """At most `limit` characters. Details are cut first, and then the mildest findings."""
    table = [] if review.is_refactor else rows(review)
    for detail in _detail_levels(review, len(table)):
        comment = _Comment(review, table, link if detail.links else None, detail).text()
        if len(comment) <= limit:
            return comment
    mood, words = verdict(review)
    shortest = (f"{_SIGNS[mood]} {inline_markdown(words)}. {_CUT}", f"{_SIGNS[mood]} {_CUT}")
    return next((text for text in shortest if len(text) <= limit), _CUT[:limit])


def _detail_levels(review: Review, count: int) -> Iterator[_Detail]:
    """From the whole comment to the shortest, each leaving out more than the last."""
    yield _Detail()
    yield _Detail(extras=False)
    yield _Detail(extras=False, patch=False)
    yield _Detail(extras=False, patch=False, links=False)
    lists = review.lost_guarantees, review.contradictions, review.restore, review.grain
    most = max(count, len(review.simulation.stale), *map(len, lists))
    while most:
        most = most * 3 // 4
        yield _Detail(extras=False, patch=False, links=False, most=most)


class _Comment:
    def __init__(
        self, review: Review, table: list[ImpactRow], link: Linker | None, detail: _Detail
    ) -> None:
        self._review, self._rows, self._link, self._detail = review, table, link, detail

    def text(self) -> str:
        review, detail = self._review, self._detail
        mood, words = verdict(review)
        title = f"dbt-bcp, {md.code(review.project)}" if review.project else "dbt-bcp"
        shown = self._rows[: detail.most]
        reasons = [(Code(item.name), f" ({item.reason})") for item in review.unanalysed]
        doubts = [("Not analysed: ", *some(reasons, _OPEN_ITEMS), ".")] if reasons else []
        notes = [*map(inline_markdown, (*doubts, *caveats(review, _OPEN_ITEMS)))]
        return md.blocks(
            f"{_SIGNS[mood]} **{title}: {inline_markdown(words)}**",
            _list([*map(self._grain, review.grain[: detail.most])], "more finding"),
            self._table(shown[:_OPEN_ROWS]),
            self._more_rows(shown[_OPEN_ROWS:]),
            self._stale(),
            self._restore(),
            self._guarantees(),
            impact_graph(review.simulation) if detail.extras else None,
            self._patch(),
            self._details() if detail.extras else None,
            "<br>".join((*notes, *self._omissions())),
        )

    def _omissions(self) -> Iterator[str]:
        detail, review = self._detail, self._review
        left = [] if detail.extras else ["the graph", "the details"]
        left += ["the patch"] if review.simulation.patch and not detail.patch else []
        left += [] if detail.links else ["the links"]
        for noun, items in (
            ("finding", review.grain),
            ("row", self._rows),
            ("stale node", review.simulation.stale),
            ("skipped test", review.restore),
            ("test", (*review.contradictions, *review.lost_guarantees)),
        ):
            if hidden := len(items) - len(items[: detail.most]):
                left.append(f"the last {counted(hidden, noun)}")
        if left:
            yield f"Left out to fit the size limit: {listed(left)}. `dbt-bcp` prints them all."

    def _grain(self, change: GrainChange) -> str:
        place = md.code(location(change.file, change.line))
        url = self._link(change.file, change.line) if self._link and change.file else None
        title = f"**{TITLES[change.kind]}** in {md.code(change.name)} ({md.link(place, url)}):"
        lines = map(inline_markdown, (cause_words(change), *effect_words(change)))
        return f"{title} {'<br>'.join(lines)}"

    def _stale(self) -> str | None:
        stale = self._review.simulation.stale[: self._detail.most]
        items = [f"**Goes stale:** {inline_markdown(stale_words(each))}" for each in stale]
        return _list(items, "more stale node")

    def _table(self, table: Sequence[ImpactRow]) -> str | None:
        earlier = [None, *(row.causes for row in table)]
        cells = (
            self._cells(row, row.causes == above)
            for row, above in zip(table, earlier, strict=False)
        )
        return md.table(_HEADER, cells) if table else None

    def _more_rows(self, table: Sequence[ImpactRow]) -> str | None:
        body = self._table(table)
        return body and md.fold(counted(len(table), "more row"), body)

    def _cells(self, row: ImpactRow, is_repeat: bool) -> Sequence[str]:
        causes = [inline_markdown(words) for words in row.causes[:2]]
        causes += [f"and {len(row.causes) - 2} more"] if len(row.causes) > 2 else []
        change = "" if is_repeat else "<br>".join(causes)
        if not row.impacts:
            return change, "nothing else", "", "", "", ""
        worst = row.impacts[0]
        if is_running_test(worst) and len(row.impacts) > 1:
            return change, counted(len(row.impacts), "test"), "", "may give other results", "", ""
        kind = "" if worst.resource_type == "model" else f"{worst.resource_type.replace('_', ' ')} "
        places = {
            i.clause: self._linked(md.text(i.clause), i) for i in row.impacts[::-1] if i.clause
        }
        outcome = effect(worst)
        policy = {"vetoed": "**veto**", "undecided": f"{worst.policy}, open"}.get(worst.status)
        return (
            change,
            kind + self._linked(md.code(worst.name), worst),
            ", ".join(places[c] for c in dict.fromkeys(i.clause for i in row.impacts) if c),
            outcome if outcome in ("changes", "possible") else f"**{outcome}**",
            policy or worst.policy,
            md.text(owner_names(worst)),
        )

    def _linked(self, label: str, impact: Impact) -> str:
        if self._link is None or impact.file is None or impact.package:
            return label
        return md.link(label, self._link(impact.file, impact.line))

    def _restore(self) -> str | None:
        tests = self._review.restore[: self._detail.most]
        items = [f"**Restore:** {inline_markdown(restore_words(test))}" for test in tests]
        how = inline_markdown(HOW_TO_RESTORE)
        return md.blocks(_list(items, "more test"), how) if items else None

    def _guarantees(self) -> str | None:
        def item(guarantee: Guarantee) -> str:
            url = self._link(guarantee.file, None) if self._link and guarantee.file else None
            kind = "Contradiction" if guarantee.status == "contradiction" else "Lost guarantee"
            name = md.link(md.code(guarantee.name), url)
            return f"**{kind}:** {name}{inline_markdown(guarantee_words(guarantee))}"

        review = self._review
        items = [*map(item, (*review.contradictions, *review.lost_guarantees)[: self._detail.most])]
        return _list(items, "more test")

    def _patch(self) -> str | None:
        simulation = self._review.simulation
        if not (simulation.patch and self._detail.patch):
            return None
        title = "Applied" if simulation.applied else "Suggested"
        title += f" patch to {counted(len(simulation.files), 'file')}"
        if any(decision.changes_rows for decision in simulation.decisions):
            title += ", which would change rows"
        elif simulation.manual:
            title += ", which leaves some edits to be made by hand"
        elif simulation.decisions:
            title += ", if each open decision is to go along"
        shown = _without_csv(simulation.patch)
        note = "CSV files are left out, as they hold rows. `--diff` prints the whole patch."
        patch = md.fenced(visible_lines(shown), "diff") if shown else None
        return md.fold(title, md.blocks(patch, note if shown != simulation.patch else None))

    def _details(self) -> str | None:
        review, simulation = self._review, self._review.simulation

        def section(title: str, items: Iterable[str]) -> str | None:
            body = md.bullets(dict.fromkeys(items))
            return body and f"**{title}**\n\n{body}"

        def place(file: str | None, line: int | None) -> str:
            return f" ({md.code(location(file, line))})" if file else ""

        def reason(i: Impact) -> str:
            text = f"{md.code(i.name)}{place(i.file, i.line)}: {md.text(i.reason)}"
            is_default = i.policy_level == "default"
            return text if is_default else f"{text}; {i.policy}, by {md.text(i.policy_origin)}"

        reasons = (reason(i) for row in self._rows for i in row.impacts if not is_running_test(i))
        others = {md.code(i.name): None for i in simulation.impacts if is_running_test(i)}
        body = md.blocks(
            section(
                "Changes", (inline_markdown(change_words(c, in_full=True)) for c in review.changes)
            ),
            section("Open decisions", map(_decision, simulation.decisions)),
            section(
                "To edit by hand",
                (md.text(e.instruction) + place(e.file, e.line) for e in simulation.manual),
            ),
            section("Reasons", reasons),
            section("Tests that may give other results", [", ".join(others)] if others else []),
            section("Generated tests to write or remove", map(md.code, review.stale_tests)),
        )
        return body and md.fold("Details", body)


def _list(items: Sequence[str], more: str) -> str:
    """The first few, and the rest in a fold."""
    shown, rest = items[:_OPEN_ITEMS], items[_OPEN_ITEMS:]
    folded = md.fold(counted(len(rest), more), md.bullets(rest)) if rest else None
    return md.blocks(md.bullets(shown), folded)


def _decision(decision: Decision) -> str:
    outcomes = f"If it goes along, {decision.if_propagated}. If not, {decision.if_blocked}."
    return f"{md.code(decision.name)}: {md.text(outcomes)}"


def _without_csv(patch: str) -> str:
    """A seed's rows may be personal data, and a comment has more readers than the repository."""
    parts = re.split(r"(?m)^(?=diff )", patch)
    return "".join(p for p in parts if not re.match(r'(?i)diff .*\.csv"?\n', p))
