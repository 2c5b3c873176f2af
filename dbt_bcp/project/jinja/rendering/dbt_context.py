"""The names that dbt gives a model's Jinja. What differs between runs is unknown."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from datetime import date
from functools import partial
from typing import Any

from jinja2 import Undefined, nodes
from jinja2.sandbox import safe_range

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.artifacts import mapping
from dbt_bcp.project.jinja.prefilters import INTROSPECTING_NAMES
from dbt_bcp.project.jinja.relation_names import usual_name
from dbt_bcp.project.jinja.rendering.evaluator import Function, Jump, Namespace
from dbt_bcp.project.jinja.rendering.interpreter import Interpreter, parse
from dbt_bcp.project.jinja.rendering.pieces import (
    NotRenderedError,
    Pieces,
    Table,
    Unknown,
    Variable,
    environment,
    merged,
)
from dbt_bcp.project.jinja.rendering.values import Values
from dbt_bcp.project.jinja.taint import INTROSPECTION, NONE, Influence, labels, macros_of
from dbt_bcp.project.jinja.variables import can_be_repeated
from dbt_bcp.project.jinja.varying_config import full_refresh_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import with_env_var_defaults
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.project.resources import Macro, adapter_lineage

_MISSING = object()
_CONSTANTS = (str, int, float, type(None))
_INTROSPECTING = frozenset(INTROSPECTING_NAMES.split("|"))
_OF_THE_RUN = frozenset(
    """
    run_started_at invocation_id invocation_args_dict thread_id selected_resources database schema
    dbt_metadata_envs defer_relation sql compiled_code pre_hooks post_hooks
    """.split()  # noqa: SIM905
)
# These give the same in every run, so the compiled code can be trusted for what they print.
_STEADY_OBJECTS = frozenset(("api", "modules", "graph", "column", "validation"))
_STEADY_FUNCTIONS = frozenset(
    """
    fromjson tojson fromyaml toyaml local_md5 set set_strict diff_of_two_dicts quote
    quote_as_configured
    """.split()  # noqa: SIM905
)


class DbtContext:
    """One rendering of a model.

    With `trusts_defaults`, a var that `dbt_project.yml` does not set has its default. `given`
    replaces names.
    """

    def __init__(
        self,
        node: Node,
        project: Project,
        *,
        is_incremental: bool,
        trusts_defaults: bool = True,
        given: Mapping[str, Any] | None = None,
    ) -> None:
        self._node, self._project = node, project
        self._is_incremental, self._trusts_defaults = is_incremental, trusts_defaults
        self.values = Values()
        self.asked = 0  # how often the template asked which kind of run this is
        self._interpreter = Interpreter(self.values, self._lookup)
        self._callers: list[Macro] = []
        self._vars: dict[str, Any] = {}
        self._statements: list[object] = []
        self._names: dict[str, Any] = {**self._builtins(), **(given or {})}

    def render(self) -> Pieces:
        try:
            return merged(self.values.print(self._interpreter.render(self._node.raw_code)))
        except Jump as jump:
            raise NotRenderedError("its Jinja raises an error on one kind of run") from jump

    def call(self, macro: Macro, /, *args: Any, **kwargs: Any) -> Any:
        definition = parse(macro.code).find(nodes.Macro)
        if definition is None:
            raise NotRenderedError(f"the manifest has no code for its macro {macro.name}")
        self._callers.append(macro)
        try:
            return self._interpreter.call(definition, ChainMap(), *args, **kwargs)
        finally:
            self._callers.pop()

    def _builtins(self) -> dict[str, Any]:
        node, values = self._node, self.values
        functions: dict[str, Callable[..., Any]] = {
            "is_incremental": self._ask,
            "should_full_refresh": self._should_full_refresh,
            "ref": partial(self._parent, "ref"),
            "source": partial(self._parent, "source"),
            "var": self._var,
            "return": _return,
            "log": _silent,
            "print": _silent,
            "env_var": partial(self._from_the_run, "env_var"),
            "run_query": partial(self._from_the_run, "run_query"),
            "load_result": partial(self._from_the_run, "load_result", self._statements),
            "statement": self._statement,
            "render": self._interpret,
            "dict": self._dict,
            "namespace": self._dict,
            "range": partial(values.apply, "range", lambda *ends: list(safe_range(*ends))),
            "zip": partial(values.apply, "zip", zip),
        }
        namespaces: dict[str, Callable[[str], Any]] = {
            "target": self._target,
            "flags": self._flag,
            "adapter": self._adapter,
            "model": self._model,
            "config": self._config,
            "exceptions": lambda name: Function(name, _silent if "warn" in name else _raise),
            "builtins": self._lookup,
            "context": self._context,
        }
        return {
            **{name: Function(name, call) for name, call in functions.items()},
            **{name: Namespace(name, member) for name, member in namespaces.items()},
            "execute": True,
            "dbt_version": ".".join(map(str, self._project.dbt_version)),
            "project_name": self._project.name,
            "this": Table(hash("this"), node, node.relation_name or node.name, is_this=True),
        }

    def _lookup(self, name: str) -> Any:
        if name not in self._names:
            self._names[name] = self._global(name)
        found = self._names[name]
        if isinstance(found, Undefined) and self._callers:
            return self._macro(name, [self._callers[-1].package]) or found
        return found

    def _global(self, name: str) -> Any:
        if name in _INTROSPECTING:
            return Function(name, partial(self._introspect, name))
        if macro := self._macro(name, [self._node.package, self._project.name, "dbt"]):
            return macro
        if name in _packages(self._project):
            return Namespace(name, partial(self._in_package, name))
        if name in _STEADY_FUNCTIONS:
            return Function(name, partial(self._steady, name))
        if name in _OF_THE_RUN or name in _STEADY_OBJECTS:
            return self.values.unknown(
                name, adding=environment(name) if name in _OF_THE_RUN else NONE
            )
        return Undefined()

    def _context(self, name: str) -> Any:
        def get(key: object, default: object = None) -> Any:
            found = self._lookup(self._text(key))
            return default if isinstance(found, Undefined) else found

        return Function(name, get) if name == "get" else self._lookup(name)

    def _in_package(self, package: str, name: str) -> Any:
        if name in ("is_incremental", "should_full_refresh", "run_query", *_INTROSPECTING):
            return self._lookup(name)
        return self._macro(name, [package]) or Undefined()

    def _macro(self, name: str, packages: Iterable[str]) -> Function | None:
        macro = find_macro(self._project, name, packages)
        return Function(macro.unique_id, partial(self.call, macro)) if macro else None

    def _dispatch(self, macro_name: object, macro_namespace: object = None, **_: object) -> Any:
        """The manifest lacks the project's `dispatch` setting, but shows what came of it."""
        project, name = self._project, self._text(macro_name)
        names = [f"{prefix}__{name}" for prefix in (*adapter_lineage(project.adapter), "default")]
        seen = (self._callers[-1] if self._callers else self._node).macros
        found = [project.macros[m] for m in seen if m in project.macros]
        packages = [macro.package for macro in found if macro.name in names]
        packages += project.name, self._text(macro_namespace or self._node.package), "dbt"
        macros = (self._macro(name, [package]) for package in packages for name in names)
        return next(filter(None, macros), Undefined())

    def _text(self, value: object) -> str:
        text = self.values.known(value)
        if not isinstance(text, str):
            raise NotRenderedError("its Jinja uses a name that is chosen as it runs")
        return text

    def _interpret(self, source: object) -> Any:
        return self._interpreter.render(self._text(source))

    def _dict(self, /, *args: Any, **kwargs: Any) -> Any:
        if all(isinstance(argument, dict) for argument in args):
            return self.values.attempt("dict", dict, *args, **kwargs)
        return self.values.apply("dict", dict, *args, **kwargs)

    def _ask(self, *_: object) -> bool:
        self.asked += 1
        return self._is_incremental

    def _should_full_refresh(self) -> Any:
        configured = full_refresh_of(self._node, self._project)
        return self._flag("FULL_REFRESH") if configured is None else configured

    def _flag(self, name: str) -> Any:
        """A full run may be the first, so only an incremental one tells of `--full-refresh`."""
        if (
            name == "FULL_REFRESH"
            and full_refresh_of(self._node, self._project) is None
            and self._ask()
        ):
            return False
        return self._from_the_run(f"flags.{name}")

    def _target(self, name: str) -> Any:
        return self._project.adapter if name == "type" else self._from_the_run(f"target.{name}")

    def _adapter(self, name: str) -> Function:
        if name == "dispatch":
            return Function(name, self._dispatch)
        if name == "type":
            return Function(name, lambda: self._project.adapter)
        if name in _INTROSPECTING:
            return Function(name, partial(self._introspect, name))
        if name in _STEADY_FUNCTIONS:
            return Function(name, partial(self._steady, name))
        return Function(name, partial(self._from_the_run, f"adapter.{name}"))

    def _model(self, name: str) -> Any:
        node = self._node
        if name == "config":
            return Namespace(name, self._config)
        if name in ("name", "unique_id", "resource_type"):
            return getattr(node, name)
        if name in ("database", "schema", "alias", "relation_name"):
            return self._from_the_run(f"this.{name}")
        return (
            self._from_the_run(f"model.{name}") if name in ("batch", "get") else self._steady(name)
        )

    def _config(self, name: str) -> Any:
        config = {"materialized": self._node.materialized, **self._node.config}

        def get(name: object, default: object = None, **_: object) -> Any:
            found = config.get(self._text(name))
            return default if found is None else deepcopy(found)

        if name in ("get", "require"):
            return Function(name, get)
        return deepcopy(config[name]) if name in config else self._steady("config", name)

    def _steady(self, /, *args: object, **kwargs: object) -> Unknown:
        return self.values.unknown(args, kwargs)

    def _from_the_run(self, label: str, /, *args: object, **kwargs: object) -> Unknown:
        return Unknown(self.values.key((label, args, kwargs)), environment(label))

    def _statement(self, /, *args: object, caller: Function | None = None, **kwargs: object) -> str:
        self._statements.append((args, kwargs, caller and caller.call()))
        return ""

    def _introspect(self, name: str, /, *args: object, **kwargs: object) -> Unknown:
        """Where a table is looked for is no part of what is found, unless it is `this`."""
        found = self.values.unknown(name, args, kwargs)
        kept = (i for i in found.influences if i.kind == "variable" or i.label.startswith("this"))
        return Unknown(found.key, frozenset([INTROSPECTION, *kept]))

    def _parent(self, function: str, /, *args: object, **kwargs: object) -> Table | Unknown:
        """An override of `ref` or `source` may take more arguments than dbt's."""
        version = kwargs.pop("v", None) or kwargs.pop("version", None)
        names = [*args, *(value for key, value in kwargs.items() if key.endswith("name"))][:2]
        plain = self.values.known([*names, version])
        if isinstance(plain, Unknown):
            return self.values.unknown(function, plain)
        arguments = [*map(repr, plain[:-1]), *([f"v={plain[-1]!r}"] if version else [])]
        call, all_nodes = f"{function}({', '.join(arguments)})", self._project.nodes
        parents = [all_nodes[uid] for uid in self._node.depends_on if uid in all_nodes]
        parent = all_nodes.get(resolve_reference(call, parents) or "")
        if parent is None or not (name := usual_name(parent)):
            return self._from_the_run(call)
        return Table(hash(parent.unique_id), parent, name)

    def _var(self, var_name: object, default: object = _MISSING) -> Any:
        name = self._text(var_name)
        if default is not _MISSING and not isinstance(default, _CONSTANTS):
            return self._read_var(name, None, default)
        call = f"var({name!r})" if default is _MISSING else f"var({name!r}, {default!r})"
        if call not in self._vars:
            self._vars[call] = self._read_var(name, call, default)
        return self._vars[call]

    def _read_var(self, name: str, call: str | None, default: object) -> Any:
        """`call` is Jinja that repeats it, where the default is a constant."""
        project, package, values = self._project, self._node.package, self.values
        scopes = (mapping(project.vars.get(package)), project.vars)
        value = next((deepcopy(scope[name]) for scope in scopes if name in scope), _MISSING)
        text = None
        if value is not _MISSING:
            call = call or f"var({name!r})"
            if isinstance(value, str) and "{" in value:  # dbt renders a var's text
                text, asked = with_env_var_defaults(value), self.asked
                value = self._interpreter.render(value)
                if self.asked > asked or any(isinstance(p, Table) for p in values.print(value)):
                    return value
                value = values.known(value)
                if isinstance(value, Unknown) and labels(value.influences, "environment"):
                    value = self._from_the_run(f"var('{name}')")
        elif default is not _MISSING and self._trusts_defaults:
            value = default
        else:
            text = str(default) if isinstance(default, _CONSTANTS) else None
            influence = Influence("variable", name)
            value = values.unknown(name, call or default, adding=frozenset([influence]))
        if not isinstance(value, (*_CONSTANTS, date, Unknown)):
            values.frozen.add(name)
            return value
        text = text if isinstance(value, Unknown) else str(value)
        jinja = "{{ " + call + " }}" if call and can_be_repeated(name, package, project) else None
        return Variable(values.key((name, call, value)), name, value, text, jinja)


def find_macro(project: Project, name: str, packages: Iterable[str]) -> Macro | None:
    """The macro of the first package that has one. `dbt` is the adapter's, and then dbt's own."""
    built_in = (*(f"dbt_{adapter}" for adapter in adapter_lineage(project.adapter)), "dbt")
    named = {macro.package: macro for macro in macros_of(project).named(name)}
    order = (
        each for package in packages for each in (built_in if package == "dbt" else (package,))
    )
    return next((named[package] for package in order if package in named), None)


@cached_on_argument
def _packages(project: Project) -> frozenset[str]:
    return frozenset(("dbt", *(macro.package for macro in project.macros.values())))


def _return(data: object = None) -> None:
    raise Jump("return", data)


def _raise(*_: object, **__: object) -> None:
    raise Jump("raise")


def _silent(*_: object, **__: object) -> str:
    return ""
