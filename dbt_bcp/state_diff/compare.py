"""Compares two states, upstream first, so that a node is not blamed for what it inherits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.events import ChangeRows, DropTable, RenameColumn, RenameTable
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.graph.axioms import SetOperation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import lineage
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import CatalogEntry, Node
from dbt_bcp.project.suggestions import did_you_mean
from dbt_bcp.state_diff.changes import ColumnListChange, NodeChange, NodeChanges, UpstreamChanges
from dbt_bcp.state_diff.code_edits import CodeEdits, portable_sql, tokens
from dbt_bcp.state_diff.configs import compare_configs
from dbt_bcp.state_diff.jinja_edits import hides_an_edit
from dbt_bcp.state_diff.models import ModelComparison, inherited
from dbt_bcp.state_diff.node_matching import renamed_nodes, vanished_sources
from dbt_bcp.state_diff.source_columns import compare_source_columns
from dbt_bcp.state_diff.tests_and_contracts import (
    changed_tests,
    compare_contracts,
    paired_tests,
    withdrawn_columns,
)


class Difference(Struct, frozen=True, kw_only=True):
    """All that `compare` finds between the base and the head."""

    changes: tuple[NodeChange, ...]  # upstream first, and tests last
    drift: tuple[str, ...]  # unique_ids of the nodes whose code is the same, but not their SQL
    unanalysed: tuple[Unanalysed, ...]
    notes: tuple[str, ...]
    tests: Mapping[str, str]  # the unique_id in the head of each base test that is still there
    predecessors: Mapping[str, str]  # the unique_id in the base of each renamed node
    edited: frozenset[str]  # the models that are new, or whose code was edited
    moves: Mapping[str, ColumnListChange]  # of every node, with those that a `select *` passes on
    # Where only one state's catalog has a source, the other has a copy of that entry.
    base: Graph
    head: Graph


def compare(base: Graph, head: Graph, renames: Sequence[RenameColumn] = ()) -> Difference:
    """`renames` are those of `--renamed`. One with no new name says that it is no rename."""
    return _Comparison(base, head, renames).run()


class _Comparison:
    def __init__(self, base: Graph, head: Graph, renames: Sequence[RenameColumn]) -> None:
        self._base, self._head = base, head
        self._edits = CodeEdits(base.project, head.project)
        self._old = {
            uid: node for uid, node in base.project.nodes.items() if uid in head.project.nodes
        }
        self._changes = {
            uid: NodeChanges(node, head.dialect) for uid, node in head.project.nodes.items()
        }
        self._successors: dict[str, str] = {}
        for old, new, is_guess in renamed_nodes(base.project, head.project):
            self._old[new.unique_id], self._successors[old.unique_id] = old, new.unique_id
            if old.label != new.label:
                self._record_rename(new, old.label, new.label, is_guess)
        self._stated: dict[str, dict[str, str | None]] = {}
        for rename in renames:
            self._accept_rename(rename)
        self._moves: dict[str, ColumnListChange] = {}
        self._drift: list[str] = []
        self._edited = {uid for uid, node in head.project.nodes.items() if not node.is_raw}
        self._unanalysed: list[Unanalysed] = []
        self._notes: list[str] = []

    def run(self) -> Difference:
        self._compare_sources()
        base, head = self._base.project, self._head.project
        for uid in head.nodes:
            self._visit(uid)
        changes = [change for uid in self._moves for change in self._changes[uid].found]
        for uid, node in base.nodes.items():
            if self._successor(uid) not in head.nodes:
                gone = NodeChanges(node, self._head.dialect)
                gone.add("drop", node.resource_type, DropTable(uid), evidence="file")
                changes += gone.found
        upstream = UpstreamChanges(self._successor, self._moves)
        pairs = paired_tests(base, head, upstream)
        changes += changed_tests(pairs, head, self._edits, upstream)
        return Difference(
            changes=tuple(changes),
            drift=tuple(self._drift),
            unanalysed=tuple(self._unanalysed),
            notes=tuple(self._notes),
            tests={old.unique_id: new.unique_id for old, new in pairs.kept},
            predecessors={new: old for old, new in self._successors.items()},
            edited=frozenset(self._edited),
            moves=self._moves,
            base=self._base,
            head=self._head,
        )

    def _successor(self, uid: str) -> str:
        return self._successors.get(uid, uid)

    def _record_rename(self, node: Node, before: str, after: str, is_guess: bool = False) -> None:
        event = RenameTable(node.unique_id, node.identifier)
        self._changes[node.unique_id].add(
            "rename",
            node.resource_type,
            event,
            before=before,
            after=after,
            evidence="file",
            is_guess=is_guess,
        )

    def _accept_rename(self, rename: RenameColumn) -> None:
        """Checks a rename that the user stated against both states, and keeps it."""

        def normalized(name: str) -> str:
            return self._head.dialect.normalize(unquoted(name), name[:1] in '"`')

        node = self._head.project.find_node(rename.node)
        name, to = normalized(rename.column), normalized(rename.to) if rename.to else None
        if node.unique_id not in self._old:
            raise BcpError(f"--renamed {rename.target}: the base has no {node.label}.")
        sides = (
            (self._base, self._old[node.unique_id], name, "base"),
            (self._head, node, to, "head"),
        )
        for graph, owner, column, side in sides:
            schema = graph.relation(owner.unique_id).schema
            if column and not (schema.known(column) or schema.is_open or schema.is_hinted(column)):
                hint = did_you_mean(column, lineage(graph).columns[owner.unique_id])
                if owner.is_raw and side == "head":
                    continue  # its catalog may be from before the rename
                raise BcpError(
                    f"--renamed {rename.target}: {owner.label} has no column {column!r} "
                    f"in the {side}.{hint}"
                )
        self._stated.setdefault(node.unique_id, {})[name] = to

    def _compare_sources(self) -> None:
        """Compares the sources and seeds, and gives both states the same catalog of them."""
        base, head = self._base, self._head
        vanished, is_complete = vanished_sources(base.project, head.project)
        catalogs: tuple[dict[str, CatalogEntry | None], ...] = ({}, {})
        for uid, old in self._old.items():
            new, changes = head.project.nodes[uid], self._changes[uid]
            if new.is_raw:
                stored = compare_source_columns(base, head, old, changes, self._stated.get(uid, {}))
                self._moves[uid] = stored.moves
                catalogs[0][old.unique_id], catalogs[1][uid] = stored.catalogs
                self._notes += filter(None, [stored.note])
                if old.checksum != new.checksum and not stored.moves:
                    changes.rows("rows", evidence="file")
                self._compare_identifiers(old, new)
            elif not self._edits.is_edited(old, new):
                catalogs[0][old.unique_id] = catalogs[1][uid] = new.catalog or old.catalog
        for node in vanished if is_complete else ():
            event = DropTable(node.unique_id)
            self._changes[node.unique_id].add(
                "drop", "source", event, evidence="catalog", is_guess=True
            )
        if not is_complete:
            self._notes.append("The catalog lacks most sources, so none is taken for dropped.")
        self._base, self._head = map(_with_catalogs, (base, head), catalogs)

    def _visit(self, uid: str) -> ColumnListChange:
        """Compares a node, after its parents. Returns how its list of columns differs."""
        if uid in self._moves:
            return self._moves[uid]
        self._moves[uid] = ColumnListChange()  # a model may depend on itself
        project, changes, old = self._head.project, self._changes[uid], self._old.get(uid)
        parents = {*project.parents(uid), *map(self._successor, old.depends_on if old else ())}
        moves = {parent: self._visit(parent) for parent in sorted(parents & project.nodes.keys())}
        if old is None:
            changes.add("add", changes.node.resource_type, evidence="file")
            own = ColumnListChange()
            if reason := self._head.relation(uid).opaque:
                self._unanalysed.append(Unanalysed(uid, changes.node.label, reason))
        else:
            own = self._compare_model(old, changes, UpstreamChanges(self._successor, moves))
            self._compare_identifiers(old, changes.node)
            compare_configs(old, changes, own, uid in self._edited)
            if any(change.part == "hook" for change in changes.found):
                self._unanalysed.append(Unanalysed(uid, changes.node.label, "what its hooks do"))
            compare_contracts(old, changes, own)
            self._notes += withdrawn_columns(old, changes, own)
        del self._moves[uid]  # so that it comes after its parents
        return self._moves.setdefault(uid, own)

    def _compare_model(
        self, old: Node, changes: NodeChanges, upstream: UpstreamChanges
    ) -> ColumnListChange:
        new, uid = changes.node, changes.node.unique_id
        is_edited = self._edits.is_edited(old, new) or uid in self._stated
        if not is_edited:
            self._edited.remove(uid)
        if not (is_edited or self._is_rewired(old, new, upstream)):
            if self._drifts(old, new, upstream):
                self._drift.append(uid)
            return inherited(self._head, uid, upstream.moves)
        comparison = ModelComparison(self._base, self._head, old, changes, upstream)
        told = len(changes.found)
        moves = comparison.run(self._stated.get(uid, {}))
        has_same_rows = not any(isinstance(c.event, ChangeRows) for c in changes.found[told:])
        projects = self._base.project, self._head.project
        if has_same_rows and hides_an_edit(old, new, *projects, self._edits):
            changes.rows("jinja")
        elif tests := comparison.assumes:
            self._notes.append(f"{new.label} keeps its rows if these pass: {', '.join(tests)}.")
        if reason := self._head.relation(uid).opaque:
            self._unanalysed.append(Unanalysed(uid, new.label, reason))
        elif reason := self._base.relation(old.unique_id).opaque:
            self._unanalysed.append(Unanalysed(uid, new.label, f"in the base, {reason}"))
        elif any(c.part == "star" and c.before and not c.event for c in changes.found):
            reason = "without a catalog, not every column that its star gave is known"
            self._unanalysed.append(Unanalysed(uid, new.label, reason))
        return moves

    def _is_rewired(self, old: Node, new: Node, upstream: UpstreamChanges) -> bool:
        """Whether the same code now reads another version of a model, or lines up other columns."""
        nodes = self._head.project.nodes
        lost = set(map(self._successor, old.depends_on)) - set(new.depends_on)
        if lost and any(nodes[parent].version for parent in upstream.moves):
            return True
        return any(moves.is_reordered for moves in upstream.moves.values()) and any(
            isinstance(axiom, SetOperation) for axiom in self._head.relation(new.unique_id).axioms
        )

    def _drifts(self, old: Node, new: Node, upstream: UpstreamChanges) -> bool:
        """Whether the same code compiles to other SQL, as when a var or the target differs."""
        if old.compiled_code == new.compiled_code or not (old.compiled_code and new.compiled_code):
            return False
        before, after = portable_sql(old, self._base.project), portable_sql(new, self._head.project)
        if before == after or tokens(before) == tokens(after):
            return False
        if not new.injected_ctes:
            return True
        trial = NodeChanges(new, self._head.dialect)  # its text also holds the ephemeral models'
        ModelComparison(self._base, self._head, old, trial, upstream).run({})
        return bool(trial.found)

    def _compare_identifiers(self, old: Node, new: Node) -> None:
        """Finds a renamed table. For a model only `alias` counts: a macro may add the target."""
        is_stated = new.source_name or old.config.get("alias") != new.config.get("alias")
        if is_stated and old.name == new.name and old.identifier.lower() != new.identifier.lower():
            self._record_rename(new, old.identifier, new.identifier)


def _with_catalogs(graph: Graph, catalogs: Mapping[str, CatalogEntry | None]) -> Graph:
    nodes = graph.project.nodes
    lent = {
        uid: structs.replace(nodes[uid], catalog=entry)
        for uid, entry in catalogs.items()
        if entry != nodes[uid].catalog
    }
    return Graph(structs.replace(graph.project, nodes={**nodes, **lent})) if lent else graph
