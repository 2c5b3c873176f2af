"""Loads and calls the handlers that users write in Python."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name

from msgspec import Struct

from dbt_bcp.check_results import CheckRun, RuleResult, SampleRow
from dbt_bcp.errors import BcpError
from dbt_bcp.project.config.settings import CONFIG_NAME, find_config
from dbt_bcp.project.project import Project


class Violation(Struct, frozen=True, kw_only=True):
    """What a Python handler is given: the rule's result, a sample of its rows, and the run."""

    verdict: RuleResult
    rows: tuple[SampleRow, ...]  # the sample, masked
    run: CheckRun


class Callback:
    """A `module:function`, from the project's folder or from an installed package."""

    def __init__(self, name: str, project: Project, root: Path) -> None:
        path, own = project.config_path, find_config(root)
        if path is None or own is None or path.resolve() != own.resolve():
            raise BcpError(
                f"{path}: only the project's own {CONFIG_NAME} can name a callable. "
                f"Move {name!r} to {root / CONFIG_NAME}."
            )
        self._name, self._root = name, root
        try:
            with self._isolated():
                self._function: Callable[[Violation], object] = resolve_name(name)
            if not callable(self._function):
                raise TypeError("it is not callable")
        except (Exception, SystemExit) as error:
            raise BcpError(
                f"{path}: the handler {name!r} cannot be loaded ({_described(error)}). "
                "Name a function in the project's folder or in an installed package."
            ) from None

    def __call__(self, violation: Violation) -> str | None:
        """Calls the handler. Returns a description of what it raised, if anything."""
        try:
            with self._isolated():
                if isinstance(result := self._function(violation), Coroutine):
                    _awaited(result)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return f"{self._name} raised {_described(error)}"
        return None

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        """Imports from the project, writes no bytecode, and keeps prints out of the report."""
        path, wrote_none = sys.path[:], sys.dont_write_bytecode
        sys.path.insert(0, str(self._root))
        sys.dont_write_bytecode = True
        try:
            with _stdout_to_stderr():
                yield
        finally:
            sys.path[:], sys.dont_write_bytecode = path, wrote_none


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """By file descriptor too, so that it holds for the programs that a handler starts."""
    sys.stdout.flush()
    kept = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _awaited(coroutine: Coroutine[object, object, object]) -> None:
    """Runs a coroutine in a thread of its own, since this one may have an event loop already."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, coroutine).result()


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
