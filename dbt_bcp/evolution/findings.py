"""Find the places in one node's compiled SQL that one event reaches."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.evolution.field_effects import is_editable, is_lenient
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, ResolvedEvent, strongest
from dbt_bcp.evolution.natural_joins import possible_keys
from dbt_bcp.evolution.results import Effect, ImpactCode
from dbt_bcp.evolution.retyping import only_widens, rejects
from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.evolution.rewriting.verification import origins
from dbt_bcp.evolution.widths import resized_stars
from dbt_bcp.graph.axioms import Aggregate, Relation, Scan, SetOperation
from dbt_bcp.graph.column_inputs import InputFinder, clause_of, terms_of
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.fields import read_of
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.terms import Call, Column, Term, walk
from dbt_bcp.graph.uses import Use

_SELECTING = ("select", "window")
_NO_MESSAGE = Message()
_STATE_KEYS = "state the keys of its natural join"


class Finding(Struct, frozen=True):
    """One place that an event reaches. With the policy that applies there, it makes an `Impact`."""

    cause: ColumnEffect  # what happened to the input's column or rows
    effect: Effect
    code: ImpactCode
    reason: str
    column: str | None = None
    clause: str | None = None
    start: int = -1  # in the compiled SQL
    line: int | None = None  # in `raw_code`, for what the compiled SQL lacks
    is_silent: bool = False
    needs_edit: bool = False
    changes_rows: bool = False  # removing the column from this place would give other rows
    instruction: str | None = None  # set where only a person can make the edit
    in_yaml: bool = False
    edits: tuple[Splice, ...] = ()  # of `raw_code`, outside its SQL


def effect_if_certain(cause: ColumnEffect, effect: Effect) -> Effect:
    """An effect is only `possible` if its cause is in doubt."""
    return effect if cause.is_certain else "possible"


def yaml_finding(
    cause: ColumnEffect, reason: str, column: str, clause: str | None = None
) -> Finding:
    """A test, fixture, constraint or semantic model that names a dropped or renamed column."""
    effect = effect_if_certain(cause, "breaks")
    finding = Finding(cause, effect, "missing_column", reason, column, clause)
    return replace(finding, needs_edit=cause.is_certain, in_yaml=True)


def result_may_differ(cause: ColumnEffect) -> Finding:
    """A test that still runs, on other data."""
    reason = f"its result may differ: what it reads of {cause.path[-1].name} changes"
    return Finding(cause, "possible", "test_may_differ", reason)


def split_column(cause: ColumnEffect, change: ResolvedEvent) -> Finding:
    """A rename in only some branches of a union by name. The patch keeps the old name."""
    reason = (
        f"{change.column} {describe_change(cause, change)} in only some branches of a union by "
        "name, which makes two columns of it"
    )
    found = _to_edit(cause.become("differs"), "changes", "uneven_branches", reason, None)
    return replace(found, column=change.column, clause="set operation")


def describe_change(cause: ColumnEffect, change: ResolvedEvent) -> str:
    """What happens to a column, as the words after its name: "is dropped", "may be added"."""
    if cause.fields:
        path, leaf = next(cause.leaves())
        return f"has the field {'.'.join(path)}, which {describe_change(leaf, change)}"
    verb = {
        "dropped": "is dropped",
        "renamed": f"is renamed to {change.spelling}",
        "added": "is added",
        "null": "goes silently NULL",
        "retyped": f"becomes {change.spelling}" if len(cause.path) == 1 else "gets another type",
        "differs": "gets other values",
    }[cause.kind]
    head, _, rest = verb.partition(" ")
    infinitive = {"is": "be", "goes": "go", "becomes": "become", "gets": "get"}[head]
    return verb if cause.is_certain else f"may {infinitive} {rest}"


class FindingSearch:
    """Iterate over it for the findings of one event in one node's SQL.

    `siblings` are the flows of all events in the node. `generated` are the uses that a macro adapts
    by itself. `unedited` lowers the same SQL against the inputs as the events leave them.
    """

    def __init__(
        self,
        flow: EffectFlow,
        siblings: Sequence[EffectFlow],
        generated: Collection[Use],
        unedited: Callable[[], Relation],
        dialect: Dialect,
    ) -> None:
        self._flow, self._siblings, self._generated = flow, siblings, generated
        self._unedited, self._dialect = unedited, dialect
        self._relation, self._change = flow.relation, flow.change
        uses = (*flow.relation.uses, *flow.relation.positions.fields)
        causes = ((use, flow.use(use)) for use in uses)
        self._uses = [(use, cause) for use, cause in causes if cause]

    def __iter__(self) -> Iterator[Finding]:
        found = [*self._unbound(), *self._positions(), *self._type_errors(), *self._mixed_types()]
        found += [*self._widths(), *self._unlisted_keys()]
        yield from found
        if self._relation.kind != "test":
            yield from self._columns({f.column for f in found if f.clause in _SELECTING})
        yield from self._rows({finding.clause for finding in found})

    def _unbound(self) -> Iterator[Finding]:
        """The uses of a column that is dropped or renamed."""
        for use, cause in self._uses:
            if cause.kind not in UNBOUND or use in self._generated:
                continue
            if use.read and not is_editable(use, self._dialect):
                yield self._by_key(use, use.read, cause)
                continue
            code: ImpactCode = "missing_column"
            effect = effect_if_certain(cause, "breaks")
            reason = f"{use.name} {describe_change(cause, self._change)}"
            is_implied = use.start < 0 and use.clause == "join"
            if is_implied:
                effect = effect_if_certain(cause, "breaks" if self._is_last_key(use) else "changes")
                code, reason = "join_key_lost", f"{reason}, so a natural join loses a key"
            elif cause.is_certain and not use.read and self._rebinds(use):
                effect, code = "changes", "different_column"
                reason = f"{reason}, and the name then means another column"
            is_lost = cause.kind == "dropped" and use.clause not in _SELECTING
            doubt = f"check whether {use.name} is the column of `{self._change.event}`"
            doubt = _STATE_KEYS if is_implied else doubt
            is_placed = not is_implied or (cause.kind == "renamed" and use.name != "*")
            yield Finding(
                cause,
                effect,
                code,
                reason,
                column=use.item or use.name,
                clause=use.clause,
                start=use.start,
                needs_edit=True,
                changes_rows=is_lost and use.clause != "order by",
                instruction=None if cause.is_certain and is_placed else doubt,
            )

    def _by_key(self, use: Use, read: Term, cause: ColumnEffect) -> Finding:
        """A field that is named in a string, or a key of a document, which no patch edits."""
        reason = f"{use.name} {describe_change(cause, self._change)}"
        advice = f"adapt this read of {use.name} to `{self._change.event}`"
        found = _to_edit(cause, "breaks", "missing_column", reason, advice)
        if is_lenient(read, self._dialect):
            found = _to_edit(
                cause, "changes", "missing_column", f"{reason}, so it reads NULL", advice
            )
            found = replace(found, is_silent=True)
        return replace(found, column=use.item or use.name, clause=use.clause, start=use.start)

    def _unlisted_keys(self) -> Iterator[Finding]:
        """A natural join with a table whose columns are unknown may have any column as a key."""
        keys = {use.name for use, _ in self._uses if use.start < 0 and use.clause == "join"}
        for name, cause in possible_keys(self._flow):
            if name not in keys:
                is_added = cause.kind == "added"
                outcome = f"a natural join may {'gain' if is_added else 'lose'} a key"
                yield Finding(
                    cause,
                    "possible",
                    "different_column" if is_added else "join_key_lost",
                    f"{name} {describe_change(cause, self._change)}, so {outcome}",
                    column=name,
                    clause="join",
                    needs_edit=True,
                    changes_rows=cause.kind == "dropped",
                    instruction=_STATE_KEYS,
                )

    def _is_last_key(self, use: Use) -> bool:
        """DuckDB rejects a natural join without keys; others make it a cross join."""
        keys = [u for u in self._relation.uses if u.query == use.query and u.clause == "join"]
        names = {key.name for key in keys if key.start < 0}
        is_one_sided = not all(self._flow.use(key) for key in keys if key.start < 0)
        return self._dialect.natural_join_needs_keys and names == {use.name} and is_one_sided

    def _rebinds(self, use: Use) -> bool:
        """Whether an outer query or an alias has the name too, so that nothing fails."""
        rivals = (u for u in self._relation.uses if u.name == use.name and not self._flow.use(u))
        selects = self._relation.positions.selects
        if use.qualifier or not (
            any(rivals)
            or any(i.is_aliased and i.name == use.name for s in selects for i in s.items)
            or any(self._has_unaffected(axiom, use.name) for axiom in self._relation.axioms)
        ):
            return False
        after = self._unedited()
        found = [u for u in after.uses if (u.start, u.name) == (use.start, use.name)]
        if len(found) != 1 or use.binding == "alias":  # a name in USING is on both sides
            return False
        if (now := found[0]).binding not in ("column", "alias"):
            return False
        if now.binding == "alias":
            return True
        measures = (
            measure
            for axiom in self._relation.axioms
            if isinstance(axiom, Aggregate)
            for measure in axiom.measures.values()
        )
        if use.item and any(set(measure.columns) == set(use.columns) for measure in measures):
            return False  # an aggregate of outer columns alone is the outer query's
        if origins(InputFinder(after), now) <= origins(InputFinder(self._relation), use):
            return False
        owner = next((a for a in after.axioms if a.id == now.columns[0].owner), None)
        is_named = any(u.qualifier and u.columns == now.columns for u in after.uses)
        return is_named or self._has_unaffected(owner, use.name)

    def _has_unaffected(self, axiom: object, name: str) -> bool:
        """Whether it scans a table with a column of this name, which the event leaves alone."""
        return (
            isinstance(axiom, Scan)
            and bool(axiom.relation.schema.known(name) or axiom.relation.schema.is_hinted(name))
            and name not in self._flow.inbox.get(axiom.relation.id, _NO_MESSAGE).columns
        )

    def _positions(self) -> Iterator[Finding]:
        """UNION, `order by 2` and `t(a, b)` go by position, so a star that changes affects them."""
        positions = self._relation.positions
        for axiom in self._relation.axioms:
            if isinstance(axiom, SetOperation) and not axiom.by_name:
                moved = [_added_or_dropped(self._flow, schema) for schema in axiom.schemas]
                widths = {
                    sum(_growth(f, schema) for f in self._siblings) for schema in axiom.schemas
                }
                if len(widths) > 1 and (first := next(filter(None, moved), None)):
                    yield self._uneven(axiom, first)
                elif (first := next(filter(None, moved), None)) and self._is_misaligned(axiom):
                    yield self._misaligned(axiom, first)
                elif not any(moved) and (maybe := self._may_be_added(axiom)):
                    yield self._uneven(axiom, maybe)
        for select in positions.selects:
            for star in select.stars if select.lists_keys else ():
                for name, cause in self._flow.affected(star.schema).items():
                    if cause.kind == "added":
                        reason = f"{name} is added behind *, and is not grouped by"
                        advice = f"add {name} to the GROUP BY, or list the columns"
                        found = _to_edit(cause, "breaks", "ungrouped_column", reason, advice)
                        yield replace(found, clause="group by", start=star.start)
        counted = [(o.schema, o.position, o.clause, o.start) for o in positions.ordinals]
        counted += [(c.schema, len(c.names), "from", c.names[0][1]) for c in positions.column_lists]
        for schema, position, clause, start in counted:
            is_known = position <= len(schema.leading)
            counts = Schema(schema.leading[:position]) if is_known else schema
            stars = Schema(tuple(e for e in counts.entries if not getattr(e, "is_item", False)))
            for name, cause in _added_or_dropped(self._flow, stars).items():
                if self._is_starred(name):
                    what = describe_change(cause, self._change)
                    reason = f"{name} {what}, which shifts the positions"
                    doubt = None if is_known else f"check the positions after {name}"
                    cause = cause if is_known else cause.doubted()
                    found = _to_edit(cause, "changes", "shifted_positions", reason, doubt)
                    yield replace(found, clause=clause, start=start)

    def _widths(self) -> Iterator[Finding]:
        for star, cause in resized_stars(self._flow):
            if sum(_growth(flow, star.schema) for flow in self._siblings):
                what = f"{cause.path[-1].column} {describe_change(cause, self._change)}"
                reason = f"{what} behind *, in a subquery whose number of columns is fixed"
                found = _to_edit(cause, "breaks", "uneven_branches", reason, None)
                yield replace(found, start=star.start, changes_rows=cause.kind == "dropped")

    def _is_starred(self, name: str) -> bool:
        stars = (star for select in self._relation.positions.selects for star in select.stars)
        return any(name in _added_or_dropped(self._flow, star.schema) for star in stars)

    def _may_be_added(self, axiom: SetOperation) -> dict[str, ColumnEffect]:
        """What a macro upstream may list, if a star would bring it: no schema has it yet."""
        branches = {branch.id for branch in axiom.branches}
        if not any(s.stars for s in self._relation.positions.selects if s.root in branches):
            return {}
        arriving = (pair for sent in self._flow.inbox.values() for pair in sent.columns.items())
        return {name: e for name, e in arriving if e.kind == "added" and not e.is_certain}

    def _uneven(self, axiom: SetOperation, moved: Mapping[str, ColumnEffect]) -> Finding:
        name, cause = next(iter(moved.items()))
        is_named = any(use.item == name for use, _ in self._uses)
        what = describe_change(cause, self._change)
        reason = f"{name} {what} in only some branches of the {axiom.kind}"
        advice = f"give every branch of the {axiom.kind} the same columns"
        return replace(
            _to_edit(cause, "breaks", "uneven_branches", reason, None if is_named else advice),
            column=name,
            clause="set operation",
            start=self._source_of(name),
            changes_rows=cause.kind == "dropped",
        )

    def _is_misaligned(self, axiom: SetOperation) -> bool:
        """Whether its branches gain and lose as many columns, but in other places."""

        def moved(schema: Schema) -> set[tuple[str, str | int]]:
            found = [i for flow in self._siblings for i in _added_or_dropped(flow, schema).items()]
            if is_open:  # columns of one name are taken to line up, and a new one comes last
                return {(cause.kind, name) for name, cause in found if cause.kind == "dropped"}
            names = [field.name for field in schema.fields]
            return {(cause.kind, names.index(name)) for name, cause in found if name in names}

        is_open = any(schema.is_open for schema in axiom.schemas)
        first, *others = map(moved, axiom.schemas)
        return any(other != first for other in others)

    def _misaligned(self, axiom: SetOperation, moved: Mapping[str, ColumnEffect]) -> Finding:
        found, is_open = self._uneven(axiom, moved), any(s.is_open for s in axiom.schemas)
        return replace(
            found,
            effect="possible" if is_open else effect_if_certain(found.cause, "changes"),
            code="shifted_positions",
            reason=f"{found.reason}, which then lines up other columns",
        )

    def _type_errors(self) -> Iterator[Finding]:
        retyped = [use for use, cause in self._uses if cause.kind == "retyped"]
        for clause, call, operand, cause in self._rejected() if retyped else ():
            uses = [use for use in retyped if operand in (*use.columns, use.read)] or retyped
            use = next((use for use in uses if use.clause == clause), uses[0])
            outcome = describe_change(cause, self._change)
            reason = f"{use.name} {outcome}, which {call.op.lower()} does not take"
            advice = f"cast {use.name}, or adapt the expression to {self._change.spelling}"
            found = _to_edit(cause, "breaks", "type_mismatch", reason, advice)
            yield replace(found, clause=use.clause, start=use.start)

    def _mixed_types(self) -> Iterator[Finding]:
        """The branches of a union must agree in a column's type, even if nothing reads it."""
        if only_widens(self._change.old_type, self._change.new_type) or self._flow.output:
            return
        for axiom in (a for a in self._relation.axioms if isinstance(a, SetOperation)):
            causes = [self._flow.affected(schema).items() for schema in axiom.schemas]
            retyped = [[pair for pair in each if pair[1].kind == "retyped"] for each in causes]
            if not all(retyped):
                for name, cause in chain.from_iterable(retyped):
                    what = describe_change(cause, self._change)
                    reason = f"{name} {what} in only some branches of the {axiom.kind}"
                    yield Finding(cause, "possible", "type_mismatch", reason, name, "set operation")

    def _rejected(self) -> Iterator[tuple[str, Call, Term, ColumnEffect]]:
        """The operations that do not take the new type, each with its clause and operand."""
        for axiom in self._relation.axioms:
            clause = "select" if isinstance(axiom, Aggregate) else clause_of(axiom)
            calls = (t for term in terms_of(axiom) for t in walk(term) if isinstance(t, Call))
            for call, operand in ((each, arg) for each in calls for arg in each.args):
                is_stored = isinstance(operand, Column) or read_of(operand)
                cause = self._flow.term(operand) if is_stored else None
                if not (cause and cause.kind == "retyped" and cause.is_copy):
                    continue
                retyped = retyped_arguments(call, self._siblings)
                if rejects(call, operand, self._change.new_type, self._dialect, retyped):
                    yield clause, call, operand, cause

    def _columns(self, explained: Collection[str | None]) -> Iterator[Finding]:
        """The affected output columns, other than those that have a finding already."""
        output = self._flow.output
        for name, cause in output.columns.items():
            if name not in explained:
                yield Finding(
                    cause,
                    effect_if_certain(cause, "changes"),
                    "column_changes",
                    f"{name} {describe_change(cause, self._change)}",
                    column=name,
                    clause="select",
                    start=self._source_of(name),
                    is_silent=cause.kind == "null",
                )
        if output.others and not output.columns and not output.rows:
            yield Finding(output.others, "possible", "column_changes", "its columns may differ")

    def _source_of(self, name: str) -> int:
        """The item or the star by which a column first comes in."""
        named = (use.start for use, _ in self._uses if use.item == name)
        selects = self._relation.positions.selects
        items = (item.start for select in selects for item in select.items if item.name == name)
        all_stars = (star for select in selects for star in select.stars)
        stars = (star.start for star in all_stars if name in self._flow.affected(star.schema))
        return next((start for each in (named, stars, items) for start in each if start >= 0), -1)

    def _rows(self, explained: Collection[str | None]) -> Iterator[Finding]:
        """The clauses that give other rows, other than those that have a finding already."""
        root = self._relation.root
        # The one row of `count(*)` stays, though the rows that it counts do not.
        keeps_rows = root is None or self._flow.rows(root) is None
        if keeps_rows and not self._flow.output.having("differs"):
            return
        causes: dict[str, list[ColumnEffect]] = {}
        for axiom in self._relation.axioms:
            is_inner = isinstance(axiom, Scan) and not axiom.relation.is_node
            cause = None if is_inner else self._flow.own_rows(axiom)
            if cause and (cause.kind == "dropped" or not keeps_rows):
                clause = "from" if isinstance(axiom, Scan) else clause_of(axiom)
                causes.setdefault(clause, []).append(cause)
        for clause, candidates in causes.items():
            cause = strongest(candidates)
            assert cause is not None
            if clause not in explained or (clause == "order by" and cause.kind == "dropped"):
                yield self._row_finding(clause, cause, self._flow.output.rows)

    def _row_finding(
        self, clause: str, cause: ColumnEffect, outcome: ColumnEffect | None
    ) -> Finding:
        use = next((use for use, _ in self._uses if use.clause == clause), None)
        tables = self._relation.positions.tables
        starts = (table.start for table in tables if table.relation == cause.path[-1].unique_id)
        is_empty = outcome is not None and outcome.kind == "null"
        if clause == "opaque":
            reason = f"it reads {cause.path[-1].name}, and {self._relation.opaque}"
        elif is_empty:
            reason = "it goes silently empty" if cause.is_certain else "it may go silently empty"
        else:
            what = f"those of {cause.path[-1].name}" if clause == "from" else cause.path[-1]
            reason = f"its rows {'change' if cause.is_certain else 'may change'} with {what}"
        return Finding(
            cause,
            effect_if_certain(cause, "changes"),
            "not_analysed" if clause == "opaque" else "rows_change",
            reason,
            column=use.name if use else None,
            clause=None if clause == "opaque" else clause,
            start=use.start if use else next(starts, -1),
            is_silent=is_empty,
            changes_rows=cause.kind == "dropped",
        )


def retyped_arguments(call: Term, flows: Sequence[EffectFlow]) -> list[Term]:
    """The arguments to which any of these events gives another type."""
    effects = ((arg, flow.term(arg)) for arg in call.parts for flow in flows)
    return [arg for arg, effect in effects if effect and effect.kind == "retyped"]


def _to_edit(
    cause: ColumnEffect, effect: Effect, code: ImpactCode, reason: str, advice: str | None
) -> Finding:
    effect = effect_if_certain(cause, effect)
    return Finding(cause, effect, code, reason, needs_edit=True, instruction=advice)


def _added_or_dropped(flow: EffectFlow, schema: Schema) -> dict[str, ColumnEffect]:
    causes = flow.affected(schema).items()
    return {name: cause for name, cause in causes if cause.kind in ("added", "dropped")}


def _growth(flow: EffectFlow, schema: Schema) -> int:
    return sum(
        1 if cause.kind == "added" else -1 for cause in _added_or_dropped(flow, schema).values()
    )
