"""Renders two states of a model side by side, for each way that their conditions can go.

    select id from t {% if is_incremental() %} A {% endif %} {% if var('live') %} B {% endif %}

gives four pairs of queries. The run, the target and the vars are the same on both sides of a pair.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from dbt_bcp.project.hooks import THIS
from dbt_bcp.project.jinja.cuts import TextWithCuts, injections
from dbt_bcp.project.jinja.incremental_macro import disagreeing_macro, may_ask_for_the_run
from dbt_bcp.project.jinja.paired_branches import STAND_IN, BranchPair
from dbt_bcp.project.jinja.parser import Tag, parse_template, walk
from dbt_bcp.project.jinja.relation_names import usual_name
from dbt_bcp.project.jinja.rendering.dbt_context import DbtContext
from dbt_bcp.project.jinja.rendering.pieces import (
    Choice,
    NotRenderedError,
    Output,
    Piece,
    Pieces,
    Table,
    Unknown,
    Variable,
)
from dbt_bcp.project.jinja.rendering.reading import Reader, Reading
from dbt_bcp.project.jinja.taint import (
    CHOICE,
    INTROSPECTION,
    Influence,
    TaintAnalysis,
    has_sql,
    labels,
    macros_for,
)
from dbt_bcp.project.jinja.varying_config import full_refresh_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

MOST_BRANCHES = 32

# A loop over what these give shows its body in any compile in which it prints something.
_OF_THE_WAREHOUSE = frozenset(
    ("run_query", "load_result", "adapter.execute", "this.name", "flags.WHICH")
)
_OPEN_VAR = Influence("variable")

_Assumed = Mapping[int, tuple[Unknown, int]]  # by its key, a condition and the arm that it takes


class _Rendering(NamedTuple):
    pieces: Pieces
    compiled: Reading


class _UndecidedError(Exception):
    def __init__(self, condition: Unknown) -> None:
        self.condition = condition


def every_branch(old: Node, new: Node, base: Project, head: Project) -> list[BranchPair]:
    """Each distinct pair. Raises `NotRenderedError` unless these are all."""
    pairs: dict[tuple[str, str], BranchPair] = {}
    states = _renderings(old, base), _renderings(new, head)
    for before, after in zip(*states, strict=True):
        for count, pair in enumerate(_pairs(before, after, {})):
            pairs.setdefault((pair.before, pair.after), pair)
            if max(count + 1, len(pairs)) > MOST_BRANCHES:
                raise NotRenderedError("its Jinja has too many branches to follow")
    return [*pairs.values()]


class _OpenVars(DbtContext):
    """A var prints its value, but a condition on it may go either way, outside a library."""

    def __init__(self, node: Node, project: Project, *, is_incremental: bool) -> None:
        parents = (*node.depends_on, *_unrecorded_parents(node, project))
        super().__init__(replace(node, depends_on=parents), project, is_incremental=is_incremental)
        self._lists = _only_looped_over(node, project)

    def _read_var(self, name: str, call: str | None, default: object) -> Any:
        found = super()._read_var(name, call, default)
        own = self._node.package, self._project.name
        is_own = not self._callers or self._callers[-1].package in own
        if not is_own or (found and name in self._lists) or isinstance(found, (Output, Table)):
            return found
        value = Unknown(hash((name, call)), frozenset([_OPEN_VAR]))
        text = found.text if isinstance(found, Variable) else None
        return Variable(value.key, name, value, text, None)


def _unrecorded_parents(node: Node, project: Project) -> list[str]:
    """dbt may not record a `ref()` in a branch that it skipped."""
    recorded = {project.nodes[uid].name for uid in node.depends_on if uid in project.nodes}
    named = (other for other in project.nodes.values() if other.name in node.raw_code)
    return [other.unique_id for other in named if other.name not in recorded]


def _only_looped_over(node: Node, project: Project) -> set[str]:
    """The vars that feed a loop and no condition. Any value but an empty one shows all the SQL."""
    parts = parse_template(TextWithCuts(node.raw_code).text) or ()
    taint = TaintAnalysis(parts, macros_for(node, project), node.macros)
    looped, tested = set[str](), set[str]()
    for tag in (part for part in walk(parts) if isinstance(part, Tag)):
        if tag.keyword in ("if", "elif") or "if" in tag.tokens:
            tested.update(labels(taint.of(tag.tokens), "variable"))
        elif tag.keyword == "for":
            looped.update(labels(taint.of(tag.tokens), "variable"))
    return looped - tested


def _renderings(node: Node, project: Project) -> list[_Rendering]:
    """Of a full run and of an incremental one. One of them must match what dbt compiled."""
    asks = may_ask_for_the_run(node, project)
    if asks and disagreeing_macro(node.package, project):
        raise NotRenderedError("its is_incremental() may differ from dbt's")
    runs = []
    for is_incremental in (False, True)[: 1 + (asks and not full_refresh_of(node, project))]:
        context = _OpenVars(node, project, is_incremental=is_incremental)
        runs.append(context.render())
    compiled = node.compiled_code or ""
    parents = (project.nodes[uid] for uid in node.depends_on if uid in project.nodes)
    tables = [*filter(None, map(usual_name, parents))]
    own = TextWithCuts(compiled, next(injections(compiled))).text
    reader = Reader(own, tables, node.relation_name or node.name)
    readings = [*filter(None, (reader.read(pieces, greedy=False) for pieces in runs))]
    if not readings:
        raise NotRenderedError("its Jinja could not be followed to the SQL that dbt compiled")
    best = max(readings, key=lambda reading: reading.score)
    return [_Rendering(runs[0], best), _Rendering(runs[-1], best)]


def _pairs(before: _Rendering, after: _Rendering, assumed: _Assumed) -> Iterator[BranchPair]:
    try:
        was, now = (_Branch(each, assumed) for each in (before, after))
    except _UndecidedError as error:
        for arm in (0, 1):
            more = {**assumed, error.condition.key: (error.condition, arm)}
            yield from _pairs(before, after, more)
        return
    # Two conditions may exclude each other, and nobody may ever set a var.
    conditions = [condition for condition, _ in assumed.values()]
    occurs = len(conditions) < 2 and not any(labels(c.influences, "variable") for c in conditions)
    is_exact = not (was.is_as_compiled or now.is_as_compiled)
    is_sure = occurs and is_exact and STAND_IN not in was.sql + now.sql
    yield BranchPair(was.sql, now.sql, is_sure=is_sure, is_exact=is_exact)


class _Branch:
    """One rendering's SQL. It `is_as_compiled` if a part of it could only be copied from there."""

    def __init__(self, rendering: _Rendering, assumed: _Assumed) -> None:
        self._compiled, self._assumed = rendering.compiled, assumed
        self.is_as_compiled = False
        self.sql = "".join(map(self._text, rendering.pieces))

    def _text(self, piece: Piece) -> str:
        if isinstance(piece, str):
            return piece
        if isinstance(piece, Table):
            return THIS if piece.is_this else piece.text
        if isinstance(piece, Choice):
            return "".join(map(self._text, piece.arms[self._arm(piece.condition)]))
        if isinstance(piece, Variable):
            return piece.text if piece.text is not None else self._shown(piece) or _stand_in(piece)
        return self._unknown(piece)

    def _arm(self, condition: Unknown) -> int:
        if condition.key in self._assumed:
            return self._assumed[condition.key][1]
        by_run = {*labels(condition.influences, "environment")} - {"flags.WHICH"}
        if by_run or _OPEN_VAR in condition.influences or condition.key not in self._compiled.arms:
            raise _UndecidedError(condition)
        self.is_as_compiled = True
        return self._compiled.arms[condition.key][0]

    def _unknown(self, unknown: Unknown) -> str:
        """A value gets a stand-in. SQL that a loop or a macro puts together must be shown."""
        by_run = {*labels(unknown.influences, "environment")}
        is_sql = unknown.may_be_clause or CHOICE in unknown.influences
        if by_run and not is_sql and INTROSPECTION not in unknown.influences:
            return _stand_in(unknown)
        text, by_var = self._shown(unknown), _OPEN_VAR in unknown.influences
        is_blank = text is not None and not has_sql(text)
        is_hidden = text is None or by_var or bool(by_run - _OF_THE_WAREHOUSE)
        if (is_sql and is_hidden) or (is_blank and (by_run or by_var)):
            raise NotRenderedError("its Jinja puts SQL together that this compile does not show")
        return _stand_in(unknown) if text is None else text

    def _shown(self, piece: Unknown | Variable) -> str | None:
        texts = self._compiled.texts.get(piece.key)
        self.is_as_compiled |= bool(texts) and (
            isinstance(piece, Variable) or bool(piece.influences)
        )
        return texts[0] if texts else None


def _stand_in(piece: Unknown | Variable) -> str:
    return f"{STAND_IN}{abs(piece.key)}"
