"""Tests, contracts and constraints that were added, removed or altered."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, get_args

from dbt_bcp.evolution.events import (
    AddConstraint,
    ChangeValues,
    ConstraintType,
    DropConstraint,
    Event,
)
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.storage.contracts import contract_casts, may_round
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import UnitTest
from dbt_bcp.state_diff.changes import (
    ChangeAction,
    ColumnListChange,
    NodeChange,
    NodeChanges,
    UpstreamChanges,
)
from dbt_bcp.state_diff.code_edits import CodeEdits, differ, tokens
from dbt_bcp.state_diff.source_columns import is_same_type

_CONSTRAINTS: dict[str | None, ConstraintType] = {
    **{kind: kind for kind in get_args(ConstraintType)},
    "relationships": "foreign_key",
    "unique_combination_of_columns": "unique",
}


class PairedTests(NamedTuple):
    """The hand-written tests of the two states, matched up."""

    kept: list[tuple[DataTest, DataTest]]
    removed: list[DataTest]
    added: list[DataTest]


def paired_tests(base: Project, head: Project, upstream: UpstreamChanges) -> PairedTests:
    """A unique_id changes with a name or an argument, so tests also match by node and column."""
    successor, moves = upstream

    def place(test: DataTest, is_old: bool) -> Hashable:
        subject, column = successor(test.subject or ""), _folded(test.column_name)
        renamed = moves[subject].renamed if is_old and subject in moves else {}
        column = next((_folded(to) for n, to in renamed.items() if _folded(n) == column), column)
        return (test.generic, subject, column) if test.generic else tokens(test.raw_code)

    keys: list[Callable[[DataTest, bool], Hashable]] = [
        lambda test, _: test.unique_id,
        lambda test, is_old: (place(test, is_old), _settings(test)),
        place,
    ]
    old, new = ([t for t in p.tests.values() if not t.is_generated] for p in (base, head))
    kept = []
    for key in keys:
        waiting: dict[Hashable, list[DataTest]] = {}
        for test in new:
            waiting.setdefault(key(test, False), []).append(test)
        unpaired = []
        for test in old:
            if partners := waiting.get(key(test, True)):
                kept.append((test, partners.pop(0)))
            else:
                unpaired.append(test)
        old, new = unpaired, [test for partners in waiting.values() for test in partners]
    return PairedTests(kept, old, new)


def changed_tests(
    pairs: PairedTests, head: Project, edits: CodeEdits, upstream: UpstreamChanges
) -> Iterator[NodeChange]:
    successor, moves = upstream

    def change(action: ChangeAction, test: DataTest, how: str | None = None) -> NodeChange:
        node = head.nodes.get(successor(test.subject or ""))
        return NodeChange(
            unique_id=node.unique_id if node else test.unique_id,
            name=node.label if node else test.name,
            action=action,
            part="test",
            before=None if action == "add" else test.name,
            after=test.name if action == "add" else how,
            evidence="yaml" if test.generic else "sql",
            event=_constraint_event(action, node, test.generic, _columns(test)),
        )

    def is_altered(old: DataTest, new: DataTest) -> bool:
        """Whether it was edited, other than to follow a changed column or table."""
        follows = any(moves.get(uid) or uid not in old.depends_on for uid in new.depends_on)
        if not new.generic:
            return not follows and edits.is_edited(old, new)
        was, now = old.compiled_code, new.compiled_code
        is_rewritten = edits.calls_edited_macro(old, new) and (
            differ(was, now) if was and now else True
        )
        return is_rewritten or (not follows and _settings(old) != _settings(new))

    for test in pairs.removed:
        subject = successor(test.subject or "")
        dropped = map(_folded, moves[subject].dropped) if subject in moves else ()
        # A test that goes with its column or its table is no news.
        if (not subject or subject in head.nodes) and _folded(test.column_name) not in dropped:
            yield change("drop", test)
    for old, new in pairs.kept:
        if old.severity != new.severity:
            yield change("change", new, f"severity: {new.severity}")
        elif is_altered(old, new):
            yield change("change", new)
    yield from (change("add", test) for test in pairs.added)


def changed_unit_tests(
    base: Project, head: Project, upstream: UpstreamChanges
) -> Iterator[NodeChange]:
    """One that follows a changed column or table, or goes with its model, is no news."""
    successor, moves = upstream
    was = {(successor(test.model or ""), test.name): test for test in base.unit_tests.values()}
    now = {(test.model or "", test.name): test for test in head.unit_tests.values()}
    for model, name in was | now:
        if model not in head.nodes:
            continue
        old, new = was.get((model, name)), now.get((model, name))
        change = partial(NodeChange, unique_id=model, name=head.label(model), part="test")
        if old is None:
            yield change(action="add", after=name, evidence="yaml")
        elif new is None:
            yield change(action="drop", before=name, evidence="yaml")
        elif _case(old) != _case(new) and not any(map(moves.get, (model, *head.parents(model)))):
            yield change(action="change", before=name, evidence="yaml")


def _case(test: UnitTest) -> object:
    """What a unit test gives and expects, whatever its inputs are called."""
    fixtures = (*test.given, test.expect)
    return [(each.rows, each.file) for each in fixtures if each], test.overrides


def compare_contracts(old: Node, changes: NodeChanges, moves: ColumnListChange) -> None:
    """Records changes to a model's contract, its column types and its constraints."""
    new, dialect = changes.node, changes.dialect
    if old.contract_enforced != new.contract_enforced:
        changes.add("add" if new.contract_enforced else "drop", "contract", evidence="yaml")
    elif new.contract_enforced:
        told = {change.column for change in changes.found if change.action == "retype"}
        types = {dialect.normalize(c.name, c.quote): c.data_type for c in new.columns}
        for column in old.columns:
            name = dialect.normalize(column.name, column.quote)
            was, now = column.data_type, types.get(moves.renamed.get(name, name))
            is_news = changes.spelled(name) not in told
            if was and now and is_news and not is_same_type(was, now, dialect.name):
                changes.retyped(name, was, now, "yaml")
        listed = {dialect.normalize(column.name, column.quote) for column in old.columns}
        if listed.symmetric_difference(types) - moves.names:
            changes.add("change", "contract", evidence="yaml")

    def stated(node: Node, renamed: Mapping[str, str]) -> dict[str, tuple[str, tuple[str, ...]]]:
        found = {}
        for constraint in node.constraints:
            names = [dialect.normalize(name) for name in constraint.columns]
            columns = tuple(changes.spelled(renamed.get(name, name)) for name in names)
            kind = constraint.type
            check = " ".join((constraint.expression or "").split()) if kind == "check" else ""
            if not set(names) & set(moves.dropped):
                found[f"{kind}({check or ', '.join(columns)})"] = kind, columns
        return found

    before, after = stated(old, moves.renamed), stated(new, {})
    for words in (words for words in before if words not in after):
        event = _constraint_event("drop", new, *before[words])
        changes.add("drop", "constraint", event, before=words, evidence="yaml")
    for words in (words for words in after if words not in before):
        event = _constraint_event("add", new, *after[words])
        changes.add("add", "constraint", event, after=words, evidence="yaml")


def compare_rounding(old: Node, changes: NodeChanges, head: Graph) -> None:
    """A contract that comes or goes, and that stores fewer digits than the SELECT may give."""
    new, dialect = changes.node, head.dialect
    if old.contract_enforced == new.contract_enforced:
        return
    schema = head.relation(new.unique_id).schema
    for name, kind in (contract_casts(old, dialect) | contract_casts(new, dialect)).items():
        if schema.candidates(name) and may_round(type_of(schema.column(name)), kind, dialect):
            event = ChangeValues(new.unique_id, changes.spelled(name))
            was, now = (
                "rounded by its contract" if n.contract_enforced else "not rounded"
                for n in (old, new)
            )
            changes.add(
                "change", "column", event, column=name, before=was, after=now, is_guess=True
            )


def contract_order(old: Node, new: Node, base: Graph, head: Graph) -> ColumnListChange:
    """A contract gives a table the order of its YAML, whatever that of its SQL."""
    if not (old.contract_enforced or new.contract_enforced):
        return ColumnListChange()
    before, after = (
        [field.name for field in graph.relation(node.unique_id).schema.fields]
        for graph, node in ((base, old), (head, new))
    )
    return ColumnListChange(is_reordered=before != after and sorted(before) == sorted(after))


def withdrawn_columns(old: Node, changes: NodeChanges, moves: ColumnListChange) -> Iterator[str]:
    """A note on the columns that left a contract: dbt still builds, but outside readers break."""
    listed = {changes.dialect.normalize(c.name, c.quote) for c in changes.node.columns}
    gone = [changes.spelled(n) for n in (*moves.dropped, *moves.renamed) if n not in listed]
    if old.contract_enforced and gone:
        yield (
            f"The contract of {old.label} no longer promises {', '.join(gone)}. "
            "Tell its readers outside this project."
        )


def _constraint_event(
    action: ChangeAction, node: Node | None, kind: str | None, columns: tuple[str, ...]
) -> Event | None:
    if node is None or kind not in _CONSTRAINTS or not columns or action == "change":
        return None
    event = AddConstraint if action == "add" else DropConstraint
    return event(node.unique_id, _CONSTRAINTS[kind], columns)


def _columns(test: DataTest) -> tuple[str, ...]:
    listed = test.arguments.get("combination_of_columns")
    names = [test.column_name] if test.column_name else listed if isinstance(listed, list) else []
    is_plain = all(unquoted(str(name)).isidentifier() for name in names)
    return tuple(map(str, names)) if is_plain else ()


def _settings(test: DataTest) -> Hashable:
    """What a generic test asks. Its rendered `where` may hold a date or a target's name."""
    where = test.raw_where or test.where or ""
    arguments = sorted(test.arguments.items())
    return (
        tokens(" ".join(f"{key} {value}" for key, value in arguments)),
        tokens(where),
        test.has_threshold,
    )


def _folded(column: str | None) -> str:
    return unquoted(column or "").casefold()
