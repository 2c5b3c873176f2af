"""An edit is equivalent only if the head builds, and it is the base that is known to.

So whatever is new in the head must be accounted for. What the warehouse is known to refuse breaks
the model. What is not known either way keeps it from being called equivalent.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from dbt_bcp.evolution.binding_faults import new_faults
from dbt_bcp.evolution.results import Impact, ImpactCode, Unanalysed
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.building.assumed_columns import AssumedColumns
from dbt_bcp.state_diff.building.examples import accepted, refused
from dbt_bcp.state_diff.building.forms import forms, keyword_of
from dbt_bcp.state_diff.building.made_up_names import bare_casts, made_up_names, reads
from dbt_bcp.state_diff.building.settled_literals import clashes
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.draws import moved_draw
from dbt_bcp.state_diff.functions import created_functions

_MOST_WITNESSES = 100  # models of the base to parse, in search of one form


class _Obstacle(NamedTuple):
    """What keeps a model from building, or may."""

    node: Node
    reason: str
    is_certain: bool
    code: ImpactCode = "invalid_sql"


class BuildCheck:
    """The obstacles that the edited and the new models have, and their base did not."""

    def __init__(self, difference: Difference) -> None:
        self._difference, self._dialect = difference, difference.head.dialect
        self._base, self._head = difference.base, difference.head
        self._forms = cache(partial(forms, dialect=self._dialect))
        self._is_proven = cache(self._has_evidence)
        self._assumed = AssumedColumns(self._base), AssumedColumns(self._head)
        self._found = {
            uid: [*self._obstacles(node)]
            for uid, node in self._head.project.nodes.items()
            if uid in difference.compared or (uid in difference.edited and not self._old(uid))
        }

    def breaks(self) -> Iterator[tuple[NodeChange, Impact]]:
        project = self._head.project
        for uid, obstacles in self._found.items():
            certain = (o for o in obstacles if o.is_certain)
            impacts = (impact_on(o.node, o.code, o.reason, project) for o in certain)
            yield from ((self._difference.edit_of(uid), each) for each in dict.fromkeys(impacts))

    def doubts(self) -> Iterator[Unanalysed]:
        """Of the models that would be equivalent, also by way of those unfolded into them."""
        changed = {change.unique_id for change in self._difference.changes if not change.is_label}
        for uid, comparison in self._difference.compared.items():
            node = comparison.after.node
            parts = (node, *comparison.after.unfolded)
            found = [each for part in parts for each in self._found.get(part.unique_id, ())]
            if found and uid not in changed and not any(o.is_certain for o in self._found[uid]):
                place = f"in {found[0].node.label}, " * (found[0].node.unique_id != uid)
                yield Unanalysed(uid, node.label, f"{place}{found[0].reason}")

    def _old(self, uid: str) -> Node | None:
        return self._base.project.nodes.get(self._difference.predecessors.get(uid, uid))

    def _obstacles(self, node: Node) -> Iterator[_Obstacle]:
        now = self._head.relation(node.unique_id)
        earlier = self._earlier(node.unique_id)
        before = [self._base.relation(old.unique_id) for old in earlier]
        if node.language == "sql" and not (now.opaque or any(each.opaque for each in before)):
            yield from self._new_forms(node, earlier)
            yield from _new_tables(node, now, before)
            yield from self._new_reads(node, now, before)
            yield from self._new_clashes(node, now, before)
            yield from self._lost_names(node, now, before)
            yield from self._other_names(node)
            yield from self._lost_keys(node, now, before)
            yield from self._moved_draws(node)

    def _earlier(self, uid: str) -> list[Node]:
        """The models of the base that its SQL may have come from."""
        found = [old] if (old := self._old(uid)) else []
        compared = self._difference.compared
        for each in [compared[uid]] if uid in compared else compared.values():
            if any(part.unique_id == uid for part in (each.after.node, *each.after.unfolded)):
                found += (each.before.node, *each.before.unfolded)
        return [*{node.unique_id: node for node in found}.values()]

    def _new_forms(self, node: Node, earlier: list[Node]) -> Iterator[_Obstacle]:
        pairs, engine = (
            self._difference.branches.get(node.unique_id, ()),
            self._dialect.functions_of,
        )
        had = [*(old.compiled_code for old in earlier), *(pair.before for pair in pairs)]
        known = {form for sql in had for form in self._forms(sql or "") or ()}
        texts = [(node.compiled_code, True), *((pair.after, pair.is_sure) for pair in pairs)]
        for sql, is_sure in texts:
            for form in sorted((self._forms(sql or "") or frozenset()) - known):
                if form in accepted(self._dialect) or self._is_proven(form):
                    continue
                if form in refused(self._dialect):
                    yield _Obstacle(node, f"{engine} does not accept {form}", is_sure)
                else:
                    yield _Obstacle(node, f"nothing shows that {engine} accepts {form}", False)

    def _has_evidence(self, form: str) -> bool:
        """Whether a model of the base has it, or it calls a function that the project creates."""
        word, nodes = keyword_of(form), self._base.project.nodes.values()
        if word in created_functions(self._head.project):
            return True
        models = (n for n in nodes if n.compiled_code and word in n.compiled_code.lower())
        return any(
            form in (self._forms(model.compiled_code or "") or ())
            for model in islice(models, _MOST_WITNESSES)
            if not self._base.relation(model.unique_id).opaque
        )

    def _new_reads(self, node: Node, now: Relation, before: list[Relation]) -> Iterator[_Obstacle]:
        """A column that the base did not read may not exist, even if no result needs it."""
        (was, has), renamed = self._assumed, self._difference.predecessors
        read = {c for old in before for _, ways in was.of(old) for way in ways for c in way}
        for name, ways in has.of(now):
            if not any({(renamed.get(uid, uid), c) for uid, c in way} <= read for way in ways):
                yield _Obstacle(node, f"nothing shows that its inputs have a column {name}", False)

    def _new_clashes(
        self, node: Node, now: Relation, before: list[Relation]
    ) -> Iterator[_Obstacle]:
        found = [*clashes(now, self._dialect)]
        known = [clash for each in before if found for clash in clashes(each, self._dialect)]
        for clash in found:
            if clash in known:
                known.remove(clash)
                continue
            outcome = "does not" if clash.is_certain else "may not"
            reason = f"a literal without a cast in {clash.column} {outcome} take the type beside it"
            yield _Obstacle(node, reason, clash.is_certain, "type_mismatch")

    def _lost_names(self, node: Node, now: Relation, before: list[Relation]) -> Iterator[_Obstacle]:
        known = {name for each in before for _, name in bare_casts(each, self._dialect)}
        casts = {cast for cast in bare_casts(now, self._dialect) if cast[1] not in known}
        project, is_sure = self._head.project, self._dialect.names_casts_after_operands is False
        below = sorted(project.descendants(node.unique_id) & project.nodes.keys()) if casts else ()
        for uid in (node.unique_id, *below):
            for use in reads(self._head.relation(uid), casts):
                reason = f"it reads {use.name}, which is not the name of a cast without an alias"
                yield _Obstacle(project.nodes[uid], reason, is_sure, "missing_column")

    def _other_names(self, node: Node) -> Iterator[_Obstacle]:
        if not (compared := self._difference.compared.get(node.unique_id)):
            return
        was, has = (made_up_names(query) for query in (compared.before, compared.after))
        for item in sorted(was ^ has):
            yield _Obstacle(node, f"without an alias, {item} may have another name", False)

    def _moved_draws(self, node: Node) -> Iterator[_Obstacle]:
        compared = self._difference.compared.get(node.unique_id)
        if compared and (draw := moved_draw(compared.before, compared.after)):
            yield _Obstacle(node, f"{draw} may now be evaluated more or less often", False)

    def _lost_keys(self, node: Node, now: Relation, before: list[Relation]) -> Iterator[_Obstacle]:
        """PostgreSQL lets a primary key stand for its table's columns, but in that table only."""
        if self._dialect.ungrouped_columns != "determined":
            return
        known = {each for old in before for each in _ungrouped(old, self._dialect)}
        renamed = self._difference.predecessors
        for name, table, is_certain in _ungrouped(now, self._dialect):
            was_ungrouped = any(name == each[0] for each in known)  # if not, it is told already
            if was_ungrouped and (name, renamed.get(table, table), is_certain) not in known:
                reason = f"{name} is not grouped by, and no longer read from its key's table"
                yield _Obstacle(node, reason, is_certain, "ungrouped_column")


def _new_tables(node: Node, now: Relation, before: list[Relation]) -> Iterator[_Obstacle]:
    """A table that dbt does not know may not exist, which matters even if no result reads it."""

    def undeclared(relation: Relation) -> set[str]:
        return {table.name for table in relation.scanned if table.kind == "external"}

    for name in sorted(undeclared(now).difference(*map(undeclared, before))):
        yield _Obstacle(node, f"nothing shows that there is a table {name}", False)


def _ungrouped(relation: Relation, dialect: Dialect) -> Iterator[tuple[str, str, bool]]:
    """Each such column's name, its dbt node if it is read from one, and whether that must fail."""
    scans = (axiom for axiom in relation.axioms if isinstance(axiom, Scan))
    tables = {scan.id: scan.relation.id for scan in scans if not scan.relation.is_inline}
    for fault in new_faults(None, relation, dialect):
        if fault.code == "ungrouped_column":
            yield fault.use.name, tables.get(fault.use.columns[0].owner, ""), fault.is_certain
