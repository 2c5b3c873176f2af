"""The columns of unknown type that the project shows to hold JSON.

JSON's null is not NULL, but its cast is. So beside `payload:id`, or under `data_type: variant`,
`payload::string` may be NULL where `payload` is not. Columns go by name alone here: to take too
many for documents only leaves a cast in a rule.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Axiom, Projection
from dbt_bcp.graph.behaviours import OF_DOCUMENT
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Call, Column, Term, rewrite, walk
from dbt_bcp.graph.types import parse_type

PATHS = (
    *("JSONExtract", "JSONExtractScalar", "JSONBExtract", "JSONBExtractScalar"),
    *("GetExtract", "GetIgnoreCase", "Bracket", "Dot"),
)


@cached_on_argument
def documents_in(graph: Graph) -> Documents:
    return Documents(graph)


class Documents:
    """Reads a node's SQL and YAML once, when a rule first casts a column of unknown type there."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.found: dict[str, frozenset[str]] = {}
        self.lent: dict[str, Callable[[], frozenset[str] | None]] = {}  # by an earlier run

    def with_casts_marked(self, term: Term, node: str) -> Term:
        """A term from the node's SQL, with `OF_DOCUMENT` on each cast of a document."""

        def marked(part: Term) -> Term | None:
            if not casts_untyped(part):
                return part
            if not isinstance(part, Call) or part.type is None or part.flag(OF_DOCUMENT):
                return None
            if self.names(node).isdisjoint(_untyped_names(part)):
                return None
            args = tuple(rewrite(arg, marked) for arg in part.args)
            return replace(part, args=args, form=(*part.form, (OF_DOCUMENT, "constant", True)))

        return rewrite(term, marked) if casts_untyped(term) and self.names(node) else term

    def names(self, node: str) -> frozenset[str]:
        """Those of the node's documents and of its ancestors'."""
        if node not in self.found:
            lent = self.lent[node]() if node in self.lent else None
            self.found[node] = self._read(node) if lent is None else lent
        return self.found[node]

    def _read(self, node: str) -> frozenset[str]:
        project = self._graph.project
        if node not in project.nodes and node not in project.tests:
            return frozenset()
        axioms = self._graph.relation(node).axioms
        names = {*self._declared(node), *(name for axiom in axioms for name in _opened(axiom))}
        names.update(*map(self.names, project.parents(node)))
        aliases = [pair for axiom in axioms for pair in _aliases(axiom)] if names else []
        for pair in (*reversed(aliases), *aliases):
            if not names.isdisjoint(pair):
                names.update(pair)
        return frozenset(names)

    def _declared(self, node: str) -> Iterator[str]:
        found, dialect = self._graph.project.nodes.get(node), self._graph.dialect
        for column in found.columns if found else ():
            kind = parse_type(column.data_type, dialect.name) if column.data_type else None
            if kind and kind.family == "variant":
                yield dialect.normalize(column.name, column.quote)


def _opened(axiom: Axiom) -> Iterator[str]:
    """The columns from which it takes a path."""
    for part in (part for term in terms_of(axiom) for part in walk(term)):
        if isinstance(part, Call) and part.op in PATHS and part.args:
            yield from (whole.name for whole in part.args[:1] if isinstance(whole, Column))


def _aliases(axiom: Axiom) -> Iterator[tuple[str, str]]:
    mappings = axiom.mappings.items() if isinstance(axiom, Projection) else ()
    return ((name, value.name) for name, value in mappings if isinstance(value, Column))


def _untyped_names(term: Term) -> set[str]:
    return {column.name for column in term.columns if column.type is None}


@lru_cache(maxsize=1 << 14)
def casts_untyped(term: Term) -> bool:
    if isinstance(term, Call) and term.type is not None:
        return bool(_untyped_names(term))
    return True in [casts_untyped(part) for part in term.parts if part.parts]
