"""The SQL that a hook may run, worked out from its Jinja without dbt or a warehouse.

A manifest holds hooks unrendered. Both arms of each `if` are followed, unless it only asks how the
node is materialized. Macros are entered, and a value that cannot be known is printed as `UNKNOWN`:

    {% if var('tidy') %}delete from {{ this }} where n > {{ var('n') }}{% endif %}

gives the empty text, and `delete from __database__.__schema__.__this__ where n > __unknown__`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, product

from jinja2 import Environment, TemplateSyntaxError, nodes

from dbt_bcp.project.hooks import THIS, UNKNOWN, VAR_END
from dbt_bcp.project.jinja.taint import macros_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import Macro

Texts = frozenset[str]  # the values that an expression may have
_Names = dict[str, Texts]

_MOST_TEXTS, _MOST_CALLS, _DEEPEST_CALL = 256, 200, 12
_ANYTHING, _NOTHING = frozenset([UNKNOWN]), frozenset([""])
_PART_OF_RELATION = {"database": -3, "schema": -2, "identifier": -1, "name": -1, "table": -1}
_MAKES_RELATION = (("adapter", "get_relation"), ("Relation", "create"))
_RELATION_ARGUMENTS = ("database", "schema", "identifier")
_RUNS_SQL = ("run_query", "execute", "add_query")
_CHANGES_TABLE = re.compile(r"(?:drop|truncate|rename)_relation|alter_\w+")
_ONLY_READS = re.compile(r"(?:get|list|load|check|is|should|convert)_\w+|dispatch|type")
_SILENT = (
    *("log", "print", "config", "warn", "raise_compiler_error", "commit", "optimize"),
    *("create_clustered_index", "create_nonclustered_index", "drop_all_indexes_on_table"),
)
_KEEPS_TEXT = (
    *("trim", "strip", "lower", "upper", "string", "safe", "indent", "as_text"),
    *("render", "include", "quote", "make_hook_config", "before_begin", "after_commit"),
)
_TABLE_NAME = re.compile(r"\w+(?:\.\w+){0,2}")
_PARSER = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_MATERIALIZED = [
    expression
    for output in _PARSER.parse(
        "{{ model.config.materialized }}{{ model.config.get('materialized') }}"
        "{{ config.get('materialized') }}"
    ).find_all(nodes.Output)
    for expression in output.nodes
]


def hook_sql(hook: str, project: Project, materialized: str | None = None) -> Texts:
    """Each text that it may print or execute, for a node that is so materialized."""
    if "{" not in hook:
        return frozenset([hook])
    template = _parsed(hook)
    if template is None:
        return _ANYTHING
    run = _HookRun(project, materialized)
    return run.body(template.body, {}) | run.executed


def _table_of(node: Node) -> str:
    """How a `ref()` to a node is printed here."""
    return f"__database__.{_quoted(node.schema or UNKNOWN)}.{_quoted(node.identifier)}"


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f'"{name}"'


@lru_cache(maxsize=512)
def _parsed(code: str) -> nodes.Template | None:
    try:
        return _PARSER.parse(code)
    except (TemplateSyntaxError, RecursionError):
        return None


def _joined(pieces: list[Texts]) -> Texts:
    """Each way to put the pieces in a row. Past the limit, each piece stands alone."""
    texts = _NOTHING
    for piece in pieces:
        if len(texts) * len(piece) > _MOST_TEXTS:
            return _ANYTHING.union(*pieces)
        texts = frozenset(map("".join, product(texts, piece)))
    return texts


def _filled(patterns: Texts, gap: str, values: list[Texts]) -> Texts:
    """
    >>> _filled(frozenset(["analyze {}"]), "{}", [frozenset(["t"])])
    frozenset({'analyze t'})
    """
    texts: set[str] = set()
    for first, *rest in (pattern.split(gap) for pattern in patterns):
        if len(rest) != len(values):
            return _ANYTHING
        pairs = ((value, frozenset([text])) for value, text in zip(values, rest, strict=True))
        texts |= _joined([frozenset([first]), *chain.from_iterable(pairs)])
    return frozenset(texts)


def _relation_of(arguments: _Names) -> Texts:
    """How `api.Relation.create()` or `adapter.get_relation()` is printed here."""
    parts = product(arguments.get("schema", _ANYTHING), arguments.get("identifier", _ANYTHING))
    return frozenset(f"__database__.{_quoted(schema)}.{_quoted(name)}" for schema, name in parts)


class _HookRun:
    """Follows one hook. `executed` collects what goes to `run_query` and its like."""

    def __init__(self, project: Project, materialized: str | None) -> None:
        self._project, self._materialized = project, materialized
        self.executed: set[str] = set()
        self._returned: list[set[str]] = []  # by each macro that is being run
        self._calls = 0

    def body(self, statements: Iterable[nodes.Node], names: _Names) -> Texts:
        return _joined([self._statement(statement, names) for statement in statements])

    def _statement(self, node: nodes.Node, names: _Names) -> Texts:
        match node:
            case nodes.Output():
                return _joined([self._value(part, names) for part in node.nodes])
            case nodes.If():
                self._value(node.test, names)
                if truth := self._truth(node.test, names):
                    return self.body(node.body, names)
                first = [node.body] if truth is None else []
                return self._either([*first, *([arm] for arm in node.elif_), node.else_], names)
            case nodes.For():
                _bind(names, _targets(node.target), self._value(node.iter, names))
                return self._either([node.body, node.else_], names)
            case nodes.Assign():
                value = self._value(node.node, names)
                is_whole = isinstance(node.target, nodes.Name)
                _bind(names, _targets(node.target), value if is_whole else _ANYTHING)
                if isinstance(node.target, nodes.Name) and isinstance(node.node, nodes.List):
                    names[_items_of(node.target.name)] = value if node.node.items else _NOTHING
            case nodes.AssignBlock():
                _bind(names, _targets(node.target), self.body(node.body, names))
            case nodes.CallBlock() if _callee(node.call) == "statement":
                self.executed |= self.body(node.body, names)
            case nodes.ExprStmt():
                self._value(node.node, names)
            case nodes.Break() | nodes.Continue():
                pass
            case _:
                self.executed.add(UNKNOWN)
        return _NOTHING

    def _truth(self, test: nodes.Node, names: _Names) -> bool | None:
        """Of a comparison of the node's materialization with constants. None for any other test."""
        if not (isinstance(test, nodes.Compare) and len(test.ops) == 1 and self._materialized):
            return None
        if "model" in names or "config" in names or test.expr not in _MATERIALIZED:
            return None
        match test.ops[0]:
            case nodes.Operand(op="eq" | "ne" as op, expr=nodes.Const(value=value)):
                return bool(self._materialized == value) == (op == "eq")
            case nodes.Operand(
                op="in" | "notin" as op, expr=nodes.List() | nodes.Tuple() as listed
            ):
                values = [item.value for item in listed.items if isinstance(item, nodes.Const)]
                if len(values) == len(listed.items):
                    return (self._materialized in values) == (op == "in")
        return None

    def _either(self, arms: Iterable[Iterable[nodes.Node]], names: _Names) -> Texts:
        """Afterwards a name has the values that any arm gave it."""
        scopes, texts = [], set[str]()
        for arm in arms:
            scopes.append(scope := dict(names))
            texts |= self.body(arm, scope)
        for name in {name for scope in scopes for name in scope}:
            names[name] = frozenset(text for scope in scopes for text in scope.get(name, ()))
        return frozenset(texts)

    def _value(self, node: nodes.Node | None, names: _Names) -> Texts:
        match node:
            case None:
                return _NOTHING
            case nodes.TemplateData():
                return frozenset([node.data])
            case nodes.Const():
                return frozenset([str(node.value)])
            case nodes.Name():
                names[_items_of(node.name)] = _ANYTHING  # whoever gets a list may change it
                return names.get(node.name) or frozenset([THIS if node.name == "this" else UNKNOWN])
            case nodes.Getattr() if node.attr in _PART_OF_RELATION:
                index = _PART_OF_RELATION[node.attr]
                tables = (text.split(".") for text in self._value(node.node, names))
                return frozenset(parts[index] if len(parts) == 3 else UNKNOWN for parts in tables)
            case nodes.Concat() | nodes.Add():
                return _joined([self._value(part, names) for part in node.iter_child_nodes()])
            case nodes.Mod():
                values = node.right.items if isinstance(node.right, nodes.Tuple) else [node.right]
                return _filled(self._value(node.left, names), "%s", self._values(values, names))
            case nodes.CondExpr():
                self._value(node.test, names)
                return self._value(node.expr1, names) | self._value(node.expr2, names)
            case nodes.List() | nodes.Tuple() if node.items:
                return frozenset(text for item in node.items for text in self._value(item, names))
            case nodes.Filter() if node.name in _KEEPS_TEXT:
                return self._value(node.node, names)
            case nodes.Filter(
                name="join", node=nodes.Name(name=name), args=[nodes.Const(value=gap)]
            ):
                if str(gap).strip() == ";":  # each item is a statement
                    items = names.get(_items_of(name), _ANYTHING)
                    return items | _joined([items, frozenset([gap]), items])
            case nodes.Call():
                return self._call(node, names)
        for child in node.iter_child_nodes():
            self._value(child, names)
        return _ANYTHING

    def _values(self, expressions: Iterable[nodes.Node], names: _Names) -> list[Texts]:
        return [self._value(expression, names) for expression in expressions]

    def _call(self, call: nodes.Call, names: _Names) -> Texts:
        name = _callee(call)
        if name in self._project.config.harmless.calls:
            return _NOTHING
        given = self._values(call.args, names)
        named = {keyword.key: self._value(keyword.value, names) for keyword in call.kwargs}
        first = next(iter([*given, *named.values()]), _NOTHING)
        owner = call.node.node if isinstance(call.node, nodes.Getattr) else None
        if name in ("ref", "source"):
            return self._relation(name, given)
        if name == "var" and not self._own_macros(call):
            return frozenset(text for key in first for text in self._table_in_var(key))
        if name == "format" and owner and not (named or self._own_macros(call)):
            return _filled(self._value(owner, names), "{}", given)
        if (_last_name(owner), name) in _MAKES_RELATION:
            return _relation_of({**dict(zip(_RELATION_ARGUMENTS, given, strict=False)), **named})
        if name == "return" and self._returned:
            self._returned[-1] |= first
        elif name in _RUNS_SQL:
            self.executed |= first
            return _ANYTHING
        elif _CHANGES_TABLE.fullmatch(name) and not self._own_macros(call):
            self.executed.update(f"drop table {table}" for table in first)
        elif name in _KEEPS_TEXT:
            return first if given else self._value(owner, names)
        elif name in ("append", "extend") and isinstance(owner, nodes.Name):
            names[owner.name] = names.get(owner.name, frozenset()) | first
            items = names.get(_items_of(owner.name), _ANYTHING)
            names[_items_of(owner.name)] = items | first if name == "append" else _ANYTHING
        elif macros := self._own_macros(call):
            return frozenset(t for macro in macros for t in self._macro(macro, given, named))
        elif name not in _SILENT:
            self._value(owner, names)
            self.executed |= _ANYTHING if self._may_write(name, owner) else _NOTHING
            return _ANYTHING
        return _NOTHING

    def _table_in_var(self, name: str) -> Texts:
        """The values that dbt_project.yml gives a var, if they may be names of tables."""
        stated = self._project.vars
        scopes = stated, *(scope for scope in stated.values() if isinstance(scope, dict))
        values = [scope[name] for scope in scopes if name in scope]
        if not values or not all(isinstance(v, str) and _TABLE_NAME.fullmatch(v) for v in values):
            return _ANYTHING
        return frozenset(f"{value}{VAR_END}" for value in values)

    def _may_write(self, name: str, owner: nodes.Node | None) -> bool:
        """Whether a call of the adapter, or of one of dbt's macros, may run SQL by itself."""
        macros = macros_of(self._project)
        code = macros.text(tuple(macro.unique_id for macro in macros.named(name)))
        is_adapters = isinstance(owner, nodes.Name) and owner.name == "adapter"
        runs_sql = is_adapters or "statement(" in code or "run_query(" in code
        return runs_sql and not _ONLY_READS.fullmatch(name)

    def _relation(self, function: str, given: list[Texts]) -> Texts:
        calls = (f"{function}({', '.join(map(repr, names))})" for names in product(*given))
        found = (resolve_reference(call, self._project.nodes.values()) for call in calls)
        return frozenset(_table_of(self._project.nodes[uid]) if uid else UNKNOWN for uid in found)

    def _own_macros(self, call: nodes.Call) -> list[Macro]:
        """The macros of the project and its packages that a call may mean."""
        macros, target = macros_of(self._project), call.node
        if isinstance(target, nodes.Call) and _callee(target) == "dispatch":
            stated = (const.value for const in target.find_all(nodes.Const))
            found = macros.variants(str(next(stated, "")))
            found = [macro for macro in found if macro.name == found[0].name]
        else:
            found = macros.named(_callee(call))
        if isinstance(target, nodes.Getattr):
            package = target.node.name if isinstance(target.node, nodes.Name) else None
            found = [macro for macro in found if macro.package == package]
        return [macro for macro in found if not self._project.is_dbts_own(macro.package)]

    def _macro(self, macro: Macro, given: list[Texts], named: _Names) -> Texts:
        template = _parsed(macro.code)
        definition = template.find(nodes.Macro) if template else None
        self._calls += 1
        if not definition or self._calls > _MOST_CALLS or len(self._returned) > _DEEPEST_CALL:
            self.executed.add(UNKNOWN)
            return _ANYTHING
        parameters = [parameter.name for parameter in definition.args]
        defaults = (self._value(default, {}) for default in reversed(definition.defaults))
        names = dict(zip(reversed(parameters), defaults, strict=False))
        names.update(zip(parameters, given, strict=False), **named)
        names.update(dict.fromkeys(map(_items_of, parameters), _ANYTHING))
        self._returned.append(set())
        printed = self.body(definition.body, names)
        returned = self._returned.pop()
        return frozenset(returned.union(filter(str.strip, printed))) or _NOTHING


def _bind(names: _Names, targets: Iterable[str], value: Texts) -> None:
    for target in targets:
        names[target], names[_items_of(target)] = value, _ANYTHING


def _items_of(name: str) -> str:
    """The key of a list's items, which are known while it is only appended to."""
    return f"{name}[]"


def _callee(call: nodes.Call) -> str:
    """`f` of `f()` or of `package.f()`."""
    return _last_name(call.node)


def _last_name(node: nodes.Node | None) -> str:
    if isinstance(node, nodes.Getattr):
        return node.attr
    return node.name if isinstance(node, nodes.Name) else ""


def _targets(target: nodes.Node) -> Iterator[str]:
    yield from (n.name for n in (target, *target.find_all(nodes.Name)) if isinstance(n, nodes.Name))
