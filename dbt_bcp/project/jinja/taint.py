"""What the parts of a template depend on, through variables, conditions and macros.

The analysis ignores the order of statements, so it errs towards finding a dependency.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise, takewhile
from typing import Literal, NamedTuple

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.jinja import prefilters
from dbt_bcp.project.jinja.cuts import SQL_COMMENT, TextWithCuts
from dbt_bcp.project.jinja.expressions import strings
from dbt_bcp.project.jinja.incremental_macro import is_never_incremental
from dbt_bcp.project.jinja.parser import Block, BlockBranch, Part, Tag, Text, parse_template, walk
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro, adapter_lineage, macro_closure


class Influence(NamedTuple):
    """One thing that a value depends on.

    environment: it differs between runs, as `target.name` does, which is then the label.
    variable: it reads the var that the label names.
    introspection: it asks the warehouse for columns or tables.
    choice: the environment selects it, as in `{% if target.name == 'dev' %}`.
    filter: only some environments get the SQL in the label, and that SQL changes the rows.
    arm: the label is all that a branch of such a choice prints, with `x` for each value.
    """

    kind: Literal["environment", "variable", "introspection", "choice", "filter", "arm"]
    label: str = ""


Influences = frozenset[Influence]

NONE: Influences = frozenset()
CHOICE = Influence("choice")
INTROSPECTION = Influence("introspection")
MAYBE = Influence("environment")
MAX_CALL_DEPTH = 30
_OF_A_CHOICE = ("choice", "filter", "arm")

_ENVIRONMENT = re.compile(
    r"(?<![\w.])(?:run_started_at|invocation_id|invocation_args_dict|thread_id|selected_resources"
    r"|this|dbt_metadata_envs|flags\.\w+|model\.batch|target\.(?!type\b)\w+|target(?!\.)"
    r"|(?:dbt\.)?(?:env_var|is_incremental|run_query|load_result|get_column_values)(?=\()"
    r"|adapter\.execute)(?!\w|=[^=])"
    r"|(?<=\|)random\b|(?<=\.)(?:database|schema)\b"
)
_NEEDS_INCREMENT = re.compile(r"is_incremental\(\)(?:and\b(?!.*\b(?:or|if)\b).*)?")
_CLOCK = re.compile(r"(\w*)\.(now|utcnow|today)\(")
# These are known by name: how dbt implements them says nothing more.
_PRIMITIVE = re.compile(
    rf"is_incremental|run_query|statement|ref|source|{prefilters.INTROSPECTING_NAMES}"
    r"|should_store_failures"  # which decides only the columns that a test shows
)
_CHANGES_ROWS = re.compile(
    r"(?i)\b(?:where|and|or|having|qualify|limit|top|join|union|except|\w*sample|distinct)\b"
)
MUTATORS = ("append", "extend", "insert", "update", "add", "pop", "remove", "setdefault", "clear")


def skim(code: str) -> Influences:
    """The influences that `code` may have, macros aside, found without lexing it.

    `MAYBE` among them means that only a `TaintAnalysis` can tell if it reads the environment.
    """
    text = prefilters.tags_text(code)
    found = {Influence("variable", name) for name in prefilters.VAR_NAME.findall(text)}
    if prefilters.INTROSPECTS.search(text):
        found.add(INTROSPECTION)
    if prefilters.MAY_READ_ENVIRONMENT.search(text):
        found.add(MAYBE)
    return frozenset(found)


def has_sql(text: str) -> bool:
    return bool(re.sub(SQL_COMMENT, "", text).strip())


def filters(text: str) -> Influences:
    """A `filter` influence, if `text` is SQL that could change the rows."""
    changes_rows = _CHANGES_ROWS.search(re.sub(SQL_COMMENT, "", text))
    return frozenset([Influence("filter", text.strip())]) if changes_rows else NONE


def labels(influences: Iterable[Influence], kind: str) -> list[str]:
    return sorted(influence.label for influence in influences if influence.kind == kind)


def is_of_own_table(label: str) -> bool:
    return label == "this" or label.endswith("is_incremental")


@cached_on_argument
def macros_of(project: Project) -> Macros:
    return Macros(project.macros, project.adapter, project.vars, may_increment=True)


def macros_for(resource: CodeResource, project: Project) -> Macros:
    """The macros as one resource sees them: in a table, `is_incremental()` is just false."""
    is_never = is_never_incremental(resource, project)
    return _macros_of_full_runs(project) if is_never else macros_of(project)


@cached_on_argument
def _macros_of_full_runs(project: Project) -> Macros:
    return Macros(project.macros, project.adapter, project.vars, may_increment=False)


class Macros:
    """What each macro's result depends on, found once."""

    def __init__(
        self,
        macros: Mapping[str, Macro],
        adapter: str,
        variables: Mapping[str, object],
        *,
        may_increment: bool,
    ) -> None:
        self.may_increment = may_increment
        self._macros, self._adapter = macros, adapter
        self._named: dict[str, list[Macro]] = {}
        for macro in macros.values():
            self._named.setdefault(macro.name, []).append(macro)
        scopes = [variables, *(scope for scope in variables.values() if isinstance(scope, dict))]
        self._unsteady = {  # vars such as `start: "{{ env_var('START') }}"`
            name
            for scope in scopes
            for name, value in scope.items()
            if isinstance(value, (str, list)) and self._may_vary(str(value))
        }
        self._closures: dict[str, list[Macro]] = {}
        self._results: dict[str, Influences] = {}
        self._choices: dict[str, Influences] = {}
        self._analyses: dict[tuple[str, Influences], TaintAnalysis] = {}
        self._open: list[str] = []

    def _may_vary(self, value: str) -> bool:
        """Whether a var's value reads the environment, or calls a macro, which may."""
        called = re.findall(r"(\w+)\s*\(", prefilters.tags_text(value))
        return MAYBE in skim(value) or any(self.named(n) for n in called if not _is_primitive(n))

    def named(self, name: str) -> list[Macro]:
        return self._named.get(name, [])

    def variants(self, name: str) -> list[Macro]:
        """The macros among which `adapter.dispatch` chooses."""
        prefixes = (*adapter_lineage(self._adapter), "default")
        return [macro for prefix in prefixes for macro in self.named(f"{prefix}__{name}")]

    def closure(self, unique_id: str) -> list[Macro]:
        """A macro and all that it calls."""
        if unique_id not in self._closures:
            self._closures[unique_id] = macro_closure(self._macros, [unique_id])
        return self._closures[unique_id]

    def text(self, known: tuple[str, ...]) -> str:
        """The code of some macros and of all that they call."""
        return " ".join(macro.code for unique_id in known for macro in self.closure(unique_id))

    def skim(self, code: str, known: tuple[str, ...]) -> Influences:
        """`skim(code)`, and the influences on `known`, the macros that dbt saw it call."""
        callees = filter(None, map(self._macros.get, known))
        own = self.with_unsteady_vars(skim(code))
        return own.union(*(self.result(m) for m in callees if not _is_primitive(m.name)))

    def with_unsteady_vars(self, found: Influences) -> Influences:
        """Adds the environment, for each var that the project sets from it."""
        names = self._unsteady.intersection(labels(found, "variable"))
        return found | {Influence("environment", f"var('{name}')") for name in names}

    def is_unsteady(self, code: str) -> bool:
        """Whether code reads a var that the project sets from the environment."""
        return not self._unsteady.isdisjoint(prefilters.VAR_NAME.findall(code))

    def called(self, tokens: tuple[str, ...], known: tuple[str, ...]) -> Iterator[Macro]:
        """The macros that an expression calls, preferring `known`, which dbt saw its file call."""
        for index, token in enumerate(tokens[:-1]):
            if tokens[index + 1] != "(" or _is_primitive(token):
                continue
            if token == "dispatch":
                name = next((t[1:-1] for t in tokens[index:] if t[0] in "'\""), "")
                seen = [self._macros[m] for m in known if m in self._macros]
                yield from [m for m in seen if m.name.endswith(f"__{name}")] or self.variants(name)
                continue
            named = self.named(token)
            if index > 1 and tokens[index - 1] == ".":
                package = tokens[index - 2]
                named = [m for m in named if m.package == package or m.unique_id in known]
            yield from [macro for macro in named if macro.unique_id in known] or named

    def result(self, macro: Macro) -> Influences:
        """The influences on what a macro prints or returns."""
        key = macro.unique_id
        if key in self._results or key in self._open:
            return self._results.get(key, NONE)
        unknown = frozenset([Influence("environment", macro.name), CHOICE])
        if len(self._open) > MAX_CALL_DEPTH:
            return unknown
        self._open.append(key)
        result = self.skim(macro.code, macro.macros)
        if labels(result, "environment"):
            parts = macro_body(macro)
            result = unknown if parts is None else TaintAnalysis(parts, self, macro.macros).output
        self._open.pop()
        # Inside a cycle of calls, the result lacks what the open callers add.
        if not any(callee.unique_id in self._open for callee in self.closure(key)):
            self._results[key] = result
        return result

    def analysis(self, macro: Macro, given: Influences) -> TaintAnalysis:
        """Of a macro's body, for a call whose arguments have these influences."""
        key = macro.unique_id, given
        if key not in self._analyses:
            body = macro_body(macro) or ()
            names = dict.fromkeys(parameters(body), given)
            self._analyses[key] = TaintAnalysis(body, self, macro.macros, names)
        return self._analyses[key]

    def choices(self, macro: Macro) -> Influences:
        """What a macro chooses by its arguments, for a call that passes it the environment."""
        key = macro.unique_id
        if key not in self._choices:
            self._choices[key] = frozenset([CHOICE])  # for a macro that calls itself
            if (parts := macro_body(macro)) is not None:
                given = dict.fromkeys(parameters(parts), frozenset([Influence("environment")]))
                output = TaintAnalysis(parts, self, macro.macros, given).output
                self._choices[key] = frozenset(i for i in output if i.kind in _OF_A_CHOICE)
        return self._choices[key]

    def sketch(self, parts: tuple[Part, ...], known: tuple[str, ...], depth: int = 3) -> str:
        """All that some parts may print, through `depth` macros, with `x` for each value."""
        texts = []
        for part in parts:
            if isinstance(part, Text):
                texts.append(part.text)
            elif isinstance(part, Block) and holds_sql((part,)):
                texts += (self.sketch(branch.body, known, depth) for branch in part.branches)
            elif isinstance(part, Tag) and part.prints:
                macro = next(self.called(part.tokens, known), None) if part.callee else None
                body = (macro_body(macro) or ())[1:] if macro and depth else ()
                printed = self.sketch(body, macro.macros, depth - 1) if macro else ""
                texts.append(printed if has_sql(printed) else "x")
        return " ".join(texts)

    def arms(self, block: Block, known: tuple[str, ...]) -> list[str]:
        """The sketch of each branch of a block. A missing `else` is an empty one."""
        arms = [self.sketch(branch.body, known) for branch in block.branches]
        return arms if block.branches[-1].tag.keyword == "else" else [*arms, ""]


def parameters(body: tuple[Part, ...]) -> list[str]:
    """The names by which a macro's body has its arguments."""
    tokens = body[0].tokens if body and isinstance(body[0], Tag) else ()
    names = (name for before, name in pairwise(tokens) if before in ("(", ","))
    return [*filter(str.isidentifier, names), "varargs", "kwargs"]


def macro_body(macro: Macro) -> tuple[Part, ...] | None:
    """A macro's parts, after one that stands for its parameters' defaults."""
    parts = parse_template(TextWithCuts(macro.code).text)
    for part in parts or ():
        if isinstance(part, Block) and part.tag.keyword in ("macro", "test"):
            return (Tag(0, 0, "", part.tag.tokens[1:]), *part.branches[0].body)
    return parts


def _is_primitive(name: str) -> bool:
    return _PRIMITIVE.fullmatch(name) is not None


class TaintAnalysis:
    """The influences on each part of one template, and on its whole `output`."""

    def __init__(
        self,
        parts: tuple[Part, ...],
        macros: Macros,
        known: tuple[str, ...],
        names: Mapping[str, Influences] | None = None,
    ) -> None:
        self.parts, self._macros, self._known = parts, macros, known
        self._names = dict(names or {})
        self._has_own_target = _binds(parts, "target")
        self._direct: dict[Tag, tuple[Influences, list[str]]] = {}
        self.value: dict[Part, Influences] = {}  # of what a tag prints, or of a block's condition
        self.control: dict[Part, Influences] = {}  # of the conditions around a part
        self.output = NONE
        while True:
            before = dict(self._names)
            printed = self._visit(parts, NONE)  # which adds what is returned to the output
            self.output |= printed
            if before == self._names:
                break

    def of(self, tokens: tuple[str, ...]) -> Influences:
        """The influences on an expression of the template."""
        return self._expression(Tag(0, 0, "", tokens))

    def _visit(self, parts: tuple[Part, ...], control: Influences) -> Influences:
        """Records each part, and returns the influences on what they print."""
        printed = NONE
        for part in parts:
            self.control[part] = control
            if isinstance(part, Text):
                if control and has_sql(part.text):
                    printed |= self._under(control, [part.text])
            elif isinstance(part, Tag):
                printed |= self._statement(part, control)
            else:
                printed |= self._block(part, control)
        return printed

    def _statement(self, tag: Tag, control: Influences) -> Influences:
        if tag.is_silent:
            return NONE
        tokens = tag.tokens
        self.value[tag] = own = self._expression(tag)
        value = own | self._among(control, strings(tokens))
        if tag.keyword == "set":
            self._assign(tokens[: tokens.index("=")], value)
        for index in range(2, len(tokens) - 1):
            if tokens[index] in MUTATORS and tokens[index - 1] == ".":
                start = tokens.index("=") + 1 if tag.keyword == "set" else 0
                self._assign([*tokens[start : start + 1], tokens[index - 2]], value)
        if "return" in tokens or tag.keyword in ("break", "continue"):
            self.output |= value
        return value if tag.prints else NONE

    def _block(self, block: Block, control: Influences) -> Influences:
        tag = block.tag
        live = block.branches if self._macros.may_increment else tuple(_on_a_full_run(block))
        condition = NONE.union(*(self._expression(branch.tag) for branch in live))
        if tag.keyword in ("if", "for"):
            self.value[block] = condition
            if "in" in tag.tokens and tag.keyword == "for":
                self._assign(tag.tokens[: tag.tokens.index("in")], condition)
            inner = control | {i for i in condition if i.kind not in _OF_A_CHOICE}
            arms = self._macros.arms(block, self._known) if labels(condition, "environment") else ()
            printed = frozenset(Influence("arm", arm) for arm in arms if has_sql(arm))
            return printed.union(*(self._visit(branch.body, inner) for branch in live))
        body = condition | self._visit(block.branches[0].body, control)
        if tag.keyword in ("set", "macro"):
            self._assign(tag.tokens[:1], body | self._under(control, ()))
            return NONE
        if tag.keyword == "with":
            self._assign((a for a, b in pairwise(tag.tokens) if b == "="), condition)
        self.control[tag] = control
        self.value[tag] = NONE if tag.tokens[:1] == ("statement",) else body
        return self.value[tag]

    def _under(self, control: Influences, texts: Iterable[str]) -> Influences:
        """The influences on `texts` that are printed under conditions with these influences."""
        if not labels(control, "environment"):
            return control
        return control.union([CHOICE], *map(filters, texts))

    def _among(self, control: Influences, texts: Iterable[str]) -> Influences:
        """The same for the strings of a tag, each of which may be all that it prints."""
        found = self._under(control, texts)
        return found | {Influence("arm", sql) for sql in labels(found - control, "filter")}

    def _assign(self, targets: Iterable[str], value: Influences) -> None:
        for name in targets:
            if value and name.isidentifier():
                self._names[name] = self._names.get(name, NONE) | value

    def _expression(self, tag: Tag) -> Influences:
        if tag not in self._direct:
            self._direct[tag] = self._read(tag)
        direct, names = self._direct[tag]
        found = direct.union(*(self._names.get(name, NONE) for name in names))
        if INTROSPECTION in direct and prefilters.INTROSPECTS.search(" ".join(tag.tokens)):
            # Where a relation is looked for is not part of what is found out about it.
            if not any(name in tag.tokens for name in ("is_incremental", "run_query", "this")):
                return frozenset(i for i in found if i.kind in ("introspection", "variable"))
        elif "if" in tag.tokens:
            found = self._among(found, strings(tag.tokens))
        if not all(map(is_of_own_table, labels(found and self.given(tag), "environment"))):
            found = found.union(*map(self._macros.choices, self._called(tag)))
        return found

    def _called(self, tag: Tag) -> list[Macro]:
        return list(self._macros.called(tag.tokens, self._known))

    def given(self, tag: Tag) -> Influences:
        """The influences on a tag that its macros do not have by themselves."""
        direct, names = self._direct.get(tag) or self._read(tag)
        found = direct.union(*(self._names.get(name, NONE) for name in names))
        return found.difference(*map(self._macros.result, self._called(tag))) if found else NONE

    def _read(self, tag: Tag) -> tuple[Influences, list[str]]:
        """What a tag depends on by itself, and the names that it reads."""
        tokens = tag.tokens
        if tag.keyword == "set":
            tokens = tokens[tokens.index("=") + 1 :] if "=" in tokens else tokens[1:]
        called = list(self._macros.called(tokens, self._known))
        spaced = " ".join(tokens)
        found = {Influence("variable", name) for name in prefilters.VAR_NAME.findall(spaced)}
        found.update(*map(self._macros.result, called))
        if prefilters.INTROSPECTS.search(spaced):
            found.add(INTROSPECTION)
        if prefilters.MAY_READ_ENVIRONMENT.search(spaced):
            code = _code(tokens)
            packages = {macro.package for macro in called}  # `dbt_date.now()` prints SQL
            read = _ENVIRONMENT.findall(code)
            read += [method for owner, method in _CLOCK.findall(code) if owner not in packages]
            if self._has_own_target:
                read = [label for label in read if label != "target"]
            if not self._macros.may_increment:
                read = [label for label in read if not label.endswith("is_incremental")]
            found.update(Influence("environment", label) for label in read)
        names = [
            token
            for before, token, after in zip(("", *tokens), tokens, (*tokens[1:], ""), strict=False)
            if before != "." and after != "=" and token.isidentifier()
        ]
        return self._macros.with_unsteady_vars(frozenset(found)), names


def _binds(parts: tuple[Part, ...], name: str) -> bool:
    """Whether the template has a variable or a parameter of this name."""
    for tag in (part for part in walk(parts) if isinstance(part, Tag) and name in part.tokens):
        if tag.keyword in ("set", "for"):
            names = [*takewhile(lambda token: token not in ("=", "in"), tag.tokens)]
        else:
            names = parameters((tag,)) if tag.keyword == "macro" or tag.end == 0 else []
        if name in names:
            return True
    return False


def _on_a_full_run(block: Block) -> Iterator[BlockBranch]:
    """The branches that can run where `is_incremental()` is false."""
    for branch in block.branches:
        condition = _code(branch.tag.tokens) if branch.tag.keyword in ("if", "elif") else ""
        if not _NEEDS_INCREMENT.fullmatch(condition):
            yield branch
        if condition == "not is_incremental()":
            return


def holds_sql(parts: tuple[Part, ...]) -> bool:
    """Whether the parts can print more than comments."""
    for part in parts:
        if isinstance(part, Block):
            prints = part.tag.keyword != "set" and part.tag.tokens[:1] != ("statement",)
            if prints and any(holds_sql(branch.body) for branch in part.branches):
                return True
        elif has_sql(part.text) if isinstance(part, Text) else part.prints:
            return True
    return False


def _code(tokens: tuple[str, ...]) -> str:
    """An expression in one spelling: `a['b']` as `a.b`, other strings empty, no spare spaces."""
    text = " ".join(
        token if token[0] not in "'\"" else f"'{token[1:-1]}'" if token[1:-1].isidentifier() else ""
        for token in tokens
    )
    text = re.sub(r"'\w+'", "''", re.sub(r"\[ '(\w+)' \]", r". \1", text))
    return re.sub(r" ?([^\w ]) ?", r"\1", text)
