"""Matches a template against its output, without running it.

A template is a regular expression: text stands for itself, a printed tag for anything, `if` for a
choice and `for` for a repetition. An output may have several readings. The best are those that
explain the most words as the template's own text, and only what all of the best agree on is
certain. With `{{ a }}, {{ b }} from t` and the output `f(x, y), z from t`, ` from t` is certain
and the first comma is not.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text

MAX_STEPS = 400_000

# Any macro may print the commonest keywords, so they are no evidence for a reading.
_WORD = re.compile(
    r"\b(?!(?:all|and|as|by|case|cast|else|end|from|in|is|not|null|on|or|select|then|union|when"
    r"|where)\b)\w+"
)

Spellings = Callable[[Tag], Sequence[str]]


class Segment(Struct, frozen=True):
    """A range of the output, with the one part that gave it or all the parts that may have."""

    start: int
    end: int
    parts: tuple[Text | Tag, ...]
    certain: bool
    entered: tuple[Block, ...] = ()  # blocks that may begin here, if only to print nothing


class _State:
    """A state of the template's automaton.

    It reads one of `texts`; or anything, if it is `wild`; or else nothing. `gain` is the length of
    the words that it explains.
    """

    def __init__(
        self, part: Part | None = None, texts: Sequence[str] = (), *, wild: bool = False
    ) -> None:
        self.part, self.texts, self.wild = part, texts, wild
        words = _WORD.findall(part.text.lower()) if isinstance(part, Text) else ()
        self.gain = sum(map(len, words))
        self.after: list[_State] = []
        self.before: list[_State] = []
        self.exit: _State | None = None  # where the block that it opens ends

    def then(self, following: _State) -> _State:
        self.after.append(following)
        following.before.append(self)
        return following


_Step = Callable[[_State], list[_State]]
_Event = tuple[int, int, _State]  # a state reads output[start:end]
_Score = tuple[int, int]  # the best gain, and the number of readings that reach it


def match(parts: tuple[Part, ...], output: str, spellings: Spellings) -> list[Segment] | None:
    """Segments that cover `output`. None if there is no reading, or finding one costs too much.

    `spellings` gives the texts that a tag can print, or nothing where it can print anything.
    """
    first, last = _State(texts=("\0",)), _State(texts=("\0",))
    _link(parts, first, spellings).then(last)
    states = _reachable([first], _after, lambda _: True)
    _discount_floating(states)

    size = len(output)
    events: list[_Event] = [(-1, 0, first), (size, size + 1, last)]
    for state in states:
        if state is not last:
            events += [(at, at + len(t), state) for t in state.texts for at in _find(t, output)]
        if len(events) > MAX_STEPS:
            return None
    forward = _scores(events, first, _before)
    if forward is None or events[1] not in forward:
        return None
    mirrored = [(-end, -start, state) for start, end, state in forward]
    backward = _scores(mirrored, last, _after)
    if backward is None:
        return None

    best, readings = forward[events[1]]
    segments: list[Segment] = []
    previous, doubtful = events[0], set()
    for event, (gain, count) in forward.items():
        start, end, state = event
        onward = backward.get((-end, -start, state))
        if state is first or onward is None or gain + onward[0] - state.gain != best:
            continue
        if count * onward[1] != readings:
            doubtful.add(state)
            continue
        segments += _gap(previous, event, doubtful)
        if isinstance(state.part, (Text, Tag)):
            segments.append(Segment(start, end, (state.part,), certain=True))
        previous, doubtful = event, set()
    return segments


def _link(parts: tuple[Part, ...], state: _State, spellings: Spellings) -> _State:
    """Chains the states of `parts` after `state`, and returns the last."""
    for part in parts:
        if isinstance(part, Text):
            state = state.then(_State(part, (part.text,)))
        elif isinstance(part, Tag):
            if part.prints:
                texts = spellings(part)
                state = state.then(_State(part, texts, wild=not texts))
        elif part.tag.keyword in ("if", "for", "with", "snapshot"):
            state = _link_block(part, state.then(_State(part)), spellings)
        elif part.tag.keyword not in ("set", "macro", "test"):
            state = state.then(_State(part.tag, wild=True))
    return state


def _link_block(block: Block, entry: _State, spellings: Spellings) -> _State:
    entry.exit = exit_ = _State()
    for branch in block.branches:
        start = entry.then(_State())
        end = _link(branch.body, start, spellings).then(_State())
        end.then(exit_)
        if branch.tag.keyword == "for":
            end.then(start)
            if _jumps(branch.body):  # an iteration can stop anywhere
                for state in _inside(start, exit_):
                    if state is not end:
                        state.then(end)
    if block.branches[-1].tag.keyword in ("if", "elif", "for"):
        entry.then(exit_)
    return exit_


def _jumps(parts: tuple[Part, ...]) -> bool:
    """Whether the parts hold a `break` or a `continue`."""
    return any(
        any(_jumps(branch.body) for branch in part.branches)
        if isinstance(part, Block)
        else isinstance(part, Tag) and part.keyword in ("break", "continue")
        for part in parts
    )


def _discount_floating(states: Iterable[_State]) -> None:
    """Optional text is no evidence where a macro beside it could have printed the same.

    That is so where it can touch a printed tag, or has only punctuation between it and a printed
    tag on both sides.
    """

    def sees_wild(state: _State, step: _Step, *, far: bool) -> bool:
        def passes(other: _State) -> bool:
            return not other.wild and (not other.texts or (far and not other.gain))

        return any(other.wild for other in _reachable([state], step, passes))

    floating = []
    for entry in states:
        if (exit_ := entry.exit) is not None:
            touches = sees_wild(entry, _before, far=False) or sees_wild(exit_, _after, far=False)
            between = sees_wild(entry, _before, far=True) and sees_wild(exit_, _after, far=True)
            if touches or between:
                floating += _inside(entry, exit_)
    for state in floating:
        state.gain = 0


def _after(state: _State) -> list[_State]:
    return state.after


def _before(state: _State) -> list[_State]:
    return state.before


def _inside(start: _State, exit_: _State) -> list[_State]:
    return [s for s in _reachable([start], _after, lambda s: s is not exit_) if s is not exit_]


def _reachable(
    starts: Iterable[_State], step: _Step, passes: Callable[[_State], bool]
) -> dict[_State, None]:
    """The states one or more steps away, going on only from those that `passes` allows."""
    found: dict[_State, None] = {}
    pending = list(starts)
    while pending:
        for state in step(pending.pop()):
            if state not in found:
                found[state] = None
                if passes(state):
                    pending.append(state)
    return found


def _find(text: str, output: str) -> Iterator[int]:
    at = output.find(text)
    while at >= 0:
        yield at
        at = output.find(text, at + 1)


def _scores(events: list[_Event], first: _State, step: _Step) -> dict[_Event, _Score] | None:
    """The score of the readings that end with each event, in the order of the output."""
    links: dict[_State, list[tuple[_State, bool]]] = {}
    ending: dict[tuple[_State, int], _Score] = {}
    # For each state, the ends of its events, and the score of all events up to each.
    history: dict[_State, tuple[list[int], list[_Score]]] = {}
    scores: dict[_Event, _Score] = {}
    steps = 0
    for event in sorted(events, key=lambda event: event[0]):
        start, end, state = event
        if state not in links:
            links[state] = _links(state, step)
        steps += len(links[state])
        if steps > 5 * MAX_STEPS:
            return None
        score = (0, 1) if state is first else None
        for earlier, loose in links[state]:
            if not loose:
                score = _better(score, ending.get((earlier, start)))
            elif earlier in history:
                ends, totals = history[earlier]
                if count := bisect_right(ends, start):
                    score = _better(score, totals[count - 1])
        if score is None:
            continue
        scores[event] = score = (score[0] + state.gain, score[1])
        ending[state, end] = _better(ending.get((state, end)), score) or score
        ends, totals = history.setdefault(state, ([], []))
        at = bisect_left(ends, end)
        ends.insert(at, end)
        totals.insert(at, _better(totals[at - 1] if at else None, score) or score)
        totals[at + 1 :] = [_better(total, score) or score for total in totals[at + 1 :]]
    return scores


def _links(state: _State, step: _Step) -> list[tuple[_State, bool]]:
    """The reading states next to one, and whether a wild state can lie between."""
    near = _reachable([state], step, lambda other: not other.texts)
    loose = _reachable((s for s in near if s.wild), step, lambda other: not other.texts)
    return [(other, other in loose) for other in near if other.texts]


def _better(one: _Score | None, other: _Score | None) -> _Score | None:
    if one is None or other is None:
        return one or other
    return (one[0], one[1] + other[1]) if one[0] == other[0] else max(one, other)


def _gap(left: _Event, right: _Event, doubtful: set[_State]) -> list[Segment]:
    """What lies between two certain events."""

    def passes(state: _State) -> bool:
        return not state.texts or state in doubtful

    behind = _reachable([right[2]], _before, passes)
    ahead = _reachable([left[2]], _after, passes)
    between = [state.part for state in ahead if state in behind and passes(state)]
    parts = sorted((p for p in between if isinstance(p, (Text, Tag))), key=lambda p: p.start)
    entered = tuple(part for part in between if isinstance(part, Block))
    if not parts and not entered:
        return []
    certain = len(parts) <= 1 and not doubtful
    return [Segment(left[1], right[0], tuple(parts), certain, entered)]
