"""Scalar expressions as frozen values.

sqlglot's trees are mutable and know their parents, so each substitution would copy one and each
comparison walk one. Terms share their parts and remember their hashes. `syntax.py` converts both
ways without loss.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from typing import Literal as OneOf

from msgspec import Struct
from msgspec.structs import replace

from dbt_bcp.caching import cached
from dbt_bcp.graph.types import SqlType

if TYPE_CHECKING:
    from dbt_bcp.graph.axioms import Axiom

ROW = ""
"""The owner of a relation's columns as its readers see them, by name."""


_NO_COLUMNS: frozenset[Column] = frozenset()


class Term(Struct, frozen=True, cache_hash=True, dict=True):
    """A scalar expression. Its `parts` are its operands."""

    @property
    def parts(self) -> tuple[Term, ...]:
        return ()

    def with_parts(self, parts: tuple[Term, ...]) -> Term:
        return self

    @cached
    def columns(self) -> frozenset[Column]:
        """The free columns that it reads."""
        return _NO_COLUMNS.union(*[part.columns for part in self.parts])

    @cached
    def owners(self) -> frozenset[str]:
        """Those of its `columns`."""
        return frozenset([column.owner for column in self.columns])

    @cached
    def size(self) -> int:
        return 1 + sum([part.size for part in self.parts])

    @cached
    def unknown(self) -> Unknown | None:
        """The first part that no rule can hold."""
        if isinstance(self, Unknown):
            return self
        for part in self.parts:
            if part.unknown:
                return part.unknown
        return None

    @cached
    def has_subquery(self) -> bool:
        return isinstance(self, Subquery) or True in [part.has_subquery for part in self.parts]

    @cached
    def exists_count(self) -> int:
        return isinstance(self, Exists) + sum([part.exists_count for part in self.parts])

    @cached
    def reads_a_run(self) -> bool:
        return bool(run_of(self)) or True in [part.reads_a_run for part in self.parts]


class _Leaf(Term, frozen=True, cache_hash=True):
    """Most terms have no parts. With these constants, most never need a `__dict__`."""

    if not TYPE_CHECKING:
        parts, size, unknown, has_subquery, exists_count = (), 1, None, False, 0
        columns, owners, reads_a_run = _NO_COLUMNS, frozenset(), False


class Column(_Leaf, frozen=True, cache_hash=True):
    """A column's identity: the axiom that defines it, and its name there.

    Since that is a plain value, an open relation can give out a column that nobody listed.
    """

    owner: str
    name: str  # normalized as the dialect would
    type: SqlType | None = None

    @cached
    def columns(self) -> frozenset[Column]:
        return frozenset((self,))

    @cached
    def owners(self) -> frozenset[str]:
        return frozenset((self.owner,))


class Literal(_Leaf, frozen=True, cache_hash=True):
    """A constant."""

    kind: OneOf["null", "boolean", "number", "string"]
    text: str  # a number may be negative


class Variable(_Leaf, frozen=True, cache_hash=True):
    """A literal that a `var()` produced. Nothing is concluded from its present value."""

    jinja: str  # the whole SQL literal as written, such as `'{{ var("start") }}'`
    value: Literal


class Call(Term, frozen=True, cache_hash=True):
    """An operator or function, named after its sqlglot class.

    These have no `form`, and their arguments in this order:

        And, Or, Coalesce   any number         Not, IsNull, Neg    one
        EQ, NEQ, LT, LTE, GT, GTE, NullSafeEQ, Add, Sub, Mul, Nullif    two
        In      the subject, then the values   Case    when, then, ..., else

    For the rest, `form` says where sqlglot keeps each argument, and holds its flags. A function
    that the user declares without a definition is an `Anonymous`.
    """

    op: str
    args: tuple[Term, ...]
    form: tuple[tuple[str, str, Any], ...] = ()
    type: SqlType | None = None  # the target of a Cast or TryCast

    if not TYPE_CHECKING:
        parts = property(attrgetter("args"))  # which is read without a Python call

    def with_parts(self, parts: tuple[Term, ...]) -> Call:
        return Call(self.op, parts, self.form, self.type)

    def flag(self, key: str) -> Any:
        """A constant that sqlglot keeps beside the arguments, such as Concat's `coalesce`."""
        return next((v for k, slot, v in self.form if k == key and slot == "constant"), None)


UnknownKind = OneOf[
    "volatile",  # random(), current_date
    "function",  # declared by neither sqlglot nor the user
    "environment",  # a literal or condition from the run or the target
    "placeholder",  # the NULL that an introspecting macro puts for a missing column
    "looked_up",  # a select item that a macro made from the warehouse's columns or types
    "ambiguous",  # a name that several inputs may have; `args` are the candidates
    "missing",  # a name that no input has
    "subquery",  # a scalar subquery, or an IN whose subquery has unknown columns
    "unmatchable",  # an EXISTS that cannot be restated over dbt nodes; `text` says why
    "row",  # reads every column and its name: to_json(t), or a NATURAL JOIN of unknown columns
    "columns",  # DuckDB's columns(...), which picks columns by a pattern
    "coercion",  # an implicit cast that cannot be written down; see `coercion.py`
    "aggregate",  # an aggregate call, until lowering makes an `Aggregate` of it
    "window",  # a window call, until it makes a `Window`
    "expansion",  # unnest() in a select list
    "construct",  # anything else
]


class Unknown(Term, frozen=True, cache_hash=True):
    """A value that no rule can hold. `args` is what it is computed from."""

    kind: UnknownKind
    text: str  # as a person would name it
    site: str  # keeps two calls of random() apart
    args: tuple[Term, ...] = ()
    never_null: bool = False
    plan: Axiom | None = None  # of a scalar subquery
    form: tuple[tuple[str, str, Any], ...] = ()  # as a `Call`'s: its SQL, apart from `args`

    @property
    def parts(self) -> tuple[Term, ...]:
        return self.args

    def with_parts(self, parts: tuple[Term, ...]) -> Term:
        return replace(self, args=parts)


class Subquery(Term, frozen=True, cache_hash=True):
    """Whether `plan` has a row on which `predicate` is TRUE. Both may read outer columns."""

    plan: Axiom
    predicate: Term

    @property
    def parts(self) -> tuple[Term, ...]:
        return (self.predicate,)

    def with_parts(self, parts: tuple[Term, ...]) -> Term:
        return Subquery(self.plan, parts[0])


class Bound(_Leaf, frozen=True, cache_hash=True):
    """A column of the row that an enclosing `Exists` ranges over; depth 0 is the innermost."""

    depth: int
    name: str
    type: SqlType | None = None


class Exists(Term, frozen=True, cache_hash=True):
    """Whether a dbt node has `at_least` rows on which `predicate` is TRUE. Never NULL."""

    node: str
    predicate: Term
    at_least: int = 1

    @property
    def parts(self) -> tuple[Term, ...]:
        return (self.predicate,)

    def with_parts(self, parts: tuple[Term, ...]) -> Term:
        return Exists(self.node, parts[0], self.at_least)


class IfIncremental(Term, frozen=True, cache_hash=True):
    """One condition if the next run of `node` adds to its table, and another if it makes it."""

    node: str
    then: Term
    otherwise: Term

    @property
    def parts(self) -> tuple[Term, ...]:
        return (self.then, self.otherwise)

    def with_parts(self, parts: tuple[Term, ...]) -> Term:
        then, otherwise = parts
        is_settled = then == otherwise and not then.unknown
        return then if is_settled else IfIncremental(self.node, then, otherwise)


Template = tuple[str, ...]
"""SQL and Jinja tags by turns, as in `("(select max(id) from ", "{{ this }}", ")")`."""

THIS = "{{ this }}"


class Watermark(Term, frozen=True, cache_hash=True):
    """What an incremental filter compares with: a value from `{{ this }}` or from the clock.

    It reads no row, so it is kept as the model spells it. When the run comes, its value is between
    `least` and `greatest`, which differ only if it reads the clock.
    """

    node: str
    least: Template
    greatest: Template

    @property
    def reads_this(self) -> bool:
        return THIS in self.least[1::2]


def joined(*templates: Template) -> Template:
    """
    >>> joined(("(select 1 from ",), ("", THIS, ""), (")",))
    ('(select 1 from ', '{{ this }}', ')')
    """
    pieces = [""]
    for first, *rest in templates:
        pieces[-1] += first
        pieces += rest
    return tuple(pieces)


_STORED = "@stored"


def stored(node: str) -> str:
    """The id of `{{ this }}`: the table as it is before the run, which nothing depends on."""
    return node + _STORED


def stored_node(table: str) -> str | None:
    """The inverse of `stored`, or None for the id of a dbt node."""
    return table.removesuffix(_STORED) if table.endswith(_STORED) else None


NULL = Literal("null", "NULL")
TRUE = Literal("boolean", "TRUE")
FALSE = Literal("boolean", "FALSE")


def call(op: str, *args: Term) -> Call:
    return Call(op, args)


def arguments_of(term: Call | Unknown) -> dict[str, tuple[Term, ...]]:
    """Its operands, under the names that sqlglot has for them."""
    rest = iter(term.args)
    return {key: (*islice(rest, n),) for key, slot, n in term.form if slot != "constant"}


def number(value: object) -> Literal:
    return Literal("number", str(value))


def string(text: str) -> Literal:
    return Literal("string", text)


def is_null(term: Term) -> Call:
    return Call("IsNull", (term,))


def is_not_null(term: Term) -> Call:
    return Call("Not", (is_null(term),))


def conjuncts(term: Term) -> tuple[Term, ...]:
    return _operands("And", TRUE, term)


def disjuncts(term: Term) -> tuple[Term, ...]:
    return _operands("Or", FALSE, term)


def all_of(terms: Iterable[Term]) -> Term:
    """The conjunction, flat and in order: an earlier conjunct may protect a later one."""
    return _connect("And", TRUE, FALSE, terms)


def flat_conjuncts(terms: Iterable[Term]) -> tuple[Term, ...]:
    """The operands of `all_of(terms)`."""
    return _flat("And", TRUE, FALSE, terms)


def any_of(terms: Iterable[Term]) -> Term:
    return _connect("Or", FALSE, TRUE, terms)


def _operands(op: str, neutral: Term, term: Term) -> tuple[Term, ...]:
    if isinstance(term, Call):
        return term.args if term.op == op else (term,)
    return () if term == neutral else (term,)


def _connect(op: str, neutral: Term, absorbing: Term, terms: Iterable[Term]) -> Term:
    operands = _flat(op, neutral, absorbing, terms)
    return Call(op, operands) if len(operands) > 1 else operands[0] if operands else neutral


def _flat(op: str, neutral: Term, absorbing: Term, terms: Iterable[Term]) -> tuple[Term, ...]:
    operands: dict[Term, None] = {}
    for term in terms:
        if type(term) is Call and term.op == op:
            operands.update(dict.fromkeys(term.args))
        elif term != neutral:
            operands[term] = None
    return (absorbing,) if absorbing in operands else (*operands,)


def walk(term: Term) -> Iterator[Term]:
    """The term and all its parts, parents first."""
    stack = [term]
    while stack:
        yield (top := stack.pop())
        if parts := top.parts:
            stack += parts[::-1]


def unknowns(term: Term, *kinds: UnknownKind) -> list[Unknown]:
    """Its unknown parts of these kinds, parents first."""
    parts = walk(term) if term.unknown else ()
    return [part for part in parts if isinstance(part, Unknown) and part.kind in kinds]


def is_unplaced(term: Term) -> bool:
    """Whether it is a column picked by position out of a star whose order is unknown."""
    return isinstance(term, Unknown) and term.kind == "ambiguous" and not term.args


def subqueries(*terms: Term) -> Iterator[Exists]:
    """Each EXISTS in them, parents first."""
    for term in terms:
        if term.exists_count:
            yield from [term] if isinstance(term, Exists) else ()
            yield from subqueries(*term.parts)


def nodes_searched(*terms: Term) -> tuple[str, ...]:
    """The dbt nodes that the terms' EXISTS subqueries read and so depend on, in order."""
    tables = dict.fromkeys(found.node for found in subqueries(*terms))
    return tuple(table for table in tables if not stored_node(table))


def runs_read(*terms: Term) -> tuple[str, ...]:
    """The incremental models and snapshots whose next run the terms speak of, in order."""
    parts = [part for term in terms if term.reads_a_run for part in walk(term)]
    return tuple(dict.fromkeys(filter(None, map(run_of, parts))))


def run_of(term: Term) -> str | None:
    """The node whose next run decides the term's own value, its parts aside."""
    if isinstance(term, Exists):
        return stored_node(term.node)
    return term.node if isinstance(term, (IfIncremental, Watermark)) else None


def columns_in_order(*terms: Term) -> tuple[Column, ...]:
    """The terms' columns as they are written. A set's order would differ from run to run."""
    return tuple({p: None for term in terms for p in walk(term) if isinstance(p, Column)})


def rewrite(term: Term, replacement: Callable[[Term], Term | None]) -> Term:
    """Replace the outermost parts for which `replacement` has an answer."""
    found = replacement(term)
    if found is not None:
        return found
    if not (old := term.parts):
        return term
    new = tuple([rewrite(part, replacement) for part in old])
    return term if new == old else term.with_parts(new)


def substitute(term: Term, value_of: Callable[[Column], Term | None]) -> Term:
    """Replace free columns, all at once. A part that is shared stays so, and is visited once."""
    if isinstance(term, Column):
        return value_of(term) or term
    return _substituted(term, value_of, {}) if term.columns else term


def _substituted(
    term: Term, value_of: Callable[[Column], Term | None], done: dict[int, Term]
) -> Term:
    if isinstance(term, Column):
        return value_of(term) or term
    if not term.columns:
        return term
    if (key := id(term)) not in done:
        old = term.parts
        new = tuple([_substituted(part, value_of, done) for part in old])
        done[key] = term if new == old else term.with_parts(new)
    return done[key]


def replace_terms(term: Term, replacements: Mapping[Term, Term]) -> Term:
    return rewrite(term, replacements.get)


def exists(node: str, predicate: Term, owner: str, at_least: int = 1) -> Exists:
    """Quantify over `node`, whose columns `predicate` reads as those of `owner`."""

    def bind(term: Term, depth: int) -> Term | None:
        if isinstance(term, Column) and term.owner == owner:
            return Bound(depth, term.name, term.type)
        return None

    return Exists(node, _rewrite_at_depth(predicate, bind, 0), at_least)


def opened(term: Exists, owner: str) -> Term:
    """The inverse of `exists`: its predicate, with the node's columns as those of `owner`."""

    def free(part: Term, depth: int) -> Term | None:
        if isinstance(part, Bound) and part.depth == depth:
            return Column(owner, part.name, part.type)
        return None

    return _rewrite_at_depth(term.predicate, free, 0)


def _rewrite_at_depth(term: Term, leaf: Callable[[Term, int], Term | None], depth: int) -> Term:
    def replacement(part: Term) -> Term | None:
        if isinstance(part, Exists):
            return part.with_parts((_rewrite_at_depth(part.predicate, leaf, depth + 1),))
        return leaf(part, depth)

    return rewrite(term, replacement)
