"""Backwards constraint propagation and schema-change simulation for dbt projects.

The names in `__init__.pyi` are the public API. Each is imported on first use, so that the command
starts fast. Every submodule is private, and may change.
"""

import ast
from importlib import import_module
from pathlib import Path


def _exports() -> dict[str, tuple[str, str]]:
    """Each name that the stub imports or assigns: its module, and its name there."""
    found = {}
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body:
        match statement:
            case ast.ImportFrom(module=str(module), names=names):
                found |= {each.name: (module, each.name) for each in names}
            case ast.Assign(targets=[ast.Name(id=alias)], value=ast.Name(id=name)):
                found[alias] = found[name]
    return found


_EXPORTS = _exports()
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> object:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, original = _EXPORTS[name]
    return getattr(import_module(module), original)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
