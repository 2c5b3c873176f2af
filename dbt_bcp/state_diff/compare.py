"""Compares two states, upstream first, so that a node is not blamed for what it inherits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.event_times import event_times
from dbt_bcp.evolution.events import ChangeRows, ChangeValues, DropTable, RenameColumn, RenameTable
from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.evolution.uncompiled_uses import SET_OPERATORS
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import lineage
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.jinja.hidden_sql import hidden_sql
from dbt_bcp.project.jinja.paired_branches import BranchPair
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.nodes import CatalogEntry, Node
from dbt_bcp.project.suggestions import did_you_mean
from dbt_bcp.propagation.twins import same_table
from dbt_bcp.state_diff.changes import ColumnListChange, NodeChange, NodeChanges, UpstreamChanges
from dbt_bcp.state_diff.code_edits import CodeEdits
from dbt_bcp.state_diff.configs import (
    compare_configs,
    compare_location,
    compare_seed_format,
    compare_seed_types,
    compare_source_location,
    is_moved_by_a_var,
)
from dbt_bcp.state_diff.drift import compiles_otherwise, is_only_drift, stops_binding
from dbt_bcp.state_diff.edited_models import Edit, examine
from dbt_bcp.state_diff.functions import called_by, edited_functions
from dbt_bcp.state_diff.hooks import compare_hooks, compare_writers, edited_run_hooks
from dbt_bcp.state_diff.jinja_edits import JinjaEdits, Uncompiled
from dbt_bcp.state_diff.microbatches import compare_event_times
from dbt_bcp.state_diff.models import ModelComparison
from dbt_bcp.state_diff.node_matching import renamed_nodes, vanished_sources
from dbt_bcp.state_diff.other_targets import across_targets, unanalysed_elsewhere
from dbt_bcp.state_diff.overrides import compare_generated_names, doubt_about, edited_overrides
from dbt_bcp.state_diff.parents import inherited, without_added
from dbt_bcp.state_diff.source_columns import compare_source_columns
from dbt_bcp.state_diff.tests_and_contracts import (
    changed_tests,
    changed_unit_tests,
    compare_contracts,
    compare_rounding,
    contract_order,
    paired_tests,
    withdrawn_columns,
)
from dbt_bcp.state_diff.unchanged import lend_schemas, same_nodes
from dbt_bcp.state_diff.unfolding import Query, is_its_sql, query_of, unfolded_pair

# Changes to a table's rows that its SELECT does not show.
_BESIDE_THE_SQL = ("config", "hook", "definition", "jinja", "case")


class Difference(Struct, frozen=True, kw_only=True):
    """All that `compare` finds between the base and the head."""

    changes: tuple[NodeChange, ...]  # upstream first, and tests last
    drift: tuple[str, ...]  # unique_ids of the nodes whose code is the same, but not their SQL
    rebound: tuple[NodeChange, ...]  # in SQL that is the same, over its parents' new columns
    unanalysed: tuple[Unanalysed, ...]
    notes: tuple[str, ...]
    tests: Mapping[str, str]  # the unique_id in the head of each base test that is still there
    predecessors: Mapping[str, str]  # the unique_id in the base of each renamed node
    edited: frozenset[str]  # the models that are new, or whose code was edited
    compared: Mapping[str, ModelComparison]  # of the edited ones, as far unfolded as can be
    branches: Mapping[str, Sequence[BranchPair]]  # of the edited ones, on each run and target
    # By model, the ancestors whose changes it makes up for, as when a filter moves upstream.
    absorbed: Mapping[str, frozenset[str]]
    # The edited models that would give other results on other inputs, such as a unit test's.
    leaning: frozenset[str]
    moves: Mapping[str, ColumnListChange]  # of every node, with those that a `select *` passes on
    # Where only one state's catalog has a source, the other has a copy of that entry.
    base: Graph
    head: Graph

    def edit_of(self, uid: str) -> NodeChange:
        """The change to blame for what a model's edit breaks. It may be to its wording alone."""
        own = (c for c in self.changes if c.unique_id == uid and not (c.is_label or c.is_doubtful))
        name = self.head.project.label(uid)
        return next(own, NodeChange(unique_id=uid, name=name, action="change", part="wording"))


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
        self._notes: list[str] = []
        self._successors: dict[str, str] = {}
        for old, new, is_guess in renamed_nodes(base.project, head.project):
            self._old[new.unique_id], self._successors[old.unique_id] = old, new.unique_id
            if old.label != new.label:
                self._record_rename(new, old.label, new.label, is_guess)
                self._record_lost_contract(old, self._changes[new.unique_id])
        self._stated: dict[str, dict[str, str | None]] = {}
        for rename in renames:
            self._accept_rename(rename)
        self._moves: dict[str, ColumnListChange] = {}
        self._reached_by: dict[str, frozenset[str]] = {}  # the changed nodes at or above each
        self._absorbed: dict[str, frozenset[str]] = {}
        self._leaning: set[str] = set()
        self._compared: dict[str, ModelComparison] = {}
        self._branches: dict[str, Sequence[BranchPair]] = {}
        self._jinja = JinjaEdits(base.project, head.project, self._edits, self._successor)
        self._same: set[str] = set()
        self._drift: list[str] = []
        self._rebound: list[NodeChange] = []
        self._edited = {uid for uid, node in head.project.nodes.items() if not node.is_raw}
        self._unanalysed: list[Unanalysed] = []

    def run(self) -> Difference:
        self._compare_sources()
        base, head = self._base.project, self._head.project
        self._same = same_nodes(base, head)
        lend_schemas(self._head, self._base, self._same)
        compare_writers(base, head, self._changes)
        functions = edited_functions(base, head, self._edits)
        for uid in self._old:
            if called := ", ".join(called_by(head.nodes[uid], functions)):
                self._changes[uid].rows("definition", called, called, is_guess=True)
        self._reached_by |= {u: frozenset((u,)) for u in self._moves if self._changes[u].found}
        for uid in head.nodes:
            self._visit(uid)
        overrides = [*edited_overrides(base, head, self._edits)]
        compare_generated_names(overrides, self._old, self._changes)
        changes = [change for uid in self._moves for change in self._changes[uid].found]
        changes += overrides
        self._unanalysed += map(doubt_about, overrides)
        for hook in edited_run_hooks(base, head, self._edits):
            changes.append(hook)
            self._unanalysed.append(Unanalysed(hook.unique_id, hook.name, "what it does"))
        for uid, node in base.nodes.items():
            if self._successor(uid) not in head.nodes:
                gone = NodeChanges(node, self._head.dialect)
                gone.add("drop", node.resource_type, DropTable(uid), evidence="file")
                self._record_lost_contract(node, gone)
                changes += gone.found
        upstream = UpstreamChanges(self._successor, self._moves)
        pairs = paired_tests(base, head, upstream)
        changes += changed_tests(pairs, head, self._edits, upstream)
        changes += changed_unit_tests(base, head, upstream)
        changes = across_targets(changes, base, head, self._edits)
        self._unanalysed += unanalysed_elsewhere(changes)
        return Difference(
            changes=tuple(changes),
            drift=tuple(self._drift),
            rebound=tuple(self._rebound),
            unanalysed=tuple(self._unanalysed),
            notes=tuple(self._notes),
            tests={old.unique_id: new.unique_id for old, new in pairs.kept},
            predecessors={new: old for old, new in self._successors.items()},
            edited=frozenset(self._edited),
            compared=self._compared,
            branches=self._branches,
            absorbed=self._absorbed,
            leaning=frozenset(self._leaning),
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

    def _record_lost_contract(self, old: Node, changes: NodeChanges) -> None:
        """Of a model that is gone under its name. A new version keeps that name."""
        is_kept = changes.node is not old and changes.node.name == old.name
        if old.contract_enforced and not is_kept:
            changes.add("drop", "contract", before=old.label, evidence="yaml")
            self._notes.append(
                f"The contract of {old.label} goes with it. Tell its readers outside this project."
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
                if old.checksum != new.checksum and not stored.moves.names:
                    changes.rows("rows", evidence="file")
                elif old.checksum != new.checksum:
                    reason = "whether its rows changed along with its columns"
                    self._unanalysed.append(Unanalysed(uid, new.label, reason))
                elif new.resource_type == "seed" and new.checksum == new.path:
                    self._notes.append(
                        f"Check by hand whether the rows of {new.label} changed: "
                        "dbt keeps no checksum of a seed over 1 MB."
                    )
                if new.resource_type == "seed":
                    compare_seed_types(old, changes, head.project)
                    compare_seed_format(old, changes)
                    compare_location(old, changes, False, base.project, head.project)
                    self._compare_hooks(old, changes)
                self._compare_identifiers(old, new)
                if new.source_name and not self._follows_its_table(old, new):
                    compare_source_location(old, changes)
                    self._drift += [uid] if is_moved_by_a_var(old, new) else []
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

    def _follows_its_table(self, old: Node, new: Node) -> bool:
        """Whether a source is, in both states, the table of one seed or model."""
        was = {*map(self._successor, same_table(old.unique_id, self._base.project))}
        shared = was.intersection(same_table(new.unique_id, self._head.project))
        return any(not self._head.project.nodes[uid].source_name for uid in shared)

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
            upstream = UpstreamChanges(self._successor, moves)
            own = self._compare_model(old, changes, upstream)
            compare_event_times(old, changes, upstream, self._base.project, project)
            own += contract_order(old, changes.node, self._base, self._head)
            self._compare_identifiers(old, changes.node)
            if (is_edited := uid in self._edited) or own or uid not in self._same:
                compare_configs(old, changes, own, is_edited, self._base.project, project)
            self._compare_hooks(old, changes)
            compare_contracts(old, changes, own)
            compare_rounding(old, changes, self._head)
            self._notes += withdrawn_columns(old, changes, own)
        above = frozenset[str]().union(*(self._reached_by.get(parent, ()) for parent in moves))
        self._reached_by[uid] = above - self._absorbed.get(uid, frozenset())
        self._reached_by[uid] |= {uid} if changes.found else set()
        del self._moves[uid]  # so that it comes after its parents
        return self._moves.setdefault(uid, own)

    def _compare_hooks(self, old: Node, changes: NodeChanges) -> None:
        uid, projects = changes.node.unique_id, (self._base.project, self._head.project)
        compare_hooks(old, changes, uid in self._edited, self._edits, *projects)
        if any(change.part == "hook" for change in changes.found):
            self._unanalysed.append(Unanalysed(uid, changes.node.label, "what its hooks do"))

    def _compare_model(
        self, old: Node, changes: NodeChanges, upstream: UpstreamChanges
    ) -> ColumnListChange:
        new, uid = changes.node, changes.node.unique_id
        if self._edits.is_edited(old, new) or uid in self._stated:
            return self._compare_edited(old, changes, upstream)
        self._edited.remove(uid)
        if self._reads_another_version(old, new, upstream):
            return self._compare_edited(old, changes, upstream)
        return self._compare_unedited(old, changes, upstream)

    def _compare_unedited(
        self, old: Node, changes: NodeChanges, upstream: UpstreamChanges
    ) -> ColumnListChange:
        """The same code may compile to other SQL, or bind otherwise to its parents' columns."""
        new, uid = changes.node, changes.node.unique_id
        drifts = compiles_otherwise(old, new, self._base.project, self._head.project)
        is_reshaped = any(upstream.moves.values())
        if not (drifts or is_reshaped):
            if any(c.part == "where" for p in upstream.moves for c in self._changes[p].found):
                queries = query_of(self._base, old), query_of(self._head, new)
                self._across_models(queries, Uncompiled())
            return ColumnListChange()
        trial = NodeChanges(new, self._head.dialect)
        base = without_added(self._base, old, upstream)
        queries = query_of(base, old), query_of(self._head, new)
        moves = ModelComparison(*queries, trial, upstream).run({})
        drifts &= bool(trial.found or not new.injected_ctes)  # its text holds theirs too
        if drifts and (
            self._edits.names_edited_macro(new.raw_code, new.macros)
            or not is_only_drift(old, new, base, self._head, moves, upstream.names)
        ):
            self._edited.add(uid)
            told, moves = len(changes.found), self._compare_edited(old, changes, upstream)
            if provenance(new, self._head.project).introspects:  # its tables may not be built yet
                changes.found[told:] = map(_doubted, changes.found[told:])
            return moves
        self._drift += [uid] if drifts else []
        if not drifts and any(theirs.is_reordered for theirs in upstream.moves.values()):
            changes.found += trial.found  # a new order is no event, so nothing else can be blamed
            if any(each.names & SET_OPERATORS for each in hidden_sql(new, self._head.project)):
                edit = examine(*queries, upstream, {}, Uncompiled(self._jinja.pairs(old, new)))
                changes.found += (change for change in edit.changes if change.part == "jinja")
            return moves
        is_doubted = drifts or any(self._head.relation(p).schema.is_open for p in upstream.moves)
        for change in trial.found if is_reshaped else ():
            if isinstance(change.event, (ChangeRows, ChangeValues)):
                self._rebound.append(_doubted(change) if is_doubted else change)
        passed = inherited(self._head.relation(uid), upstream.moves)
        return passed + ColumnListChange(is_reordered=moves.is_reordered and not drifts)

    def _compare_edited(
        self, old: Node, changes: NodeChanges, upstream: UpstreamChanges
    ) -> ColumnListChange:
        new, uid = changes.node, changes.node.unique_id
        uncompiled = self._jinja.uncompiled(old, new)
        self._branches[uid] = pairs = uncompiled.pairs or ()
        if self._has_same_query(old, new, upstream) and all(p.before == p.after for p in pairs):
            if uncompiled.is_edited or uncompiled.pairs is None:
                changes.rows("jinja", is_guess=not uncompiled.is_edited)
            return ColumnListChange()
        queries = query_of(self._base, old), query_of(self._head, new)
        edit = examine(*queries, upstream, self._stated.get(uid, {}), uncompiled)
        self._compared[uid] = edit.comparison
        across = self._across_models(queries, uncompiled, edit) if edit.doubt is None else None
        if edit.assumes or (across and any(c.event for c in edit.changes)):
            self._leaning.add(uid)
        edit = across or edit
        changes.found += edit.changes
        if tests := edit.assumes:
            self._notes.append(f"{new.label} keeps its rows if these pass: {', '.join(tests)}.")
        if reason := edit.doubt:
            self._unanalysed.append(Unanalysed(uid, new.label, reason))
        return edit.moves

    def _across_models(
        self, queries: tuple[Query, Query], uncompiled: Uncompiled, edit: Edit | None = None
    ) -> Edit | None:
        """The edit with the ancestors that differ unfolded, if fewer changes explain it so.

        Those that the model then does not notice are kept in `_absorbed`.
        """
        if any(event_times(query.node, query.graph.project) for query in queries):
            return None  # its own SQL sees one period of an input, and an ancestor's sees all
        pair = unfolded_pair(*queries, self._successors, self._differs, self._may_unfold)
        if pair is None:
            return None
        (before, after), uid = pair, pair[1].node.unique_id
        inputs = {*map(self._successor, before.inputs), *after.inputs}
        moves = {node: self._visit(node) for node in sorted(inputs & self._changes.keys())}
        upstream = UpstreamChanges(self._successor, moves)
        found = examine(before, after, upstream, self._stated.get(uid, {}), uncompiled)
        if edit:
            self._compared[uid] = found.comparison
        if found.changes and len(found.changes) >= len(edit.changes if edit else ()):
            return None
        is_whole = all(is_its_sql(query.node, query.graph) for query in queries)
        is_bound = not stops_binding(before.relation, after.relation, ())
        if is_whole and is_bound and (edit is None or found.says_no_more_than(edit)):
            others = [*filter(self._differs, inputs)]
            beside = self._head.project.ancestors(*others).union(others)
            self._absorbed[uid] = frozenset(node.unique_id for node in after.unfolded) - beside
        return found

    def _differs(self, uid: str) -> bool:
        """Whether a node is in one state only, or a change reaches it that it does not absorb."""
        if uid not in self._old:
            return True
        self._visit(uid)
        return bool(self._reached_by.get(uid))

    def _may_unfold(self, uid: str) -> bool:
        found = self._changes[uid].found if uid in self._changes else ()
        return not any(change.part in _BESIDE_THE_SQL for change in found)

    def _has_same_query(self, old: Node, new: Node, upstream: UpstreamChanges) -> bool:
        """Whether an edit left the compiled SQL as it was, over the same columns."""
        is_compiled = old.compiled_code and new.compiled_code and new.language == "sql"
        if not is_compiled or new.unique_id in self._stated or any(upstream.moves.values()):
            return False
        return {*old.depends_on} == {*new.depends_on} and not compiles_otherwise(
            old, new, self._base.project, self._head.project
        )

    def _reads_another_version(self, old: Node, new: Node, upstream: UpstreamChanges) -> bool:
        lost = set(map(self._successor, old.depends_on)) - set(new.depends_on)
        return bool(lost) and any(self._head.project.nodes[p].version for p in upstream.moves)

    def _compare_identifiers(self, old: Node, new: Node) -> None:
        """Finds a renamed table. For a model only `alias` counts: a macro may add the target."""
        is_stated = new.source_name or old.config.get("alias") != new.config.get("alias")
        if is_stated and old.name == new.name and old.identifier.lower() != new.identifier.lower():
            self._record_rename(new, old.identifier, new.identifier)


def _doubted(change: NodeChange) -> NodeChange:
    return structs.replace(change, is_guess=True)


def _with_catalogs(graph: Graph, catalogs: Mapping[str, CatalogEntry | None]) -> Graph:
    nodes = graph.project.nodes
    lent = {
        uid: structs.replace(nodes[uid], catalog=entry)
        for uid, entry in catalogs.items()
        if entry != nodes[uid].catalog
    }
    return Graph(structs.replace(graph.project, nodes={**nodes, **lent})) if lent else graph
