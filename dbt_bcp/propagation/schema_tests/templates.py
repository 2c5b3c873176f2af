"""Whether a model's Jinja may give other columns in another run than in the one compiled."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.jinja.cuts import TextWithCuts
from dbt_bcp.project.jinja.parser import Block, Part, Tag, Text, parse_template
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.relation_names import relation_names
from dbt_bcp.project.jinja.source_map import SourceMap
from dbt_bcp.project.jinja.taint import TaintAnalysis, holds_sql, labels, macros_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

_ROW_CLAUSES = {"where", "having", "qualify", "order", "limit", "offset"}
_BEFORE_A_CONDITION = (TokenType.WHERE, TokenType.HAVING, TokenType.QUALIFY, TokenType.AND)
_BEFORE_A_VALUE = (
    *(TokenType.EQ, TokenType.NEQ, TokenType.LT, TokenType.LTE, TokenType.GT, TokenType.GTE),
    *(TokenType.BETWEEN, TokenType.LIMIT),
)


class Template:
    """A node's Jinja, as far as it bears on which columns the node has."""

    def __init__(self, node: Node, project: Project, dialect: Dialect) -> None:
        self._node, self._project, self._dialect = node, project, dialect

    @cached_property
    def depends_on(self) -> str | None:
        """What its columns may depend on, besides its text: `target.name`."""
        found = provenance(self._node, self._project)
        if found.introspects:
            return "what the warehouse held when it was compiled"
        if all(span.kind != "environment" for span in found.spans):
            return None
        if (parts := parse_template(TextWithCuts(self._node.raw_code).text)) is None:
            return "Jinja that cannot be read"
        taint = TaintAnalysis(parts, macros_of(self._project), self._node.macros)
        return next(self._causes(parts, taint), None)

    def always_prints(self, start: int, end: int) -> bool:
        """Whether this range of the compiled SQL is the template's own text, outside any block."""
        source_map = self._source_map
        place = (origin := source_map.locate(start, end)).place
        if origin.kind != "verbatim" or place is None:
            return False
        at = source_map.source.from_whole(place.start)
        texts = (part for part in source_map.parts if isinstance(part, Text))
        return any(text.start <= at < text.start + len(text.text) for text in texts)

    @cached_property
    def _source_map(self) -> SourceMap:
        node = self._node
        return SourceMap(
            node.raw_code, node.compiled_code or "", relation_names(node, self._project)
        )

    def _causes(self, parts: tuple[Part, ...], taint: TaintAnalysis) -> Iterator[str]:
        """What each part depends on, unless it is only a value or says which rows are kept."""
        before = ""
        for part in parts:
            if isinstance(part, Text):
                before += part.text
                continue
            if not holds_sql((part,)):
                continue
            key = part.tag if isinstance(part, Block) and part not in taint.value else part
            causes = labels(taint.value.get(key, ()), "environment")
            if isinstance(part, Tag):
                yield from causes if causes and not self._awaits_a_value(before) else ()
                before += "x"
            elif not causes:
                yield from (c for each in part.branches for c in self._causes(each.body, taint))
            elif not all(self._only_keeps_rows(each.body, before) for each in part.branches):
                yield from causes

    def _awaits_a_value(self, sql: str) -> bool:
        """Whether what follows is inside a string or a comment, or is compared with something."""
        if (tokens := self._tokens(f"{sql}x")) is None:
            return self._tokens(f"{sql}x'") is not None
        return tokens == self._tokens(sql) or any(t in _BEFORE_A_VALUE for t in tokens[-2:-1])

    def _only_keeps_rows(self, body: tuple[Part, ...], before: str) -> bool:
        """Whether it is a clause such as WHERE or LIMIT, or a part of one's condition."""
        if not holds_sql(body):
            return True
        if any(isinstance(part, Block) and holds_sql((part,)) for part in body):
            return False
        sql = "".join(
            part.text if isinstance(part, Text) else "x" if holds_sql((part,)) else ""
            for part in body
        )
        clauses = [sql, f"where x {sql}"]
        if any(token in _BEFORE_A_CONDITION for token in (self._tokens(before) or [])[-1:]):
            clauses += [f"where {sql}", f"where {sql}\nx"]
        return any(map(self._are_row_clauses, clauses))

    def _are_row_clauses(self, sql: str) -> bool:
        try:
            query = sqlglot.parse_one(f"select 1 from t as t {sql}", read=self._dialect.sqlglot)
        except SqlglotError:
            return False
        clauses = {key for key, value in query.args.items() if value} - {"expressions", "from_"}
        is_select = isinstance(query, exp.Select) and query.args["from_"].this.sql() == "t AS t"
        return is_select and clauses <= _ROW_CLAUSES

    def _tokens(self, sql: str) -> list[TokenType] | None:
        try:
            return [token.token_type for token in self._dialect.sqlglot.tokenize(sql)]
        except SqlglotError:
            return None
