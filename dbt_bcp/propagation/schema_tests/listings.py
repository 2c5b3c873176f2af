"""Which columns a node's table has, as far as the project's SQL says.

select o.*, 1 as one, sum(x) over () from orders o      Rest(orders), "one", Stop(no name)
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.graph.axioms import Aggregate, Join, Projection, Scan, SetOperation, Values
from dbt_bcp.graph.schema import Field, Schema, UnknownColumns
from dbt_bcp.graph.sql_positions import Item
from dbt_bcp.graph.terms import Call, Column, Term, Unknown, unknowns
from dbt_bcp.propagation.results import Stop
from dbt_bcp.propagation.schema_tests.models import Model, Models, stop
from dbt_bcp.rules.schema_rules import is_plain_name

_QUALIFIES_NAMES = ("clickhouse",)  # where `select b.x` may give a column named `b.x`
_PARTITIONS_STAY_IN_PLACE = ("duckdb", "postgres", "redshift", "snowflake", "bigquery")


class Rest(NamedTuple):
    """All the columns of a source or a seed, but for some."""

    node: str
    ignoring: frozenset[str] = frozenset()


class Listing(Struct, frozen=True):
    """A table's columns: names in lower case, a source's columns, or why some are not known."""

    entries: tuple[str | Rest | Stop, ...]
    unordered: Stop | None = None  # why they may stand in another order
    crossed: frozenset[str] = frozenset()  # the models whose SQL says so

    @property
    def names(self) -> list[str]:
        return [entry for entry in self.entries if isinstance(entry, str)]

    @property
    def rests(self) -> list[Rest]:
        return [entry for entry in self.entries if isinstance(entry, Rest)]

    @property
    def gap(self) -> Stop | None:
        return next((entry for entry in self.entries if isinstance(entry, Stop)), None)


class Listings:
    def __init__(self, models: Models) -> None:
        self.models = models
        self._listings: dict[str, Listing] = {}

    def __getitem__(self, unique_id: str) -> Listing:
        if unique_id not in self._listings:
            if self.models.project.nodes[unique_id].is_raw:
                return Listing((Rest(unique_id),))
            self._listings[unique_id] = self._listing(self.models[unique_id])
        return self._listings[unique_id]

    def _listing(self, model: Model) -> Listing:
        uid, config = model.node.unique_id, model.node.config
        if model.altered:
            return Listing((model.altered,))
        declared = [column.name.lower() for column in model.contract]
        if declared and all(map(is_plain_name, declared)):
            words = "its contract does not put its columns in order"
            unordered = None if model.is_created_from_contract else stop(uid, "table_config", words)
            found = Listing(tuple(declared), unordered, frozenset((uid,)))
        else:
            found = _Reader(model, self).listing()
        is_partitioned = config.get("partition_by") or config.get("partitioned_by")
        if is_partitioned and self.models.project.adapter not in _PARTITIONS_STAY_IN_PLACE:
            words = "its partition columns may be put last"
            return replace(found, unordered=stop(uid, "table_config", words))
        return found


class _Reader:
    """Follows each of one model's columns back to the item that names it, or to a parent's star."""

    def __init__(self, model: Model, listings: Listings) -> None:
        self._model, self._listings, self._uid = model, listings, model.node.unique_id
        self._selects = model.relation.positions.selects
        self._items = {(s.project, item.name): item for s in self._selects for item in s.items}
        self._parents: dict[str, Listing] = {}  # those whose columns a star passes on

    def listing(self) -> Listing:
        model, schema = self._model, self._model.relation.schema
        if model.varies:
            fixed = [field.name.lower() for field in schema.fields if self._is_fixed(field)]
            return Listing((*fixed, model.varies), crossed=frozenset((self._uid,)))
        if self._renames_unknown_columns():
            return Listing((self._unknown("a list of aliases renames columns of a star"),))
        entries = [self._name(e) if isinstance(e, Field) else self._rest(e) for e in schema.entries]
        parents = self._parents.values()
        orders = [parent.unordered for parent in parents]
        if any(field.position_unknown for field in schema.fields):
            orders.append(self._unknown("a column stands somewhere among those of a star"))
        crossed = frozenset((self._uid,)).union(*(parent.crossed for parent in parents))
        return Listing((*entries, *self._gaps()), next(filter(None, orders), None), crossed)

    def _gaps(self) -> Iterable[Stop]:
        """Why it may have other columns than its entries show."""
        for uid, parent in self._parents.items():
            if parent.gap:
                yield parent.gap
            elif not self._listings.models.project.nodes[uid].is_raw:
                selected = self._listings.models[uid].relation.schema.fields
                if parent.names != [field.name.lower() for field in selected]:
                    yield stop(uid, "table_config", "its contract lists other columns than its SQL")
        joins = (axiom for axiom in self._model.relation.axioms if isinstance(axiom, Join))
        if self._parents and any(unknowns(join.on, "row") for join in joins):
            yield self._unknown("a NATURAL JOIN merges columns that are not known")
        if self._model.node.resource_type == "snapshot":
            yield stop(self._uid, "keeps_history", "dbt adds columns to a snapshot")

    def _name(self, field: Field) -> str | Stop:
        match self._naming(field.name, field.term):
            case Item() as item:
                is_known = self._is_named(item)
            case Scan(relation=parent) if parent.is_node:
                listing = self._parents.setdefault(parent.id, self._listings[parent.id])
                if listing.gap and field.name.lower() not in listing.names:
                    return listing.gap
                is_known = True
            case Values():  # its own names, such as `column1`, differ by warehouse
                lists = self._model.relation.positions.column_lists
                is_known = any(field.name == name for each in lists for name, *_ in each.names)
            case _:  # a snapshot's own columns belong to no axiom
                is_known = isinstance(field.term, Column) and field.term.owner == self._uid
        if is_known and is_plain_name(field.name):
            return field.name.lower()
        return self._unknown("its SQL does not give each column a plain name")

    def _naming(self, name: str, term: Term | None) -> Item | Scan | Values | None:
        """What gives a column its name."""
        if isinstance(term, Call) and term.op == "Coalesce":  # of a full join's USING
            term = term.args[0]
        if not isinstance(term, Column):
            return None
        match axiom := self._model.axioms.get(term.owner):
            case Values():
                return axiom
            case Aggregate():
                return self._naming(name, axiom.definition(term))
            case _ if term.name != name:
                return None
            case Projection():
                item = self._items.get((axiom.id, name))
                return item or self._naming(name, axiom.definition(term))
            case Scan():
                return self._naming(name, axiom.column(term)) if axiom.relation.is_inline else axiom
            case SetOperation() if not axiom.by_name:
                return self._naming(name, axiom.column(0, term))
        return None

    def _is_named(self, item: Item) -> bool:
        """Whether it is one column, with an alias or with no more than a column's name."""
        if unknowns(item.term, "expansion", "columns"):
            return False
        if item.is_aliased or item.is_modifier:
            return True
        term, sql = item.term, self._model.node.compiled_code or ""
        is_column = isinstance(term, Column) or (
            isinstance(term, Unknown) and term.kind == "ambiguous"
        )
        is_bare = not sql[item.end :].lstrip().startswith((")", ":"))
        return (
            is_column and is_bare and self._listings.models.project.adapter not in _QUALIFIES_NAMES
        )

    def _is_fixed(self, field: Field) -> bool:
        """Whether it is an item of every run's last SELECT, or of the CTE that its star reads."""
        term, template = field.term, self._model.template
        sql = (self._model.node.compiled_code or "").rstrip()
        if not isinstance(term, Column) or not is_plain_name(field.name):
            return False
        if isinstance(scan := self._model.axioms.get(term.owner), Scan):
            stars = self._selects[-1].stars
            if scan.relation.kind != "cte" or len(stars) != 1:
                return False
            if stars[0].start < 0 or not template.always_prints(stars[0].start, len(sql)):
                return False
            term = scan.column(term)
        while isinstance(term, Column):
            union = self._model.axioms.get(term.owner)
            if not isinstance(union, SetOperation):
                break
            term = union.column(0, term)
        item = self._items.get((term.owner, field.name)) if isinstance(term, Column) else None
        if item is None or item.start < 0 or not self._is_named(item):
            return False
        # Through the comma or the FROM that ends it, lest a block give it an alias.
        following = len(sql) - len(sql[item.end :].lstrip())
        return template.always_prints(item.start, min(following + 1, len(sql)))

    def _rest(self, run: UnknownColumns) -> Rest | Stop:
        scan = self._scan_of(run)
        if scan is None or not scan.relation.is_node:
            return self._unknown(self._model.relation.opaque or "not all of its columns are known")
        uid = scan.relation.id
        parent = self._parents.setdefault(uid, self._listings[uid])
        if any(rest.node == run.table for rest in parent.rests):
            return Rest(run.table, frozenset(name.lower() for name in run.hidden))
        return parent.gap or stop(uid, "table_config", "its contract lists what its SQL does not")

    def _scan_of(self, run: UnknownColumns) -> Scan | None:
        """The scan of a table from which stars pass these columns on."""
        inner: Schema
        match axiom := self._model.axioms.get(run.owner):
            case Scan() if not axiom.relation.is_inline:
                return axiom
            case Scan():
                inner = axiom.relation.schema
            case SetOperation() if not axiom.by_name:
                inner = axiom.schemas[0]
            case _:
                return None
        runs = [each for each in inner.unknown_columns if each.table == run.table]
        return self._scan_of(runs[0]) if len(runs) == 1 else None

    def _renames_unknown_columns(self) -> bool:
        lists = self._model.relation.positions.column_lists
        return bool(self._model.relation.schema.is_open and any(c.schema.is_open for c in lists))

    def _unknown(self, words: str) -> Stop:
        return stop(self._uid, "unresolved_column", words)
