"""Matches a rendering against the compiled code, to learn what its unknown pieces printed.

Runs of whitespace count as one space. An unknown piece prints anything whose brackets and quotes
close. The best readings are those that explain the most as the rendering's own text.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING, Range, TextWithCuts
from dbt_bcp.project.jinja.relation_names import RELATION, has_name
from dbt_bcp.project.jinja.rendering.pieces import (
    Choice,
    NotRenderedError,
    Piece,
    Pieces,
    Table,
    Unknown,
    Variable,
)
from dbt_bcp.project.jinja.taint import labels

MAX_STEPS = 300_000
MAX_VALUE_LENGTH = 200

_SPARE_SPACE = re.compile(r"(?<=\s)\s+")
_NESTING = re.compile(rf"""{SQL_COMMENT}|{SQL_STRING}|"[^"]*"|[()'"]|/\*""")
_VALUE = re.compile(rf"(?:{SQL_STRING}|\([^()]*\)|[^\s'()])*")
_RELATION = re.compile(RELATION)

Gap = Unknown | Variable | Table


class Reading(NamedTuple):
    """By the key of a piece or a condition, what it gave each time that it was met."""

    score: int
    texts: dict[int, list[str]]
    places: dict[int, Range]  # where the first of its texts is
    arms: dict[int, list[int]]


class _Fact(NamedTuple):
    piece: Gap | Choice
    found: Range  # for a choice, its arm twice
    earlier: _Fact | None


class _State(NamedTuple):
    at: int
    score: int = 0
    facts: _Fact | None = None
    open: tuple[Gap, ...] = ()  # what starts at `at`, and ends where the next text is found
    space: str = ""  # what the rendering has before the open pieces


def is_value(text: str) -> bool:
    """
    >>> is_value("-3"), is_value("('a', 'b')"), is_value("3 and paid")
    (True, True, False)
    """
    return _VALUE.fullmatch(text.strip()) is not None


class Reader:
    """`tables` are the names of the model's parents, and `this` is its own."""

    def __init__(self, compiled: str, tables: Collection[str], this: str) -> None:
        self._compiled, self._this = compiled, this
        self._last_parts = {_last_part(name) for name in (*tables, this)}
        self._cut = TextWithCuts(compiled, (run.span() for run in _SPARE_SPACE.finditer(compiled)))
        self._text = re.sub(r"\s", " ", self._cut.text).rstrip() + " \0"
        self._nested: dict[int, tuple[int, int]] = {}  # from a start: how far is read, how deep
        self._steps = 0
        self._is_greedy = False

    def read(self, pieces: Pieces, *, greedy: bool) -> Reading | None:
        """Of the best readings, the one in which early pieces take the most, or the least."""
        self._is_greedy = greedy
        final = self._after((*pieces, "\0"), [_State(0)])
        if not final:
            return None
        reading, fact = Reading(final[0].score, {}, {}, {}), final[0].facts
        while fact:
            if isinstance(fact.piece, Choice):
                reading.arms.setdefault(fact.piece.condition.key, []).insert(0, fact.found[0])
            else:
                reading.texts.setdefault(fact.piece.key, []).insert(
                    0, self._compiled[slice(*fact.found)]
                )
                reading.places[fact.piece.key] = fact.found
            fact = fact.earlier
        return reading

    def _after(self, pieces: Pieces, states: list[_State]) -> list[_State]:
        for piece in pieces:
            best: dict[tuple[int, bool], _State] = {}
            for state in self._step(piece, states):
                self._spend()
                rival = best.get(place := (state.at, bool(state.open)))
                if rival is None or state.score + self._is_greedy > rival.score:
                    best[place] = state
            states = [best[place] for place in sorted(best)]
            if not states:
                break
        return states

    def _spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise NotRenderedError("its compiled SQL takes too long to match with its Jinja")

    def _step(self, piece: Piece, states: list[_State]) -> Iterator[_State]:
        if isinstance(piece, Choice):
            for index, arm in enumerate(piece.arms):
                entered = [s._replace(facts=_Fact(piece, (index, index), s.facts)) for s in states]
                yield from self._after(arm, entered)
            return
        for state in states:
            if isinstance(piece, str):
                yield from self._literal(piece, state)
            elif isinstance(piece, Unknown):
                yield state._replace(open=(*state.open, piece))
            else:
                expected = list(self._literal(piece.text, state)) if piece.text else []
                for each in expected:
                    yield self._noted(piece, each, piece.text or "")
                if isinstance(piece, Variable):
                    yield state._replace(open=(*state.open, piece))
                else:
                    yield from self._other_spellings(piece, state)

    def _noted(self, piece: Gap, state: _State, text: str) -> _State:
        """Records that the piece printed `text`, which was just passed."""
        start = state.at - len(" ".join(text.split()))
        return state._replace(facts=_Fact(piece, self._cut.to_whole(start, state.at), state.facts))

    def _other_spellings(self, table: Table, state: _State) -> Iterator[_State]:
        """`--defer` or an override may print another name, and `--sample` a subquery."""
        at = state.at + self._text.startswith(" ", state.at)
        name = _RELATION.match(self._text, at)
        if not table.is_this and (state.open or self._text.startswith("(", at)):
            yield state._replace(open=(*state.open, table))
        elif name and not state.open and not self._text.startswith(table.text, at):
            last = _last_part(name[0])
            if last == _last_part(table.text) or not (table.is_this or last in self._last_parts):
                yield state._replace(at=name.end(), space="")

    def _literal(self, literal: str, state: _State) -> Iterator[_State]:
        words, text = " ".join(literal.split()), self._text
        if not words:
            yield state if state.open else state._replace(space=state.space + literal)
            return
        before, after = literal[: -len(literal.lstrip())], literal[len(literal.rstrip()) :]
        starts = self._ends(words, state) if state.open else [state.at + (text[state.at] == " ")]
        for start in starts:
            end = start + len(words)
            splits_a_word = (before and _is_in_word(text, start)) or (
                after and _is_in_word(text, end)
            )
            if text.startswith(words, start) and not splits_a_word:
                closed = self._closed(state, start, before) if state.open else state
                if closed:
                    yield _State(end, state.score + len(words), closed.facts, (), after)

    def _ends(self, words: str, state: _State) -> Iterator[int]:
        is_short = all(
            isinstance(piece, Variable) and piece.text is not None for piece in state.open
        )
        limit = state.at + MAX_VALUE_LENGTH + len(words) if is_short else None
        at = self._text.find(words, state.at, limit)
        while at >= 0:
            self._spend(1 + (at - state.at) // 1000)
            yield at
            at = self._text.find(words, at + 1, limit)

    def _closed(self, state: _State, end: int, space: str) -> _State | None:
        """Gives the text up to `end` to one of the open pieces, and nothing to the others."""
        low, high = (
            min(self._cut.to_whole(at, at)[0], len(self._compiled)) for at in (state.at, end)
        )
        # Whitespace that the rendering has on either side is not the piece's.
        text = self._compiled[low:high]
        text = text.removeprefix(state.space) if text.startswith(state.space) else text.lstrip()
        low = high - len(text)
        text = text.removesuffix(space) if text.endswith(space) else text.rstrip()
        able = [index for index, piece in enumerate(state.open) if _can_print(piece, text)]
        if not able or not self._is_closed(low, low + len(text)):
            return None
        if has_name(text, self._this) and not any(map(_may_read_this, state.open)):
            return None  # it would hide a block of the other kind of run
        facts, taker = state.facts, able[0 if self._is_greedy else -1]
        for index, piece in enumerate(state.open):
            if index != taker and not _can_print(piece, ""):
                return None
            facts = _Fact(piece, (low, low + len(text) * (index == taker)), facts)
        return state._replace(facts=facts)

    def _is_closed(self, start: int, end: int) -> bool:
        """Whether a range closes its brackets and quotes. Ever longer ones are asked about."""
        at, depth = self._nested.get(start, (start, 0))
        at, depth = (at, depth) if at <= end else (start, 0)
        is_settled = True
        for found in _NESTING.finditer(self._compiled, at, end):
            token = found[0]
            depth += (token == "(") - (token == ")")
            if depth < 0 or token in ("'", '"'):
                return False
            is_settled &= token != "/*"  # in a longer range, what follows may be a comment
            if is_settled and token in ("(", ")"):
                self._nested[start] = found.end(), depth
        return depth == 0


def _can_print(piece: Gap, text: str) -> bool:
    if isinstance(piece, Table):
        return text.lstrip().startswith("(")
    if isinstance(piece, Variable) and piece.text is not None:
        return is_value(text) or not is_value(piece.text)
    return True


def _may_read_this(piece: Gap) -> bool:
    return isinstance(piece, Unknown) and bool(labels(piece.influences, "environment"))


def _is_in_word(text: str, at: int) -> bool:
    return at > 0 and re.fullmatch(r"\w\w", text[at - 1 : at + 1]) is not None


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].strip('"`[]').lower()
