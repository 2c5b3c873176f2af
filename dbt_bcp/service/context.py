"""The dependencies that FastAPI gives a route: the service, the analysis and the request's body."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, HTTPException, Request
from msgspec import Struct, field
from starlette.requests import ClientDisconnect

from dbt_bcp.errors import BcpError
from dbt_bcp.service.answers import Answers, file_stats
from dbt_bcp.service.guard import Access
from dbt_bcp.service.live import LiveProject, Snapshot
from dbt_bcp.store.store import Store

P = ParamSpec("P")
T = TypeVar("T")

_MOST_READS = 100


class Service(Struct, frozen=True):
    """What all requests to one server share."""

    project: LiveProject
    store: Store
    access: Access
    config_lock: threading.Lock = field(default_factory=threading.Lock)
    _reads: Answers = field(default_factory=lambda: Answers(_MOST_READS))
    _saving: threading.Lock = field(default_factory=threading.Lock)

    def read(self, method: Callable[Concatenate[Store, P], T], *a: P.args, **k: P.kwargs) -> T:
        """What a method of the store gives, kept until the file changes.

        Each use of the store opens the file, which takes far longer than a query, and takes turns.
        """
        files = self.store.path, Path(f"{self.store.path}.wal")
        key = method, a, *k.items()
        return self._reads.get(key, lambda: method(self.store, *a, **k), lambda: file_stats(files))

    @contextmanager
    def saving(self) -> Iterator[Store]:
        """For one writer at a time, so that a reader never queues behind several."""
        with self._saving:
            try:
                yield self.store
            finally:
                self._reads.clear()  # a file's time may be too coarse to show the write


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]


def _snapshot(service: Served) -> Snapshot:
    return service.project.current()


Current = Annotated[Snapshot, Depends(_snapshot)]


async def _content(request: Request) -> bytes:
    try:
        return await request.body()
    except ClientDisconnect:  # as when a tab is closed
        raise BcpError("The request ended before its body did.") from None


Content = Annotated[bytes, Depends(_content)]


def _data(content: Content) -> Any:
    try:
        data = json.loads(content)
        json.dumps(data, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except (ValueError, RecursionError) as error:
        raise BcpError(f"The request is not valid JSON: {error}.") from None
    return data


Data = Annotated[Any, Depends(_data)]


def found(thing: T | None, what: str) -> T:
    if thing is None:
        raise HTTPException(404, f"There is no {what}.")
    return thing
