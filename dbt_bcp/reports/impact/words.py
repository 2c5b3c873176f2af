"""What `impact` and `simulate` report, and the words for it in every format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from dbt_bcp.evolution.events import ColumnEvent, Event, RenameColumn, RetypeColumn
from dbt_bcp.evolution.results import FAILURES, Impact, SimulationVerdict, Stale, Unanalysed
from dbt_bcp.reports.impact.grain import Words, grain_verdicts, some
from dbt_bcp.reports.outline import Code, Format, known_format
from dbt_bcp.reports.simulate import Linker, Simulation
from dbt_bcp.reports.skip import NeededTest
from dbt_bcp.reports.text import counted, listed
from dbt_bcp.state_diff.changes import GrainChange, Guarantee, NodeChange

Gate = Literal["break", "veto", "grain", "prompt", "never"]
Mood = Literal["bad", "doubtful", "good"]

GITHUB_LIMIT = 65_000  # characters in a comment, less room for its hidden marker


class Review(Struct, frozen=True, kw_only=True):
    """What a branch changes, and what those changes break."""

    project: str
    changes: tuple[NodeChange, ...] = ()
    simulation: Simulation
    causes: tuple[tuple[int, ...], ...] = ()  # for each simulated event, indexes into `changes`
    grain: tuple[GrainChange, ...] = ()
    possible_repeats: tuple[str, ...] = ()  # labels of models whose old repeats may become more
    equivalent: tuple[str, ...] = ()  # labels of the edited models whose edit changes no result
    lost_guarantees: tuple[Guarantee, ...] = ()
    contradictions: tuple[Guarantee, ...] = ()
    stale_tests: tuple[str, ...] = ()  # names of the generated tests to write or to remove
    restore: tuple[NeededTest, ...] = ()  # tagged to be skipped, and now able to fail unseen
    drift: tuple[str, ...] = ()  # labels of the nodes that differ only by a var or the target
    changed_vars: tuple[str, ...] = ()  # those of the drift that no target or environment sets
    unanalysed: tuple[Unanalysed, ...] = ()
    notes: tuple[str, ...] = ()
    is_what_if: bool = False  # it is of a simulation, and not of a branch

    @property
    def verdict(self) -> SimulationVerdict:
        """The simulation's, which knows nothing of the changed models themselves."""
        if self.simulation.verdict not in ("safe", "possible"):
            return self.simulation.verdict
        if any(change.kind != "possible" for change in self.grain):
            return "changes"
        is_doubted = self.grain or self.unanalysed or self.lost_contracts
        return "possible" if is_doubted else self.simulation.verdict

    @property
    def is_refactor(self) -> bool:
        """Whether each edited model is equivalent, and otherwise only names and tests differ."""
        is_plain = all(change.is_label or change.part == "model" for change in self.changes)
        return bool(self.equivalent) and is_plain and self.verdict == "safe"

    @property
    def lost_contracts(self) -> tuple[str, ...]:
        """Labels of the models whose contract is deleted, or goes with them."""
        lost = (c for c in self.changes if (c.action, c.part) == ("drop", "contract"))
        return tuple(change.before or change.name for change in lost)

    def report(
        self, format: Format = "text", *, link: Linker | None = None, limit: int = GITHUB_LIMIT
    ) -> str:
        """What the command prints.

        Markdown has at most `limit` characters, and `link(file, line)` gives its URLs.
        """
        from dbt_bcp.reports.impact.text import format_review  # which imports this module

        return format_review(self, known_format(format), link, limit)

    def fails(self, gate: Gate) -> bool:
        """Whether the command exits 1 with this `--fail-on`."""
        simulation = self.simulation
        if gate in ("never", "veto"):
            return gate == "veto" and bool(simulation.vetoes)
        is_broken = simulation.verdict in ("vetoed", "silent", "breaks")
        is_open = {"prompt": simulation.decisions, "grain": self.grain}.get(gate)
        return bool(is_broken or is_open or self.contradictions or self.stale_tests or self.restore)


def of_simulation(simulation: Simulation, project: str = "") -> Review:
    """A simulation as a review with no changes, so that both share one report."""
    lost = (
        Guarantee(
            unique_id=cover.unique_id,
            name=cover.name,
            file=None,
            was="covered",
            was_because=f"guaranteed by {cover.fact}",
            status="uncovered",
            reason="",
            causes=(simulation.events[cover.event].node,),
        )
        for cover in simulation.lost_cover
    )
    unmentioned = (
        f"Nothing names {simulation.events[index].target}, and no catalog lists it: "
        "it could only be followed through stars. `dbt docs generate` would tell."
        for index in simulation.unmentioned
    )
    unread = () if simulation.verdict == "safe" else _unread(simulation)
    return Review(
        project=project,
        simulation=simulation,
        lost_guarantees=tuple(lost),
        unanalysed=simulation.unanalysed,
        notes=(*unmentioned, *simulation.conflicts, *simulation.notes, *unread),
        is_what_if=True,
    )


def _unread(simulation: Simulation) -> tuple[str, ...]:
    """A sentence on the tables of a migration that are no source, if there are any."""
    tables = simulation.unread_tables
    return (f"dbt does not read {listed(tables, 20)}.",) if tables else ()


def verdict(review: Review) -> tuple[Mood, Words]:
    """The headline, the worst first: `2 models break; 1 guarantee lost`."""
    simulation = review.simulation
    impacts = simulation.impacts
    silent = [i for i in impacts if i.is_silent and i.effect != "possible"]
    broken = [i for i in impacts if i.effect == "breaks"]
    bad: list[Words] = []
    if simulation.vetoes:
        bad.append(("vetoed by ", *_who(simulation.vetoes)))
    if silent:
        bad.append((f"{_nodes(silent, 'goes', 'go')} silently NULL or empty",))
    if broken:
        bad.append((_nodes(broken, "breaks", "break"),))
    if broken and not silent and simulation.patch and simulation.is_complete:
        bad.append((f"the patch {'has repaired' if simulation.applied else 'repairs'} that",))
    if review.contradictions:
        bad.append((counted(len(review.contradictions), "new contradiction"),))
    if review.restore:
        bad.append((f"{counted(len(review.restore), 'skipped test')} must run again",))
    grain = [*grain_verdicts(review.grain)]
    doubts = [*_doubts(review, is_bad=bool(bad))]
    if not (grain or bad or doubts):
        stale = ("; the generated tests are out of date",) * bool(review.stale_tests)
        return "doubtful" if stale else "good", (_all_is_well(review), *stale)
    is_known = not (review.unanalysed or simulation.unmentioned or review.lost_contracts)
    start = [("nothing breaks",)] if is_known and not (grain or bad or _may_break(review)) else []
    end = [(_equivalent(review),)] if review.equivalent and start else []
    words = [word for part in (*start, *grain, *bad, *doubts, *end) for word in ("; ", *part)]
    return "bad" if bad else "doubtful", tuple(words[1:])


def sentence(review: Review) -> str:
    """The headline, for a terminal."""
    headline = "".join(verdict(review)[1])
    return f"{headline[0].upper()}{headline[1:]}."


def _all_is_well(review: Review) -> str:
    if review.is_what_if:
        unread = (words.removesuffix(".") for words in _unread(review.simulation))
        return ". ".join(("safe: nothing in the project is affected", *unread))
    but = f", apart from drift in {counted(len(review.drift), 'node')}" * bool(review.drift)
    changes = f"{counted(len(review.changes), 'change')}, and nothing else is affected"
    if not review.equivalent:
        return changes if review.changes else f"no change to the models, sources or tests{but}"
    if review.is_refactor:
        return f"no change in any result{but}: {_equivalent(review)}"
    return f"{changes}; {_equivalent(review)}"


def _equivalent(review: Review) -> str:
    count = len(review.equivalent)
    return f"{counted(count, 'edited model')} {'is' if count == 1 else 'are'} equivalent"


def _may_break(review: Review) -> list[Impact]:
    """The possible errors. Those of unanalysed nodes have words of their own."""
    unanalysed = {each.unique_id for each in review.unanalysed}
    impacts = review.simulation.may_break if review.is_what_if else _to_check(review)
    return [impact for impact in impacts if impact.unique_id not in unanalysed]


def _to_check(review: Review) -> Iterator[Impact]:
    """What may fail in a branch's build, so that someone must look at it."""
    for impact in review.simulation.impacts:
        is_open = (impact.effect, impact.status) == ("possible", "manual")
        may_fail = impact.code in FAILURES or impact.resource_type == "unit_test"
        if is_open and may_fail and impact.resource_type != "exposure":
            yield impact


def _doubts(review: Review, is_bad: bool) -> Iterator[Words]:
    simulation = review.simulation
    if contracts := [(Code(name),) for name in review.lost_contracts]:
        yield "the contract of ", *some(contracts, 2), " is lost"
    if review.lost_guarantees:
        yield (f"{counted(len(review.lost_guarantees), 'guarantee')} lost",)
    if is_bad:
        return
    if names := [(Code(name),) for name in review.changed_vars]:
        yield "results may differ with the new value of the var ", *some(names, 2)
    if failing := _may_break(review):
        yield (_nodes(failing, "may break", "may break"),)
    told = {impact.unique_id for impact in failing}
    certain = [i for i in simulation.impacts if i.effect == "changes" and i.unique_id not in told]
    affected = told.union(impact.unique_id for impact in certain)
    if certain:
        yield (_nodes(certain, "is affected", "are affected"),)
    if possible := [i for i in simulation.impacts if i.unique_id not in affected]:
        yield (_nodes(possible, "may be affected", "may be affected"),)
    if simulation.decisions:
        yield (counted(len(simulation.decisions), "open decision"),)
    if simulation.unmentioned:
        yield ("nothing names the column, and no catalog lists it",)
    if kinds := ["statement" if u.unique_id == u.name else "node" for u in review.unanalysed]:
        counts = [counted(kinds.count(kind), kind) for kind in sorted(set(kinds))]
        yield (f"{listed(counts)} could not be fully analysed",)


def _nodes(impacts: Sequence[Impact], one: str, many: str) -> str:
    kinds: dict[str, set[str]] = {}
    for impact in impacts:
        kinds.setdefault(impact.resource_type.replace("_", " "), set()).add(impact.unique_id)
    order = sorted(kinds, key=lambda kind: (kind != "model", kind))
    names = listed([counted(len(kinds[kind]), kind) for kind in order])
    return f"{names} {one if sum(map(len, kinds.values())) == 1 else many}"


def _who(vetoes: Sequence[Impact]) -> Iterator[str]:
    first, *others = {impact.unique_id: impact for impact in vetoes}.values()
    yield Code(first.name)
    if first.owners:
        yield f" ({owner_names(first)})"
    if others:
        yield f" and {len(others):,} more"


def stale_words(stale: Stale) -> Words:
    kind = "exposure " if stale.resource_type == "exposure" else ""
    owners = f" ({owner_names(stale)})" if stale.owners else ""
    return kind, Code(stale.name), f"{owners}, behind ", Code(stale.behind)


def owner_names(owned: Impact | Stale) -> str:
    """The owners' names, or their email addresses if none has a name."""
    names = [owner for owner in owned.owners if "@" not in owner.lstrip("@")]
    return listed(names or owned.owners, 2)


def event_words(event: Event) -> Words:
    if isinstance(event, (RenameColumn, RetypeColumn)):
        return f"{event.tag} ", Code(event.target), " to ", Code(event.to)
    if isinstance(event, ColumnEvent) and event.tag in ("add", "drop"):
        return f"{event.tag} ", Code(event.target)
    before, _, after = str(event).rpartition(event.target)
    return before, Code(event.target), after


_NOUNS = {
    "column order": "the order of the columns",
    "input name": "an input's name in the values",
    "where": "a filter",
    "having": "a filter",
    "qualify": "a filter",
    "join": "a join",
    "lookup": "a to-one join",
    "from": "an input",
    "group by": "the grouping",
    "distinct": "DISTINCT",
    "order by": "the order",
    "limit": "a limit",
    "set operation": "a set operation",
    "expand": "an unnest or pivot",
    "jinja": "the run-dependent Jinja",
    "event_time": "a batch's filter",
    "other target": "another target's code",
    "star": "a star",
    "qualifier": "a column's qualifier",
    "wording": "the wording",
    "unused": "an unused part",
    "evaluation": "the rows that reach a cast or a call",
    "case": "the case of a name",
    "rows": "the rows",
    "config": "the config",
    "location": "the location",
    "hook": "a hook",
    "materialization": "the materialization",
    "function": "an undeclared function",
    "definition": "a function",
    "contract": "the contract",
    "constraint": "a constraint",
}


def change_words(change: NodeChange, in_full: bool = False) -> Words:
    """`in_full` adds the SQL, and how the change was found."""
    action, before, after = change.action, change.before, change.after
    words: list[str]
    detail = [
        part for text in dict.fromkeys((before, after)) if text for part in (" → ", Code(text))
    ][1:]
    if change.part == "column":
        words = [f"{action} ", Code(f"{change.name}.{change.column}")]
        if after and action in ("rename", "retype"):
            words += [" to ", Code(after)]
            detail = ["was ", Code(before)] if before else []
    elif change.part == "test":
        words = [f"{action} the test ", Code(before or after or "")]
        detail = [Code(after)] if before and after else []
    elif change.part in _NOUNS:
        link = {"add": "to", "drop": "from"}.get(action, "of")
        words = [f"{action} {_NOUNS[change.part]} {link} ", Code(change.name)]
    else:
        words, detail = [f"{action} the {change.part} ", Code(before or change.name)], []
        words += [" to ", Code(after)] if after else []
    if change.is_guess:
        words.append(" (in doubt)" if change.is_doubtful else " (a guess)")
    if in_full and change.part in ("column", "source") and change.evidence in _EVIDENCE:
        words.append(_EVIDENCE[change.evidence])
    return (*words, ": ", *detail) if in_full and detail else tuple(words)


_EVIDENCE = {"catalog": ", by the catalog", "yaml": ", by the YAML", "stated": ", as stated"}


def guarantee_words(guarantee: Guarantee) -> Words:
    """What follows the test's name."""
    if guarantee.status == "contradiction":
        return (f" cannot pass: {guarantee.reason}.",)
    causes = [word for cause in guarantee.causes[:3] for word in (", ", Code(cause))][1:]
    cause = (" after the change to ", *causes) if causes else ()
    return " can now fail", *cause, f". It was {guarantee.was}: {guarantee.was_because}."


def restore_words(test: NeededTest) -> Words:
    return Code(test.name), f" is skipped, but {test.reason}."


HOW_TO_RESTORE = ("Run ", Code("dbt-bcp skip --write"), " to take the tag off.")


def caveats(review: Review, limit: int | None) -> Iterator[Words]:
    """The closing notes: guessed renames, the generated tests, and what was left out."""
    guesses = [c for c in review.changes if c.is_guess and not c.is_doubtful and c.part == "column"]
    if guesses:
        flag = f"--renamed {guesses[0].name}.{guesses[0].column}="
        yield (
            "Confirm a guess with ",
            Code(f"{flag}{guesses[0].after}"),
            ", or deny it with ",
            Code(flag),
            ".",
        )
    if review.stale_tests:
        # A test that follows a fan-out upstream would demand that a table's key never repeats.
        when = "Once the joins are right, run " if review.grain else "Run "
        count = counted(len(review.stale_tests), "generated test")
        yield f"Out of date: {count}. {when}", Code("dbt-bcp propagate --write"), "."
    if review.possible_repeats:
        names = some([(Code(name),) for name in review.possible_repeats], limit)
        yield "Rows could already repeat in ", *names, ", and more repeats are now possible."
    if review.drift:
        names = some([(Code(name),) for name in review.drift], limit)
        yield "Left out as drift, since only a var or the environment differs: ", *names, "."
    yield from ((note,) for note in review.notes[:limit])
    if hidden := len(review.notes) - len(review.notes[:limit]):
        yield (f"And {counted(hidden, 'more note')}.",)
