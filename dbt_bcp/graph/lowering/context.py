"""What is collected and consulted while one node's SQL is lowered."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from sqlglot import exp
from sqlglot.tokenizer_core import Token

from dbt_bcp.graph.axioms import Axiom, Opaque, Relation, Scan
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.functions import Definition
from dbt_bcp.graph.looked_up import NOTHING, LookedUp
from dbt_bcp.graph.schema import Schema
from dbt_bcp.graph.sql_positions import SqlPositions
from dbt_bcp.graph.terms import Term
from dbt_bcp.graph.uses import Use
from dbt_bcp.project.jinja.provenance import Provenance, Span

if TYPE_CHECKING:
    from dbt_bcp.graph.lowering.scope import Scope

A = TypeVar("A", bound=Axiom)
Ctes = Mapping[str, Relation]

# Short SQL can stand for much: after `select a + a as b, b + b as c`, each alias is twice as large
# as the last, and `select * from t a, t b` doubles the columns. A step is an operator or operand.
_BASE_STEPS, _STEPS_PER_CHARACTER, _MOST_COLUMNS = 50_000, 10, 10_000
OVER_BUDGET = "with its aliases and stars written out, its SQL is too large to follow"


class NotUnderstoodError(Exception):
    """Makes the innermost query opaque."""


class TooLargeError(Exception):
    """The node is over its budget. Makes all of it opaque."""


class Lowered(NamedTuple):
    """A lowered query or table."""

    axiom: Axiom
    schema: Schema


@dataclass
class LoweringContext:
    """The state of lowering one node: how to find its tables, and the axioms and uses so far."""

    node: str
    sql: str
    dialect: Dialect
    functions: Mapping[str, Definition]
    provenance: Provenance
    find_table: Callable[[exp.Table], Relation]
    find_ephemeral: Callable[[str], Relation | None]  # by the name of its injected CTE
    lower_query: Callable[[LoweringContext, exp.Expr, Ctes, Scope | None], Lowered]
    tokens: Sequence[Token] = ()  # of `sql`, once it is parsed
    axioms: list[Axiom] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)
    overlooked: list[Span] = field(default_factory=list)  # Jinja that `span_at` cannot find
    positions: SqlPositions = field(default_factory=SqlPositions)
    distrusted: LookedUp = NOTHING  # what to leave unknown, as the next build may print otherwise
    retyped: set[str] = field(default_factory=set)  # those of its `casts` that may change a value
    label: str = ""  # keeps the ids of a node's several queries apart
    _ids: int = 0
    _steps: int = 0

    def new_id(self) -> str:
        self._ids += 1
        return f"{self.node}#{self.label}{self._ids}"

    def add(self, axiom: A) -> A:
        self.axioms.append(axiom)
        return axiom

    def checkpoint(self) -> Callable[[], None]:
        """A function that forgets what is collected from here on."""
        lists: list[list[Any]] = [self.axioms, self.uses, self.faults, self.placeholders]
        lists += (self.positions.selects, self.positions.ordinals)
        lists += (self.positions.column_lists, self.positions.tables, self.positions.fields)
        lengths = list(map(len, lists))

        def undo() -> None:
            for collected, length in zip(lists, lengths, strict=True):
                del collected[length:]

        return undo

    def paid_for(self, term: Term) -> Term:
        """Charge a lowered expression to the node's budget."""
        self._steps += term.size
        if self.sql and self._steps > _BASE_STEPS + _STEPS_PER_CHARACTER * len(self.sql):
            raise TooLargeError(OVER_BUDGET)
        return term

    def query(self, query: exp.Expr, ctes: Ctes, outer: Scope | None) -> Lowered:
        plan = self.lower_query(self, query, ctes, outer)
        if len(plan.schema.entries) > _MOST_COLUMNS:
            raise TooLargeError(OVER_BUDGET)
        return plan

    def find_cte(self, table: exp.Table, ctes: Ctes) -> Relation | None:
        if table.db or not isinstance(table.this, exp.Identifier):
            return None
        return ctes.get(self.dialect.name_of(table.this)) or self.find_ephemeral(table.name)

    def scan(self, relation: Relation) -> Lowered:
        scan = self.add(Scan(self.new_id(), relation))
        return Lowered(scan, relation.schema.owned_by(scan.id))

    def barrier(self, axiom: Axiom, reason: str) -> Axiom:
        """Stop rules at SQL that is understood, but may be other SQL in the next compile."""
        return self.add(Opaque(self.new_id(), (axiom,), reason, is_deliberate=True))

    def span_at(self, node: exp.Expr) -> Span | None:
        """The Jinja from the run, the target or a `var()` that produced a name or a literal."""
        if not self.provenance.spans:
            return None
        start, end = place_of(node)
        found = [s for s in self.provenance.spans if s.start < end and start < s.end > s.start]
        if len(found) > 1:
            return Span(found[0].start, found[-1].end, "environment", found[0].label, None)
        return found[0] if found else None


def place_of(node: exp.Expr) -> tuple[int, int]:
    """Where a name, a star or a literal stands in the SQL."""
    start, end = node.meta_get("start"), node.meta_get("end")
    return (-1, -1) if start is None or end is None else (start, end + 1)
