"""Turns a rendering into SQL and spans, with its unknown pieces as the compiled code has them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from dbt_bcp.project.jinja.cuts import Range
from dbt_bcp.project.jinja.optional_sql import are_values, filter_keyword
from dbt_bcp.project.jinja.rendering import stand_ins
from dbt_bcp.project.jinja.rendering.pieces import (
    Choice,
    NotRenderedError,
    Piece,
    Pieces,
    Table,
    Unknown,
    Variable,
    environment,
)
from dbt_bcp.project.jinja.rendering.reading import Reading, is_value
from dbt_bcp.project.jinja.spans import (
    OF_INPUTS,
    Span,
    cause_of,
    is_as_built,
    is_by_target,
    is_optional,
)
from dbt_bcp.project.jinja.taint import INTROSPECTION, NONE, Influences, filters, has_sql, labels
from dbt_bcp.project.jinja.wrapped_inputs import SELECTED_ROWS

T = TypeVar("T")
_Fits = Callable[[str, int, int], bool]  # whether a stand-in may be at a place in the SQL


class NotShownError(NotRenderedError):
    """Only a compile of the other branch shows some SQL. The message is what that depends on."""


class Printer:
    """Prints one rendering.

    `tables` are the names of the model's parents, and `wrappers` the ranges of the compiled code by
    which a `ref()` chooses among its rows. `doubts` adds influences to pieces, by their keys.
    """

    def __init__(
        self,
        pieces: Pieces,
        reading: Reading,
        tables: Sequence[str],
        wrappers: Sequence[Range],
        doubts: Mapping[int, Influences],
    ) -> None:
        self._reading, self._tables, self._wrappers, self._doubts = (
            reading,
            tables,
            wrappers,
            doubts,
        )
        self._met: Counter[tuple[int, int]] = Counter()
        self._stand_ins: list[tuple[int, int, str, _Fits]] = []
        self.sql = ""
        self.spans: list[Span] = []
        self.influences = NONE
        self.lacks_a_part = False
        self._print(pieces)
        for start, end, label, fits in self._stand_ins:
            if not stand_ins.is_quoted(self.sql, start, end) and not fits(self.sql, start, end):
                raise NotShownError(label)

    def _print(self, pieces: Pieces) -> None:
        for piece in pieces:
            if isinstance(piece, str):
                self.sql += piece
            elif isinstance(piece, Table):
                self._table(piece)
            elif isinstance(piece, Variable):
                self._variable(piece)
            elif isinstance(piece, Choice):
                self._choice(piece)
            else:
                self._unknown(piece, self._next(self._reading.texts, piece.key))

    def _next(self, found: Mapping[int, list[T]], key: int) -> T | None:
        """What a piece gave this time, or the last time if the compiled code has it less often."""
        if key not in found:
            return None
        self._met[id(found), key] += 1
        return found[key][min(self._met[id(found), key], len(found[key])) - 1]

    def _add(self, text: str) -> Range:
        self.sql += text
        return len(self.sql) - len(text), len(self.sql)

    def _mark(self, start: int, label: str) -> None:
        """Marks all since `start`, without the whitespace around it."""
        text = self.sql[start:]
        if text.strip():
            end = start + len(text.rstrip())
            self.spans.append(Span(end - len(text.strip()), end, "environment", label))

    def _mark_omission(self, at: int, label: str, keyword: str) -> None:
        self.spans.append(Span(at, at, "environment", label, keyword=keyword))

    def _table(self, table: Table) -> None:
        text = self._reading.texts.get(table.key, [""])[0]
        if table.is_this:
            self.spans.append(Span(*self._add(table.text), "environment", "this"))
        elif text.lstrip().startswith("("):
            (start, _), (low, high) = self._add(text), self._reading.places[table.key]
            inside = [(a, b) for a, b in self._wrappers if low <= a and b <= high] or [(low, high)]
            shift = start - low
            self.spans += (
                Span(a + shift, b + shift, "environment", SELECTED_ROWS) for a, b in inside
            )
        else:
            self.sql += table.text
            if self._wrappers and not text:
                self._mark_omission(len(self.sql), SELECTED_ROWS, OF_INPUTS)

    def _variable(self, variable: Variable) -> None:
        shown = self._next(self._reading.texts, variable.key)
        text = variable.text if shown is None else shown
        if text is not None and text.strip() in self._tables:  # it holds a `ref()`
            self.sql += text
            return
        # Text that is more than a value may be partly that of a block beside the var.
        is_own = text is None or text == variable.text or is_value(text) or self.sql.endswith("'")
        jinja, label = variable.jinja if is_own and text != "" else None, f"var('{variable.name}')"
        is_unsteady = isinstance(variable.value, Unknown) and cause_of(variable.value.influences)
        if variable.key in self._doubts or (not jinja and (text is None or is_unsteady)):
            self._unknown(Unknown(variable.key, environment(label)), text)
            return
        place = self._add("1" if text is None else text)
        self.spans.append(Span(*place, "variable", variable.name, jinja))
        if text is None:
            self._stand_ins.append((*place, label, stand_ins.holds_a_value))

    def _stand_in(self, label: str, fits: _Fits) -> None:
        self.lacks_a_part = True
        place = self._add(stand_ins.NAME)
        self._stand_ins.append((*place, label, fits))
        self.spans.append(Span(*place, "environment", label))

    def _unknown(self, unknown: Unknown, text: str | None) -> None:
        influences = unknown.influences | self._doubts.get(unknown.key, NONE)
        self.influences |= influences
        start, label = len(self.sql), cause_of(influences)
        if text is None:
            fits = _nowhere if unknown.may_be_clause else stand_ins.holds_a_value
            self._stand_in(_label(influences), fits)
            return
        self.sql += text
        if label is None or is_as_built(text, influences, self._tables):
            return
        self._mark(start, label)
        if not text and self.sql.endswith("'"):  # an empty value is still part of its literal
            self.spans.append(Span(start - 1, start, "environment", label))
            return
        is_lacking = any(sql not in text for sql in labels(influences, "filter"))
        if is_lacking or not has_sql(text) or is_optional(text, influences):
            self._mark_omission(start, label, filter_keyword([text, *labels(influences, "arm")]))

    def _choice(self, choice: Choice) -> None:
        key = choice.condition.key
        influences = choice.condition.influences | self._doubts.get(key, NONE)
        self.influences |= influences
        arm, label = self._next(self._reading.arms, key), cause_of(influences)
        sketches = [_sketch(pieces) for pieces in choice.arms]
        if not any(map(has_sql, sketches)):
            self.sql += sketches[1]
            return
        if arm is None:
            self._either(sketches, _label(influences))
            return
        start, count = len(self.sql), len(self.spans)
        self._print(choice.arms[arm])
        text, skips_a_filter = self.sql[start:], filters(sketches[1 - arm])
        if label and (skips_a_filter or not is_as_built(text, influences, self._tables)):
            self.spans[count:] = [span for span in self.spans[count:] if span.start == span.end]
            self._mark(start, label)
            is_clause = is_by_target(influences) and not are_values(sketches)
            if skips_a_filter or not has_sql(text) or is_clause:
                self._mark_omission(start, label, filter_keyword(sketches))

    def _either(self, sketches: list[str], label: str) -> None:
        """Stands in for a choice that the compiled code does not show."""
        keyword = stand_ins.shared_keyword(sketches)
        if keyword:
            self.sql += f" {keyword} "
            self._stand_in(label, stand_ins.holds_a_condition)
            self.sql += " "
        else:
            space = " " * sketches[0][:1].isspace()
            self.sql += space
            self._stand_in(label, _nowhere if keyword is None else stand_ins.holds_a_condition)
            self.sql += space


def _nowhere(_sql: str, _start: int, _end: int) -> bool:
    return False


def _label(influences: Influences) -> str:
    variables = (f"var('{name}')" for name in labels(influences, "variable"))
    fallback = "the warehouse" if INTROSPECTION in influences else "dbt"
    return cause_of(influences) or next(variables, fallback)


def _sketch(pieces: Pieces) -> str:
    """All that the pieces may print, with `union` for what may be any clause."""
    return "".join(map(_sketch_of, pieces))


def _sketch_of(piece: Piece) -> str:
    if isinstance(piece, Choice):
        return " ".join(map(_sketch, piece.arms))
    if isinstance(piece, Unknown):
        return " union " if piece.may_be_clause else stand_ins.NAME
    return piece if isinstance(piece, str) else piece.text or stand_ins.NAME
