"""What a macro prints for a node, worked out in Jinja's sandbox without dbt or a warehouse.

A value of the run or the target is an `Unknown`, which prints as a word of its own. Where one
decides an `if`, the macro is run once for each answer:

    create table t {% if target.name == 'ci' %}with (a = {{ var('a') }}){% endif %}

gives `create table t` and `create table t with (a = __unknown__5f0e…)`. A macro that needs
anything else, such as `run_query`, has no result.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cache, lru_cache, partial, wraps
from hashlib import sha256
from types import SimpleNamespace
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Template, meta, nodes
from jinja2.sandbox import SandboxedEnvironment

from dbt_bcp.project.hooks import UNKNOWN
from dbt_bcp.project.jinja.taint import macros_of
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro, adapter_lineage

_MOST_RUNS = 256
_OF_THE_RUN = (
    *("target", "var", "env_var", "this", "model", "flags", "modules", "local_md5"),
    *("invocation_id", "run_started_at"),
)
# Methods of a string that leave the unknown parts of it whole.
_KEEP_WORDS = ("split", "join", "format", "strip")

_answers: ContextVar[Mapping[str, bool]] = ContextVar("answers")


class Unknown:
    """Two that were computed in the same way have the same `word`, and the same truth."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, *how: object) -> None:
        self.word = UNKNOWN + sha256(repr(how).encode()).hexdigest()[:12]

    def __repr__(self) -> str:
        return self.word

    def __bool__(self) -> bool:
        if self.word not in (answers := _answers.get()):
            raise _Undecided(self.word)
        return answers[self.word]

    def __eq__(self, other: object) -> bool:
        return bool(Unknown(self, "==", other))

    def __contains__(self, item: object) -> bool:
        return bool(Unknown(item, "in", self))

    def __call__(self, *args: object, **kwargs: object) -> Unknown:
        return Unknown(self, args, kwargs)

    def __add__(self, other: str) -> str:
        return self.word + other

    def __radd__(self, other: str) -> str:
        return other + self.word


def printed(
    macros: Sequence[Macro],
    arguments: Callable[[], Sequence[object]],
    setting: Callable[[str, object], object],
    project: Project,
) -> list[tuple[str, ...]] | None:
    """For each way that a run may go, what each macro prints; None if that cannot be told.

    `setting` is `config.get`. A way on which a macro raises a compiler error is left out.
    """
    context, found = _Context(project, setting), []
    pending: list[dict[str, bool]] = [{}]
    for _ in range(_MOST_RUNS):
        token = _answers.set(answers := pending.pop())
        try:
            found.append(tuple(str(context.call(macro, *arguments())) for macro in macros))
        except _Undecided as question:
            pending += ({**answers, question.args[0]: answer} for answer in (True, False))
        except _Refused:
            pass
        except Exception:  # a user's macro may raise anything
            return None
        finally:
            _answers.reset(token)
        if not pending:
            return found or None
    return None


class _Signal(BaseException):
    """Ends a macro early. Jinja lets it through, since it is no `Exception`."""


class _Undecided(_Signal):
    """Names an `Unknown` whose truth was asked for."""


class _Returned(_Signal):
    """Holds the value that was given to `return`."""


class _Refused(_Signal):
    """The macro raised a compiler error, so dbt would run nothing."""


def _raise(signal: type[_Signal], value: object = None, *_: object) -> NoReturn:
    raise signal(value)


class _Context:
    """The names that dbt gives a macro, as far as they have no effect on the warehouse."""

    def __init__(self, project: Project, setting: Callable[[str, object], object]) -> None:
        self._project, self._macros = project, macros_of(project)
        self._names: dict[str, object] = {
            **{name: Unknown(name) for name in _OF_THE_RUN},
            **dict.fromkeys(("log", "print"), lambda *_, **__: ""),
            "execute": True,
            "return": partial(_raise, _Returned),
            "exceptions": SimpleNamespace(raise_compiler_error=partial(_raise, _Refused)),
            "config": SimpleNamespace(
                get=lambda key, default=None: setting(key, default), model=Unknown("model")
            ),
            "adapter": SimpleNamespace(
                dispatch=self._dispatch,
                quote=lambda name: f'"{name}"',
                type=lambda: project.adapter,
                behavior=Unknown("behavior"),
            ),
        }

    def call(self, macro: Macro, /, *args: object, **kwargs: object) -> object:
        template, free = _compiled(macro.code)
        names = {name: found for name in free if (found := self._named(name, macro)) is not None}
        try:
            return getattr(template.make_module(names), macro.name)(*args, **kwargs)
        except _Returned as returned:
            return returned.args[0]

    def _named(self, name: str, caller: Macro) -> object:
        """A package's macro finds those of its own package first."""
        is_dbts = self._project.is_dbts_own(caller.package)
        near = [m for m in self._macros.named(name) if m.package == caller.package and not is_dbts]
        macro = next(iter(near), None) or self._global(self._macros.named(name))
        return partial(self.call, macro) if macro else self._names.get(name)

    def _dispatch(self, macro_name: str, macro_namespace: str = "dbt") -> Callable[..., object]:
        variants = self._macros.variants(macro_name)
        macro = self._global([each for each in variants if each.name == variants[0].name])
        if macro is None or macro_namespace != "dbt":
            raise LookupError(macro_name)
        return partial(self.call, macro)

    def _global(self, macros: list[Macro]) -> Macro | None:
        """The project's comes before the adapter's, and that before dbt's."""
        packages = self._project.name, *(f"dbt_{a}" for a in adapter_lineage(self._project.adapter))
        return next((m for p in (*packages, "dbt") for m in macros if m.package == p), None)


def _opaque(value: Any) -> Any:
    """A string that has an unknown part is unknown as a whole."""
    if isinstance(value, list):
        return [_opaque(item) for item in value]
    return Unknown(value) if isinstance(value, str) and UNKNOWN in value else value


class _Sandbox(SandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Unknown) and attribute == "render":  # of a relation
            return lambda: obj
        is_kept = isinstance(obj, str) and attribute in _KEEP_WORDS
        if not is_kept and isinstance(_opaque(obj), Unknown):
            return Unknown(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        is_unknown = isinstance(_opaque(obj), Unknown)
        return Unknown(obj, argument) if is_unknown else super().getitem(obj, argument)


def _lifted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A filter or a test whose result is unknown if an argument is."""
    first = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def lifted(*args: Any, **kwargs: Any) -> Any:
        if any(isinstance(_opaque(each), Unknown) for each in (*args[first:], *kwargs.values())):
            return Unknown(name, args[first:], kwargs)
        return function(*args, **kwargs)

    return lifted


@cache
def _sandbox() -> _Sandbox:
    extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
    sandbox = _Sandbox(extensions=extensions, undefined=StrictUndefined)
    tables: tuple[dict[str, Any], ...] = sandbox.filters, sandbox.tests
    for table in tables:
        table.update({name: _lifted(name, function) for name, function in table.items()})
    sandbox.filters.update(opaque=_opaque, trim=lambda value: str(value).strip())
    return sandbox


@lru_cache(maxsize=128)
def _compiled(code: str) -> tuple[Template, frozenset[str]]:
    """A macro, and the names that it takes from its context."""
    tree = _sandbox().parse(code)
    for node in [*tree.find_all((nodes.Compare, nodes.Operand))]:
        compared: Any = node
        compared.expr = nodes.Filter(compared.expr, "opaque", [], [], None, None, lineno=1)
    tree.set_environment(_sandbox())
    return _sandbox().from_string(tree), frozenset(meta.find_undeclared_variables(tree))
