"""The grain of a query: the *parts* that together tell its rows apart.

    from orders                                    a row of orders
    ... left join customers, if shown to-one       a row of orders
    ... left join payments                         a row of orders, and a row of payments
    ... group by order_id                          the value of order_id

Parts are in the normal form's terms, so that two states compare. Rows can repeat where the head has
a part that those of the base do not determine.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from dbt_bcp.graph import axioms
from dbt_bcp.graph.axioms import Axiom, Join
from dbt_bcp.graph.operators import operator_of
from dbt_bcp.graph.terms import Call, Column, Term, Unknown, conjuncts, unknowns, walk
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.propagation.steps.step import inlined
from dbt_bcp.state_diff.merged_rows import merged_rows
from dbt_bcp.state_diff.normal_form import NormalForm
from dbt_bcp.state_diff.to_one_joins import at_most_one
from dbt_bcp.state_diff.unfolding import Query

_MOST_PARTS = 500  # CTEs that each join the last to itself double them
_LARGEST = 1000  # parts of a term to walk
_KEEP_ROWS_APART = (Join, axioms.Expand, axioms.Filter, axioms.Projection)

# What lets rows repeat, and whether it surely can. It is the base's axiom, if that is what went.
Causes = dict[Axiom, bool]


@dataclass(frozen=True, eq=False)
class Part:
    """A row of a table, an element that an unnest makes, or the value of a key."""

    term: Term  # a table's row is its `*`
    made_by: Axiom
    within: Grain | None = None  # of a key: the rows that are merged by it
    brought_by: Axiom | None = None  # the last join, unnest or union that lets it multiply rows

    @property
    def tables(self) -> set[str]:
        return tables_of(self.term)


@dataclass(frozen=True, eq=False)
class Grain:
    parts: tuple[Part, ...] = ()
    # What to-one joins look up, each with the tables whose rows decide which one they find.
    lookups: tuple[tuple[Part, frozenset[str]], ...] = ()
    open_joins: tuple[Join, ...] = ()  # those that nothing shows to be to-one in either direction

    _finer: dict[Grain, list[Part]] = field(default_factory=dict, init=False)

    def __add__(self, other: Grain) -> Grain:
        parts, lookups = self.parts + other.parts, self.lookups + other.lookups
        open_joins = tuple(dict.fromkeys(self.open_joins + other.open_joins))
        return Grain(parts[:_MOST_PARTS], lookups[:_MOST_PARTS], open_joins)

    @property
    def known(self) -> tuple[Part, ...]:
        """All that is one thing on each row."""
        return (*self.parts, *(part for part, _ in self.lookups))

    @property
    def keys(self) -> tuple[Term, ...]:
        return tuple(part.term for part in self.parts if part.within)

    @cached_property
    def inner(self) -> tuple[Grain, ...]:
        """The rows that were merged into these, at any depth."""
        direct = dict.fromkeys(part.within for part in self.parts if part.within)
        return tuple(dict.fromkeys(each for grain in direct for each in (grain, *grain.inner)))

    @property
    def merged(self) -> tuple[Part, ...]:
        return tuple(part for grain in self.inner for part in grain.known)

    def through(self, axiom: Axiom) -> Grain:
        """A union multiplies no row of a branch, so a join in that branch stays the cause."""
        is_union = isinstance(axiom, axioms.SetOperation)
        parts = (
            p if is_union and p.brought_by else replace(p, brought_by=axiom) for p in self.parts
        )
        return replace(self, parts=tuple(parts))

    def finer_than(self, base: Grain) -> list[Part]:
        """Its parts that can vary on what was one row of `base`."""
        if base in self._finer:
            return self._finer[base]
        new = self._finer.setdefault(base, [])
        looked_up = Counter(part.term for part, _ in base.lookups)
        unused = looked_up - Counter(part.term for part, _ in self.lookups)
        unused.update(part.term for part in base.parts)
        spent: dict[Grain, bool] = {}  # whether the base had all the rows that a key merges
        for part in sorted(self.parts, key=_suspicion):
            if unused[part.term] > 0:
                unused[part.term] -= 1
                continue
            if (rows := part.within) and rows not in spent:
                merged = Counter(each.term for each in rows.parts)
                spent[rows], unused = merged <= unused, unused - merged
            is_joined = isinstance(part.brought_by, Join)
            if not (rows and (spent[rows] if is_joined else rows.decides(part.term, base))):
                new.append(part)
        return new

    def decides(self, term: Term, base: Grain) -> bool:
        """Whether a term has one value on all of its rows that were one row of `base`."""
        keys = {part.term for part in base.known}
        new = self.finer_than(base)
        elements = [part for part in new if isinstance(part.made_by, axioms.Expand)]
        varying = {table for part in new if part not in elements for table in part.tables}
        listed = {value for part in new if not part.tables for value in part.term.parts}
        for part, deciding in self.lookups:
            varying |= part.tables if deciding & varying else set()

        def is_fixed(part: Term) -> bool:
            if part in keys or part in listed:
                return part in keys
            if varying.isdisjoint(tables_of(part)) and not (elements and is_element(part)):
                return True
            return isinstance(part, Call) and bool(part.args) and all(map(is_fixed, part.args))

        return is_fixed(term)


class Grains:
    """The grain at each axiom of one state of a model."""

    def __init__(self, query: Query, form: NormalForm) -> None:
        self.query, self.form = query, form
        self.axioms = {axiom.id: axiom for axiom in query.relation.axioms}
        self._known: dict[str, Grain] = {}
        self._filters = _filters_above(query.relation)

    @cached_property
    def tables(self) -> set[str]:
        scans = (axiom for axiom in self.axioms.values() if isinstance(axiom, axioms.Scan))
        return tables_in(
            p for scan in scans if not scan.relation.is_inline for p in self.at(scan).parts
        )

    def has(self, axiom: Axiom) -> bool:
        return self.axioms.get(axiom.id) is axiom

    def value(self, name: str) -> Term:
        """The expression of one of the model's columns."""
        return self.form.expression(self.query.relation.schema.column(name))

    @property
    def output(self) -> Grain:
        assert self.query.relation.root is not None
        return self.at(self.query.relation.root)

    def at(self, axiom: Axiom) -> Grain:
        if axiom.id not in self._known:
            self._known[axiom.id] = self._derived(axiom)
        return self._known[axiom.id]

    def conditions(self, join: Join) -> tuple[Term, ...]:
        """Its ON, and the filters above it, which may be all that a join by a comma has."""
        return (*conjuncts(join.on), *self._filters.get(join.id, ()))

    def joined_tables(self, join: Join) -> set[str]:
        return tables_in(self.at(join.right).parts)

    def _derived(self, axiom: Axiom) -> Grain:
        if merged := merged_rows(axiom, self.axioms):
            below = self.at(merged.rows)
            keys = dict.fromkeys(map(self.form.expression, merged.keys))
            if isinstance(axiom, axioms.Distinct) and any(map(_numbers_rows, keys)):
                return below
            return Grain(tuple(Part(key, axiom, below) for key in keys if _varies(key)))
        match axiom:
            case axioms.Scan(relation=axioms.Relation(is_inline=True, root=Axiom() as root)):
                return self.at(root)
            case axioms.Scan():
                return Grain((Part(self.form.expression(Column(axiom.id, "*")), axiom),))
            case axioms.Values() if len(axiom.rows) > 1:
                columns = (self.form.expression(Column(axiom.id, name)) for name in axiom.rows[0])
                return Grain((Part(Call("Tuple", tuple(columns)), axiom),))
            case Join():
                return self._joined(axiom)
            case axioms.Expand(rows="some" | "any", is_undeclared_function=False):
                made = Call("Tuple", tuple(map(self.form.expression, axiom.arguments)))
                return self.at(axiom.input) + Grain((Part(made, axiom),)).through(axiom)
            case axioms.SetOperation(kind="union"):
                first, *others = map(self.at, axiom.branches)
                return sum((grain.through(axiom) for grain in others), first)
            case axioms.Sort(first=1):
                return Grain()
        return self.at(axiom.inputs[0]) if axiom.inputs else Grain()

    def _joined(self, join: Join) -> Grain:
        left, right = self.at(join.left), self.at(join.right)
        if join.kind in ("semi", "anti"):
            return left
        graph, conditions = self.query.graph, self.conditions(join)
        side = Side(*self.query.as_built(join).inputs).swapped()
        is_to_one = not right.parts or _chooses(join) or at_most_one(graph, side, conditions)
        is_from_one = (
            join.kind != "left"
            and not join.is_lateral
            and (join.kind == "full" or not is_to_one)
            and at_most_one(graph, side.swapped(), conditions)
        )
        if is_to_one and (join.kind != "full" or is_from_one):
            return left + self._looked_up(right, join.left, conditions)
        if is_from_one and join.kind != "full":
            return right.through(join) + self._looked_up(left, join.right, conditions)
        return left + right.through(join) + Grain(open_joins=(join,))

    def _looked_up(self, grain: Grain, by: Axiom, conditions: Sequence[Term]) -> Grain:
        read = (column for term in conditions for column in term.columns if by.reads(column))
        deciding = frozenset(tables_of(*map(self.form.expression, read)))
        return Grain(lookups=tuple((part, deciding) for part in grain.known))


def _suspicion(part: Part) -> tuple[bool, bool]:
    """Of two rows of one table, that which a join brings is taken for the new one."""
    return isinstance(part.brought_by, Join), part.brought_by is not None


def _filters_above(relation: axioms.Relation) -> dict[str, list[Term]]:
    """By join, the conditions that its rows must pass later, in its SELECT or in another."""
    inlined_scans = (a for a in relation.axioms if isinstance(a, axioms.Scan))
    readers = Counter(scan.relation.id for scan in inlined_scans)
    found: dict[str, list[Term]] = {}

    def descend(axiom: Axiom, condition: Term) -> None:
        ports = axiom.inputs if isinstance(axiom, _KEEP_ROWS_APART) else ()
        if isinstance(axiom, axioms.Scan) and axiom.relation.is_inline and axiom.relation.root:
            ports = (axiom.relation.root,) * (readers[axiom.relation.id] == 1)
        if isinstance(axiom, Join):
            found.setdefault(axiom.id, []).append(condition)
        below = inlined(axiom, condition)
        for port in ports if is_short(below) else ():
            if port.reads(below):
                descend(port, below)

    for axiom in relation.axioms:
        for condition in conjuncts(axiom.predicate) if isinstance(axiom, axioms.Filter) else ():
            descend(axiom.inputs[0], condition)
    return found


def tables_of(*terms: Term) -> set[str]:
    return {column.owner for term in terms for column in term.columns}


def tables_in(parts: Iterable[Part]) -> set[str]:
    return tables_of(*(part.term for part in parts))


def is_short(term: Term) -> bool:
    return term.size < _LARGEST


def is_measured(term: Term) -> bool:
    """Whether an aggregate or a window gives it."""
    return is_short(term) and any(operator_of(part).over_rows for part in walk(term))


def is_ranked(term: Term) -> bool:
    return is_short(term) and bool(unknowns(term, "window"))


def is_element(term: Term) -> bool:
    return is_short(term) and bool(unknowns(term, "expansion"))


def _numbers_rows(key: Term) -> bool:
    """Whether it goes by a row's place, and so tells apart those that a DISTINCT would merge."""
    match key:
        case Unknown(kind="window", args=(Call("RowNumber" | "Ntile" | "Lead" | "Lag"), *_)):
            return True
    return False


def _varies(key: Term) -> bool:
    return bool(key.columns) or isinstance(key, (Call, Unknown))


def _chooses(join: Join) -> bool:
    """Whether it is an ASOF, ANY or POSITIONAL join, which takes one of the matches."""
    return any(part.text.endswith(" JOIN") for part in unknowns(join.on, "construct"))
