"""The store's DuckDB file. It is created atomically, and open only during one operation."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import msgspec
from duckdb import DuckDBPyConnection as Connection

from dbt_bcp.errors import FULL_DISK, BcpError
from dbt_bcp.phrases import Phrase
from dbt_bcp.store.locking import Deadline, turn

_ANOTHER = Phrase("Pass another file as --store.", page="Start the server with another store.")
_OR_ANOTHER = Phrase(", or pass another file as --store", page="")
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "storage_compatibility_version": "v1.0.0",  # what every DuckDB since can open
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}
# How DuckDB says, on POSIX and on Windows, that another process or connection has the file.
_BUSY = re.compile("set lock on file|used by another process|already open|different configuration")


class Database:
    """Gives short connections to the file, after checking that it is a store of a known version."""

    def __init__(self, path: Path, migrations: Sequence[str], timeout: float) -> None:
        self._path, self._migrations, self._timeout = path, tuple(migrations), timeout

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A missing store reads as an empty one."""
        deadline = Deadline(self._path, self._timeout)
        with self._refusals():
            if not self._path.exists():
                with duckdb.connect(config=_SETTINGS) as empty:
                    self._migrate(empty, 0)
                    yield empty
                return
            with turn(self._path, deadline, is_writer=False), self._open(deadline) as connection:
                if self._version(connection) == len(self._migrations):
                    yield connection
                    return
        with self.writing() as migrated:
            yield migrated

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Closing the connection without the commit undoes it."""
        deadline = Deadline(self._path, self._timeout)
        with self._refusals():
            self._make_folder()
            with turn(self._path, deadline, is_writer=True):
                if not self._path.exists():
                    self._create()
                self._inspect(deadline)
                with self._open(deadline, read_only=False) as connection:
                    connection.begin()
                    self._migrate(connection, self._version(connection))
                    yield connection
                    connection.commit()

    def verify(self) -> None:
        deadline = Deadline(self._path, self._timeout)
        with self._refusals():
            if self._path.exists():
                with turn(self._path, deadline, is_writer=False):
                    self._inspect(deadline)

    def revision(self) -> object:
        """Differs after each write."""
        files = (path.stat() for path in (self._path, Path(f"{self._path}.wal")) if path.exists())
        return [(file.st_ino, file.st_size, file.st_mtime_ns) for file in files]

    def _open(self, deadline: Deadline, read_only: bool = True) -> Connection:
        while True:
            try:
                return duckdb.connect(str(self._path), read_only=read_only, config=_SETTINGS)
            except duckdb.Error as error:
                if not _BUSY.search(str(error)):
                    raise
            deadline.pause()

    def _inspect(self, deadline: Deadline) -> None:
        """Merely opening a file to write can change it. Reading a block verifies its checksum."""
        with self._open(deadline) as connection:
            expected = _columns_after(self._migrations[: self._version(connection)])
            for table, column in sorted(expected - _columns(connection)):
                raise duckdb.CatalogException(f"it has no column {table}.{column}")
            for (table,) in connection.execute("select table_name from duckdb_tables()").fetchall():
                if re.fullmatch(r"[a-z_]+", table):
                    with suppress(duckdb.CatalogException):  # the user's own, in another schema
                        connection.execute(f'select max(hash(t)) from "{table}" t').fetchall()

    def _version(self, connection: Connection) -> int:
        try:
            ((version,),) = connection.execute("select max(version) from dbt_bcp_format").fetchall()
        except duckdb.CatalogException:
            version = None
        if not isinstance(version, int) or version < 1:
            raise BcpError(f"{self._path} is not a dbt-bcp store. {_ANOTHER}")
        if version > len(self._migrations):
            raise BcpError(
                f"{self._path} has format version {version}, and this dbt-bcp reads up to "
                f"{len(self._migrations)}. Upgrade dbt-bcp{_OR_ANOTHER}."
            )
        return version

    def _migrate(self, connection: Connection, version: int) -> None:
        for reached, migration in enumerate(self._migrations[version:], version + 1):
            connection.execute(migration)
            connection.execute(f"update dbt_bcp_format set version = {reached}")

    def _make_folder(self) -> None:
        folder = self._path.parent
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            # It will hold rows from the warehouse, which do not belong in a repository.
            (folder / ".gitignore").write_text(f".gitignore\n{self._path.name}*\n", "utf-8")

    def _create(self) -> None:
        with TemporaryDirectory(dir=self._path.parent, prefix=f"{self._path.name}.") as folder:
            draft = Path(folder, "draft.duckdb")
            with duckdb.connect(str(draft), config=_SETTINGS) as connection:
                connection.begin()
                self._migrate(connection, 0)
                connection.commit()
            if not self._path.exists():  # a deleted store's log must not be replayed on this one
                Path(f"{self._path}.wal").unlink(missing_ok=True)
            try:
                os.link(draft, self._path)  # unlike a rename, it never replaces another's file
            except OSError:
                if not self._path.exists():
                    draft.rename(self._path)

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        # DuckDB puts its log's suffix before a "?", and takes only a path that is valid Unicode.
        if re.search("[?\ud800-\udfff]", str(self._path).removeprefix("\\\\?\\")):
            raise BcpError(
                f"{self._path} has a character that DuckDB cannot take in a path. {_ANOTHER}"
            )
        try:
            yield
        except OSError as error:
            raise BcpError(
                f"{self._path} cannot be used: {error.strerror or error}. {_ANOTHER}"
            ) from None
        except (duckdb.Error, UnicodeDecodeError, msgspec.ValidationError) as error:
            if isinstance(error, duckdb.OutOfMemoryException):
                raise BcpError(f"There is not enough memory to use {self._path}.") from None
            if any(os.strerror(code) in str(error) for code in FULL_DISK):
                raise BcpError(f"{self._path} cannot be written: its disk is full.") from None
            raise BcpError(
                f"{self._path} is damaged or cannot be used, and is left as it is: "
                f"{str(error).splitlines()[0].rstrip('.')}. "
                f"Move it aside to start a new store{_OR_ANOTHER}."
            ) from None


def _columns(connection: Connection) -> set[tuple[str, str]]:
    sql = "select table_name, column_name from duckdb_columns() where not internal"
    return set(connection.execute(f"{sql} and schema_name = 'main'").fetchall())


@cache
def _columns_after(migrations: tuple[str, ...]) -> set[tuple[str, str]]:
    with duckdb.connect(config=_SETTINGS) as empty:
        for migration in migrations:
            empty.execute(migration)
        return _columns(empty)
