"""Queries that each depend on the answer to the last, through one start of the user's dbt.

dbt runs `dbt test` in a scratch project with the user's profile. A test there is a loop that reads
requests from a `Mailbox` and logs the answers. Jinja cannot catch an error, so a failed query ends
its test. The next one then takes over: each is one *life*, and dbt starts again after the last.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import Any

from dbt_bcp.checks.answers import cause
from dbt_bcp.checks.dbt import Dbt, script
from dbt_bcp.checks.mailbox import Mailbox
from dbt_bcp.errors import BcpError, QueryError
from dbt_bcp.project.files import read_yaml
from dbt_bcp.project.project_file import PROJECT_FILE

LIVES = 16
PATIENCE = 300  # seconds that dbt polls a plain file for the next request, in case we were killed


class Conversation:
    """A context manager. Entering it raises `BcpError` if dbt cannot start or connect."""

    def __init__(self, dbt: Dbt, root: Path) -> None:
        self._dbt, self._root = dbt, root
        self._events: Iterator[dict[str, Any]] = iter(())
        self._running = ExitStack()
        self._mailbox: Mailbox | None = None
        self._life, self._is_over = LIVES, False
        self.target = ""
        self.starts = self.requests = 0

    def __enter__(self) -> Conversation:
        self._scratch = TemporaryDirectory(prefix="dbt_bcp_")
        self._folder = Path(self._scratch.name)
        try:
            self._write_project()
            self._ask()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            if not isinstance(error, QueryError):
                raise
            raise BcpError(
                f"dbt could not run a query for {self._root}: {str(error).rstrip('.')}. "
                "Try `dbt debug` there, with the same options."
            ) from None
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._is_over = True
        with self._scratch:
            if error is None:
                self._finish()
            else:
                self._dismiss()
                self._running.__exit__(kind, error, trace)

    def table(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[Any]]]:
        """The names of a query's columns, and its rows. The SQL is not rendered as Jinja."""
        answer = self._ask(sql=sql)
        return answer["columns"], [tuple(map(_value, row)) for row in answer["rows"]]

    def rendered(self, jinja: str) -> str:
        """With the project's `var()`s and dbt's own macros."""
        return str(self._ask(jinja=jinja)["text"]) if "{" in jinja else jinja

    def _ask(self, **request: str) -> dict[str, Any]:
        if self._is_over:
            raise BcpError("dbt has been stopped.")
        self._life, is_spent = self._life % LIVES, self._life == LIVES
        if is_spent:
            self._finish()
        self.requests += 1
        letter = _letter(life=self._life, number=self.requests, **request)
        if self._mailbox:
            self._mailbox.post(letter)
        else:
            self._start(letter)
        complaint = "dbt ended without an answer"
        for event in self._events:
            match event:
                case {"event": "answered"}:
                    return event
                case {"event": "listening", "target": target}:
                    self.target = target
                case {"event": "gave up"}:
                    self._life = LIVES
                    return self._ask(**request)
                case {"event": "finished", "message": message}:
                    self._life += 1
                    raise QueryError(cause(message or complaint))
                case {"event": "failed", "message": complaint}:
                    pass
        self._life = LIVES
        raise QueryError(cause(complaint))

    def _start(self, letter: bytes) -> None:
        self.starts += 1
        self._mailbox = Mailbox(self._folder / "request.json")
        self._running.callback(self._mailbox.withdraw)
        self._mailbox.post(letter)
        arguments = ["test", "--no-defer", "--no-write-json", "--no-fail-fast"]
        started = self._dbt.started(arguments, self._folder, self._folder, {}, tells_of_nodes=True)
        self._events = self._running.enter_context(started)

    def _dismiss(self) -> None:
        mailbox, self._mailbox = self._mailbox, None
        if mailbox:
            mailbox.post_last(_letter(is_last=True))

    def _finish(self) -> None:
        with self._running:
            self._dismiss()
            for _ in self._events:
                pass

    def _write_project(self) -> None:
        own = read_yaml(self._root / PROJECT_FILE, unique_keys=False)
        settings = {key: own[key] for key in ("name", "profile", "vars") if key in own}
        path = ascii(str(self._folder / "request.json"))
        contents = {
            PROJECT_FILE: json.dumps({**settings, "config-version": 2}, default=str),
            "macros/conversation.sql": script("jobs.sql") + script("conversation.sql"),
        }
        for life in range(LIVES):  # dbt starts tests in the order of their names
            loop = f"{{% do bcp_converse({life}, {path}, {PATIENCE}) %}}"
            contents[f"tests/life_{life:03}.sql"] = f"{{% if execute %}}{loop}{{% endif %}}select 1"
        for name, text in contents.items():
            (self._folder / name).parent.mkdir(exist_ok=True)
            (self._folder / name).write_text(text, "utf-8")


def _letter(**request: object) -> bytes:
    return json.dumps([{json.dumps(request): None}]).encode("ascii")


def _value(sent: Any) -> Any:
    if not isinstance(sent, list):
        return sent
    kind, text = sent
    with suppress(ValueError):
        if kind == "number":
            return Decimal(text)
        return (
            date.fromisoformat(text)
            if len(text) == len("2024-01-01")
            else datetime.fromisoformat(text)
        )
    return text
