"""The file under `target/` that lets a run skip what has not changed. It is never needed."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import sqlglot

import dbt_bcp
from dbt_bcp.errors import FULL_DISK, BcpError
from dbt_bcp.phrases import Phrase
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.cache.results import ResultCache, digest
from dbt_bcp.version import VERSION

_NAME = "dbt_bcp.cache"
_LAYERS = ("project", "graph", "rules", "propagation")
_DIGEST_BYTES = 16


@contextmanager
def result_cache(
    project: Project, is_enabled: bool, is_whole: bool, writes: bool = True
) -> Iterator[ResultCache | None]:
    """A run on the whole project drops the entries that it did not use."""
    folder = project.target_path
    # A manifest outside any project or target/ folder gets no file beside it.
    if not is_enabled or folder is None or (project.root is None and folder.name != "target"):
        yield None
        return
    path, versions = folder / _NAME, _versions()
    earlier = _read(path, versions)
    cache = ResultCache(earlier)
    yield cache
    entries = cache.used if is_whole else earlier | cache.used
    if writes and entries != earlier:
        try:
            _write(path, versions, entries)
        except OSError as error:
            if error.errno in FULL_DISK:  # a read-only target/ only costs time
                advice = Phrase("Free some space, or pass --no-cache.", page="Free some space.")
                raise BcpError(f"{path} cannot be written: {error.strerror}. {advice}") from None


def _versions() -> bytes:
    """An install from git can change the code and keep the version, so the files count too."""
    root = Path(dbt_bcp.__file__).parent
    files = sorted(path for layer in _LAYERS for path in (root / layer).rglob("*.*"))
    files = [path for path in files if path.suffix in (".py", ".txt")]
    return digest(
        (VERSION, vars(sqlglot).get("__version__"), [path.read_bytes() for path in files])
    )


def _read(path: Path, versions: bytes) -> dict[bytes, bytes]:
    with suppress(OSError, msgspec.DecodeError):
        content = path.read_bytes()
        checksum, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if checksum == digest((versions, body)):
            return msgspec.msgpack.decode(body, type=dict[bytes, bytes])
    return {}


def _write(path: Path, versions: bytes, entries: dict[bytes, bytes]) -> None:
    body = msgspec.msgpack.encode(entries)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{_NAME}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(digest((versions, body)) + body)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
