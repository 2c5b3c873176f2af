"""Renders a model for both kinds of run, and checks that one of the two is what dbt compiled."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dbt_bcp.project.jinja.cuts import TextWithCuts, injections
from dbt_bcp.project.jinja.provenance import combined, provenance, unseen_input_filters
from dbt_bcp.project.jinja.relation_names import usual_name
from dbt_bcp.project.jinja.rendering.dbt_context import DbtContext
from dbt_bcp.project.jinja.rendering.pieces import (
    Choice,
    NotRenderedError,
    Pieces,
    Unknown,
    Variable,
    environment,
)
from dbt_bcp.project.jinja.rendering.printing import NotShownError, Printer
from dbt_bcp.project.jinja.rendering.reading import Reader, Reading
from dbt_bcp.project.jinja.spans import Provenance
from dbt_bcp.project.jinja.taint import INTROSPECTION, NONE, Influences, labels
from dbt_bcp.project.jinja.varying_config import full_refresh_of
from dbt_bcp.project.jinja.wrapped_inputs import wrappers
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

_COMPILE = (
    ("a full", "with --full-refresh"),
    ("an incremental", "against a target in which its table exists"),
)


class Run(NamedTuple):
    sql: str
    provenance: Provenance
    lacks_a_part: bool


class _MismatchError(NotRenderedError):
    pass


def both_runs(node: Node, project: Project) -> tuple[Run, Run] | None:
    """The full run and the incremental one. None if the model never asks which it is."""
    try:
        return _Model(node, project).runs(trusts_defaults=True)
    except _MismatchError:  # `--vars`, or a file that was not read, may have set a var
        return _Model(node, project).runs(trusts_defaults=False)


class _Model:
    def __init__(self, node: Node, project: Project) -> None:
        self._node, self._project = node, project
        compiled = node.compiled_code or ""
        own = TextWithCuts(compiled, next(injections(compiled)))
        parents = (project.nodes[uid] for uid in node.depends_on if uid in project.nodes)
        self._tables = list(filter(None, map(usual_name, parents)))
        self._reader = Reader(own.text, self._tables, node.relation_name or node.name)
        self._wrappers = [
            (own.from_whole(a), own.from_whole(b)) for a, b in wrappers(node, project)
        ]

    def runs(self, *, trusts_defaults: bool) -> tuple[Run, Run] | None:
        can_increment = full_refresh_of(self._node, self._project) is not True
        contexts = [
            DbtContext(
                self._node, self._project, is_incremental=value, trusts_defaults=trusts_defaults
            )
            for value in (False, can_increment)
        ]
        renderings = [context.render() for context in contexts]
        if not any(context.asked for context in contexts) and not self._seems_to_ask():
            return None
        readings = self._best_readings(renderings)
        doubts = _doubts(renderings, readings)
        runs = []
        for index, pieces in enumerate(renderings):
            try:
                printer = self._printed(pieces, readings, doubts)
            except NotShownError as error:
                is_mutual = not self._is_shown_by(renderings[1 - index], pieces, readings[0])
                raise NotRenderedError(_not_shown(str(error), index, is_mutual)) from error
            runs.append(self._run(printer, contexts[index]))
        return runs[0], runs[1]

    def _printed(
        self, pieces: Pieces, readings: list[Reading], doubts: dict[int, Influences]
    ) -> Printer:
        first, *others = (
            Printer(pieces, r, self._tables, self._wrappers, doubts) for r in readings
        )
        if any("".join(other.sql.split()) != "".join(first.sql.split()) for other in others):
            raise NotRenderedError("its compiled SQL can be matched with its Jinja in several ways")
        return first

    def _is_shown_by(self, pieces: Pieces, other: Pieces, reading: Reading) -> bool:
        """Whether a rendering could be printed from a compile of the other."""
        keys = {gap.condition.key if isinstance(gap, Choice) else gap.key for gap in _gaps(other)}
        try:
            self._printed(pieces, [_only(keys, reading)], {})
        except NotShownError:
            return False
        return True

    def _seems_to_ask(self) -> bool:
        """The ordinary provenance also counts a call that is never reached."""
        spans = provenance(self._node, self._project).spans
        return any(span.label.endswith("is_incremental") for span in spans)

    def _best_readings(self, renderings: list[Pieces]) -> list[Reading]:
        """A rendering's unknown piece can swallow the other's block, but then explains less."""
        found = [(pieces, self._reader.read(pieces, greedy=False)) for pieces in renderings]
        matched = [(pieces, reading) for pieces, reading in found if reading]
        if not matched:
            raise _MismatchError("its Jinja could not be followed to the SQL that dbt compiled")
        best = max(reading.score for _, reading in matched)
        tied = [(pieces, reading) for pieces, reading in matched if reading.score == best]
        readings = [reading for _, reading in tied]
        for pieces, reading in tied:
            other = self._reader.read(pieces, greedy=True) if any(_gaps(pieces)) else None
            readings += [other] if other and other != reading else []
        if tied[1:]:  # either may have been compiled, so what only one of them has was not shown
            shared = set.intersection(*({*each.texts, *each.arms} for _, each in tied))
            return [_only(shared, reading) for reading in readings]
        return readings

    def _run(self, printer: Printer, context: DbtContext) -> Run:
        frozen = (s.label for s in printer.spans if s.kind == "variable" and s.jinja is None)
        variables = (*context.values.frozen, *labels(printer.influences, "variable"), *frozen)
        own = Provenance(tuple(printer.spans), INTROSPECTION in printer.influences, variables)
        found = [own, *unseen_input_filters(self._project)]
        whole = combined(found, printer.sql, self._node, self._project, keeps_this=True)
        return Run(printer.sql, whole, printer.lacks_a_part)


def _gaps(pieces: Pieces) -> Iterator[Unknown | Variable | Choice]:
    for piece in pieces:
        if isinstance(piece, (Unknown, Variable, Choice)):
            yield piece
        if isinstance(piece, Choice):
            for arm in piece.arms:
                yield from _gaps(arm)


def _only(keys: set[int], reading: Reading) -> Reading:
    texts = {key: found for key, found in reading.texts.items() if key in keys}
    arms = {key: found for key, found in reading.arms.items() if key in keys}
    return reading._replace(texts=texts, arms=arms)


def _not_shown(cause: str, index: int, is_mutual: bool) -> str:
    if is_mutual:
        return (
            f"its SQL depends on {cause} in a way that no one compile shows for both kinds of run"
        )
    kind, how = _COMPILE[index]
    unseen = f"its SQL on {kind} run depends on {cause}, which this compile does not show"
    return f"{unseen}; compile it {how}"


def _doubts(renderings: list[Pieces], readings: list[Reading]) -> dict[int, Influences]:
    """Pieces whose text differs between the readings may each have printed the others' too."""
    doubtful, influences = [], NONE
    for gap in (gap for pieces in renderings for gap in _gaps(pieces)) if readings[1:] else ():
        if isinstance(gap, Choice):
            key, value = gap.condition.key, gap.condition.influences
            found = {tuple(map(str, reading.arms.get(key, ()))) for reading in readings}
        else:
            key = gap.key
            value = (
                gap.influences if isinstance(gap, Unknown) else environment(f"var('{gap.name}')")
            )
            found = {tuple(map(str.strip, reading.texts.get(key, ()))) for reading in readings}
        if len(found) > 1:
            doubtful.append(key)
            influences |= value
    return dict.fromkeys(doubtful, influences)
