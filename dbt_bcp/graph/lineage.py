"""Column lineage for a whole project: which columns there are, and what reads each.

A column is known if the catalog, the YAML or any SQL names it. A name that a mart asks of
`select *` is therefore known all the way back to the source, and from there behind every star.

A field, such as `geo.lat`, is known if the YAML or any SQL names it. What reads a struct whole
reads each of its fields.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Projection, Scan, SetOperation
from dbt_bcp.graph.column_inputs import ColumnInput, ColumnInputs, InputFinder
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.hard_coded import hard_coded_tables, scans_unknown_table
from dbt_bcp.graph.schema import ANY, Field
from dbt_bcp.graph.storage.configs import settings_that_may_name_columns
from dbt_bcp.graph.stray_names import StrayNames
from dbt_bcp.graph.table_names import namesakes
from dbt_bcp.project.columns import COLUMN_CONFIGS
from dbt_bcp.project.jinja.hidden_sql import hidden_sql, names_in_hooks
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.resources import macro_closure

ROW_KINDS = (
    *("where", "join", "group by", "having", "qualify", "order by"),
    *("distinct", "set operation", "expand", "opaque", "jinja"),
)
"""The kinds of link through which a column decides which rows its reader has."""

_NAMING_KINDS = ("select", "position")
_ONE_COLUMN_TESTS = ("not_null", "unique", "accepted_values")
_WORD = re.compile(r"""[\w$]+""")
_QUOTED = re.compile(r""""([^"]+)"|`([^`]+)`|\[([^\]]+)\]""")


class LineagePoint(NamedTuple):
    """A column, or without one a whole resource."""

    node: str
    column: str | None = None


class Link(NamedTuple):
    """A read of `source`.

    Into a column, `kind` is `value`, `window`, or `member`: for the link to its relation's `ANY`,
    or from a source's struct to a field of it.
    Into a resource it is one of `ROW_KINDS`, `select`, `position`, `test`, `config` or `semantic`.
    """

    source: LineagePoint
    target: LineagePoint
    kind: str
    is_certain: bool = True


@cached_on_argument
def lineage(graph: Graph) -> Lineage:
    return Lineage(graph)


class Lineage:
    """The known `columns` of every node, and the `links` from each to whatever reads it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._project = graph, graph.project
        self._finders = {uid: InputFinder(graph.relation(uid)) for uid in self._project.nodes}
        self._inputs: dict[str, dict[str, ColumnInputs]] = {uid: {} for uid in self._finders}
        self._fields: dict[LineagePoint, set[str]] = {}  # the labels of all within a struct
        self._star_readers: dict[str, list[str]] = defaultdict(list)
        for uid, finder in self._finders.items():
            unknown_columns = finder.terms(finder.relation.schema.unlisted(stale=True))
            for parent in sorted({found.node for found in unknown_columns}):
                self._star_readers[parent].append(uid)
        self._strays: dict[str, StrayNames] = {}
        self._doubts: list[list[ColumnInput]] = []
        self._reads = [read for uid in self._finders for read in self._sql_reads(uid)]
        self._reads += [read for test in self._project.tests.values() for read in self._test(test)]
        self._discover()

    @cached_property
    def columns(self) -> Mapping[str, Sequence[str]]:
        """The known columns of each node, in the order of its select list or its table."""
        fields = {(whole.node, name) for whole, names in self._fields.items() for name in names}
        return {
            uid: [name for name in self._in_order(uid) if (uid, name) not in fields]
            for uid in self._inputs
        }

    @cached_property
    def columns_and_fields(self) -> Mapping[str, Sequence[str]]:
        return {
            uid: [each.column or "" for name in names for each in self.with_fields(uid, name)]
            for uid, names in self.columns.items()
        }

    def with_fields(self, uid: str, name: str) -> list[LineagePoint]:
        """A column or a field, and the known fields within it."""
        inner = sorted(self._fields.get(LineagePoint(uid, name), ()))
        return [LineagePoint(uid, each) for each in (name, *inner)]

    @cached_property
    def links_from(self) -> Mapping[LineagePoint, list[Link]]:
        links: dict[LineagePoint, list[Link]] = {}
        for link in self.links:
            links.setdefault(link.source, []).append(link)
        return links

    @cached_property
    def links(self) -> tuple[Link, ...]:
        found = {
            Link(source, target, kind, i.is_certain)
            for target, kind, i in self._all_reads()
            if i.column == ANY or i.column in self._inputs[i.node]
            for source in self._sources(i, kind)
        }
        for whole in (each for each in self._fields if self._project.nodes[each.node].is_raw):
            found.update(
                Link(whole, whole._replace(column=f), "member") for f in self._fields[whole]
            )
        found -= {link._replace(is_certain=False) for link in found if link.is_certain}
        for whole in {link.source for link in found if link.source.column == ANY}:
            found.update(
                Link(LineagePoint(whole.node, name), whole, "member")
                for name in self._inputs[whole.node]
            )
        return tuple(sorted(found, key=_link_order))

    def _sources(self, read: ColumnInput, kind: str) -> list[LineagePoint]:
        name = read.label if read.label in self._inputs[read.node] else read.column
        sources = self.with_fields(read.node, name)
        return sources[:1] if kind in _NAMING_KINDS else sources

    def stray_readers(self, point: LineagePoint) -> Iterator[str]:
        """The readers of a node that have the column's name, or a star, in SQL not understood."""
        for uid in self._project.dependents(point.node) if point.column else ():
            reader = self._project.nodes.get(uid) or self._project.tests.get(uid)
            if reader is None or (isinstance(reader, DataTest) and reader.generic):
                continue
            if uid not in self._strays:
                relation, sql = self._graph.relation(uid), reader.compiled_code or ""
                self._strays[uid] = StrayNames(relation, sql, self._graph.dialect)
            if any(map(self._strays[uid].places, (point.column or ANY, ANY))):
                yield uid

    def is_implied(self, link: Link) -> bool:
        """Whether it only says that a model names a column, and another link says what for."""
        return link.kind in _NAMING_KINDS and (link.source, link.target.node) in self._readers

    @cached_property
    def _readers(self) -> set[tuple[LineagePoint, str]]:
        return {(k.source, k.target.node) for k in self.links if k.kind not in _NAMING_KINDS}

    def _in_order(self, uid: str) -> list[str]:
        """A star's columns stand where the star does: in their table's order, or else by name."""
        schema, known = self._finders[uid].relation.schema, self._inputs[uid]
        starred = {name for name in known if not schema.known(name)}
        names: list[str] = []
        for entry in schema.entries:
            if isinstance(entry, Field):
                names.append(entry.name)
            elif given := starred - entry.hidden:
                names += (name for name in self._listed(entry.table) if name in given)
                names += sorted(given)
        return [name for name in dict.fromkeys((*names, *known)) if name in known]

    def _listed(self, table: str) -> Iterator[str]:
        if node := self._project.nodes.get(table):
            yield from (field.name for field in self._graph.stored_schema(node).fields)
            yield from (self._graph.dialect.normalize(c.name, c.quote) for c in node.columns)

    def _all_reads(self) -> Iterator[tuple[LineagePoint, str, ColumnInput]]:
        for uid, columns in self._inputs.items():
            for name, inputs in columns.items():
                target = LineagePoint(uid, name)
                yield from ((target, "value" if i.is_value else "window", i) for i in inputs)
        for uid, kind, read in (*self._reads, *self._mentions()):
            yield from ((LineagePoint(uid), kind, found) for found in read)

    def _discover(self) -> None:
        """Find the known columns: the listed ones, then those that some SQL names."""
        for uid, node in self._project.nodes.items():
            schema = self._finders[uid].relation.schema
            stored = self._graph.stored_schema(node)
            paths = [c.name for c in node.columns if c.is_field]
            paths = [
                path for path in map(self._graph.dialect.normalize, paths) if not schema.known(path)
            ]
            hints = sorted(stored.unknown_columns[0].hints.difference(paths))
            listed = [*(f.name for f in stored.fields), *hints]
            names = [*(f.name for f in schema.fields), *filter(schema.candidates, listed)]
            self._know(ColumnInput(uid, name) for name in names)
            for name, _, rest in (path.partition(".") for path in paths):
                self._know([ColumnInput(uid, name, field=tuple(rest.lower().split(".")))])
        for _, _, inputs in self._reads:
            self._know(self._attested(inputs))
        while self._doubts:  # a name that several inputs may have, and none is known to
            rivals = self._doubts.pop()
            known = [rival for rival in rivals if rival.column in self._inputs[rival.node]]
            self._know(known or rivals)

    def _know(self, columns: Iterable[ColumnInput]) -> None:
        """Record columns as known, along with their inputs and their copies behind stars."""
        pending = list(columns)[::-1]
        while pending:
            read = pending.pop()
            uid, name, finder = read.node, read.column, self._finders[read.node]
            if read.label in self._inputs[uid] or not finder.relation.schema.candidates(name):
                continue
            inputs = self._inputs[uid][read.label] = finder.output(name, read.field)
            pending += self._attested(inputs)
            if read.field:
                for depth in range(len(read.field)):
                    pending.append(whole := read._replace(field=read.field[:depth]))
                    self._fields.setdefault(LineagePoint(uid, whole.label), set()).add(read.label)
                continue
            for reader in self._star_readers.get(uid, ()):
                if any(found[:2] == (uid, name) for found in self._finders[reader].output(name)):
                    pending.append(ColumnInput(reader, name))

    def _attested(self, inputs: Iterable[ColumnInput]) -> list[ColumnInput]:
        """The inputs that certainly exist. The others wait until all those are known."""
        named = sorted(found for found in inputs if found.column != ANY)
        rivals: dict[str, list[ColumnInput]] = {}
        for found in named:
            if not found.is_certain:
                rivals.setdefault(found.column, []).append(found)
        self._doubts += rivals.values()
        return [found for found in named if found.is_certain]

    def _sql_reads(self, uid: str) -> Iterator[tuple[str, str, ColumnInputs]]:
        finder = self._finders[uid]
        relation = finder.relation
        for clause, inputs in finder.row_inputs():
            yield uid, clause, inputs
        yield uid, "select", _named(finder, ("select", "window"))
        for axiom in relation.axioms:
            if isinstance(axiom, Projection):  # a whole row reads columns without naming them
                yield uid, "select", finder.terms(axiom.mappings.values())
            elif isinstance(axiom, SetOperation) and not axiom.by_name:
                yield uid, "position", finder.stars(axiom.schemas)
        # A macro, a hook or a branch that this compile skipped may read anything of these.
        scanned = {axiom.relation for axiom in relation.axioms if isinstance(axiom, Scan)}
        keyed = {constraint.to for constraint in self._project.nodes[uid].constraints}
        unread = set(self._project.parents(uid)) - {read.id for read in scanned} - keyed - {uid}
        yield uid, "jinja", frozenset(ColumnInput(parent, ANY, False) for parent in unread)
        for name in {read.name for read in scanned if read.kind == "external"}:
            tables = (node.unique_id for node in namesakes(name, self._project))
            yield uid, "opaque", frozenset(ColumnInput(t, ANY, False) for t in tables if t != uid)
        yield uid, "opaque", self._concealed(self._project.nodes[uid])

    def _concealed(self, reader: Node | DataTest) -> ColumnInputs:
        """Any column of a table that it names in a string, or in SQL that is not understood."""
        tables, relation = hard_coded_tables(self._project), self._graph.relation(reader.unique_id)
        suspects = set(tables.named_by(reader))
        if scans_unknown_table(relation):
            suspects.update(reader.depends_on)
        found = suspects & tables.concealed(reader, relation) if suspects else ()
        return frozenset(ColumnInput(uid, ANY, False) for uid in found)

    def _test(self, test: DataTest) -> Iterator[tuple[str, str, ColumnInputs]]:
        uid, name = test.unique_id, test.column_name or ""
        quoted = _QUOTED.fullmatch(name)
        if test.subject in self._finders and (quoted or name.isidentifier()):
            column = self._graph.dialect.normalize(name[1:-1] if quoted else name, bool(quoted))
            yield uid, "test", frozenset((ColumnInput(test.subject, column),))
            if test.generic in _ONE_COLUMN_TESTS and not (test.where or test.overridden):
                return
        if not test.generic:
            yield uid, "test", self._concealed(test)
        finder = InputFinder(self._graph.relation(uid))
        yield uid, "test", _named(finder).union(*(inputs for _, inputs in finder.row_inputs()))

    def _mentions(self) -> Iterator[tuple[str, str, Iterable[ColumnInput]]]:
        """Columns that are named outside the compiled SQL, found by their names alone."""
        project = self._project
        for uid, node in project.nodes.items():
            configs = [node.config.get(key) for key in COLUMN_CONFIGS]
            constraints = [(c.columns, c.expression) for c in node.constraints]
            settings = [configs, constraints, node.loaded_at_field]
            yield uid, "config", self._mentioned([uid], settings)
            for constraint in node.constraints:
                yield uid, "config", self._mentioned([constraint.to], constraint.to_columns)
            if node.contract_enforced or node.config.get("check_cols") == "all":
                yield uid, "config", [ColumnInput(uid, name) for name in self._inputs[uid]]
            unseen = self._mentioned((*project.parents(uid), uid), self._uncompiled_words(node))
            unseen += self._in_hidden_sql(node)
            yield uid, "jinja", [found._replace(is_certain=False) for found in unseen]
            others = self._mentioned([uid], settings_that_may_name_columns(node))
            yield uid, "config", [found._replace(is_certain=False) for found in others]
        for uid, test in project.tests.items():
            if test.generic and test.generic not in (*_ONE_COLUMN_TESTS, "relationships"):
                yield uid, "test", self._mentioned([test.subject], test.arguments)
        for uid, unit_test in project.unit_tests.items():
            for fixture in filter(None, (*unit_test.given, unit_test.expect)):
                yield uid, "test", self._mentioned([fixture.node], [fixture.columns, fixture.sql])
        for uid, semantic in project.semantic_models.items():
            texts = [element.sql for element in semantic.elements]
            texts += [
                text
                for reader in project.dependents(uid)
                if reader in project.metrics
                for text in project.metrics[reader].expressions
            ]
            yield uid, "semantic", self._mentioned([semantic.model], texts)

    def _in_hidden_sql(self, node: Node) -> Iterator[ColumnInput]:
        project, fragments = self._project, hidden_sql(node, self._project)
        names = {name for each in fragments for name in each.names}
        words = names | _words([hook.sql for hook in node.hooks])
        named = (table for word in sorted(words) for table in project.tables_named(word))
        hard_coded = (table.unique_id for table in named if (table.schema or "").lower() in words)
        parents = [*project.parents(node.unique_id), *hard_coded]
        yield from self._mentioned(parents, names)
        yield from (ColumnInput(parent, ANY) for each in fragments for parent in each.starred)
        for uid in (*parents, node.unique_id):
            hooks = names_in_hooks(node, project.nodes[uid], project)
            yield from self._mentioned([uid], [*map(set, hooks.values())])

    def _uncompiled_words(self, node: Node) -> set[str]:
        """Words that may be SQL in another run: in `is_incremental()` branches, macros or hooks."""
        packages = node.package, self._project.name
        macros = macro_closure(self._project.macros, node.macros, packages)
        texts = [node.raw_code, *(macro.code for macro in macros)]
        # With the missing column in place, an introspecting macro would have read it.
        filled = self._finders[node.unique_id].relation.placeholders
        branching = [text for text in texts if re.search(r"\bif\b", text) and "{" in text]
        hooks = [node.config.get(key) for key in ("pre-hook", "post-hook", "pre_hook", "post_hook")]
        unseen = _words(branching) - _words(node.compiled_code) if branching else set()
        if filled:  # a placeholder may have another name than its column
            unseen |= _words([filled]) | (_words(texts) - _words(node.compiled_code))
        return unseen | _words(hooks)

    def _mentioned(self, nodes: Iterable[str | None], value: object) -> list[ColumnInput]:
        words = _words(value)
        return [
            ColumnInput(uid, name)
            for uid in (nodes if words else ())
            if uid in self._inputs
            for name in self._inputs[uid]
            if name.casefold() in words
        ]


def _named(finder: InputFinder, clauses: tuple[str, ...] | None = None) -> ColumnInputs:
    """The columns that a node's SQL spells out, in these clauses or in any."""
    found: set[ColumnInput] = set()
    for use in finder.relation.uses:
        if use.binding != "star" and (clauses is None or use.clause in clauses):
            inputs = finder.terms(use.columns)
            is_doubtful = use.binding in ("ambiguous", "opaque") and len(use.columns) > 1
            found.update((i._replace(is_certain=False) for i in inputs) if is_doubtful else inputs)
    uses = (u for u in finder.relation.positions.fields if clauses is None or u.clause in clauses)
    fields = {read for read in finder.terms(u.read for u in uses if u.read) if read.field}
    structs = {(read.node, read.column) for read in fields}
    return frozenset(fields).union(read for read in found if read[:2] not in structs)


def _words(value: object) -> set[str]:
    if isinstance(value, str):
        text = value.casefold()
        return {text, *_WORD.findall(text), *map("".join, _QUOTED.findall(text))}
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, (list, tuple, set)):
        return {word for item in value for word in _words(item)}
    return set()


def _link_order(link: Link) -> tuple[str, ...]:
    source, target = link.source, link.target
    return target.node, target.column or "", source.node, source.column or "", link.kind
