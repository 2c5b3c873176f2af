"""Finding the files of migrations, in the order in which their tools run them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dbt_bcp.errors import BcpError
from dbt_bcp.project.files import read_text

MAX_BYTES = 64 * 2**20

_UNDOES = re.compile(r"U\d[\d._]*__.*|(?i:(?:.*\.)?(?:down|undo)\.sql)")
_VERSION = re.compile(r"[VB]?(\d+(?:[._-]\d+)*)(?![^\W_])")
_CODE = {
    ".py": "Pass the output of `alembic upgrade --sql`, or of Django's `sqlmigrate`.",
    ".rb": "Pass Rails' structure.sql of both commits, as --schema-before and --schema-after.",
}


class Script(NamedTuple):
    """The text of a migration or a dump."""

    name: str  # for messages
    text: str


def read_scripts(paths: Sequence[str | Path]) -> list[Script]:
    """The files, and those in the folders, without the ones that undo a migration.

    They go by their versions if all have one, since a shell puts `V10` before `V2`.
    """
    files = [*dict.fromkeys(file for path in paths for file in _files(Path(path)))]
    files = [file for file in files if not _undoes(file)]
    if all(map(_version, files)):
        files.sort(key=_version)
    return [read_script(file) for file in files]


def read_script(path: Path) -> Script:
    if remedy := _CODE.get(path.suffix.lower()):
        raise BcpError(f"{path} is code, and only SQL can be read. {remedy}")
    text = read_text(path, MAX_BYTES, "Check the path.")
    if not text.strip():
        raise BcpError(f"{path} is empty. Check the command that was to write it.")
    return Script(path.as_posix(), text)


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    found = sorted(file for file in path.rglob("*.[sS][qQ][lL]") if file.is_file())
    if not found:
        raise BcpError(f"There is no .sql file in {path}. Check --migration.")
    yield from sorted(found, key=lambda file: (not _version(file), _version(file)))


def _undoes(file: Path) -> bool:
    """`scale_down.sql` is a migration like any other, unless `scale_up.sql` lies beside it."""
    if file.stem.lower().endswith(("_down", "-down")):
        return file.with_stem(f"{file.stem[:-4]}up").exists()
    return bool(_UNDOES.fullmatch(file.name))


def _version(file: Path) -> tuple[float, ...]:
    """From the file's name, or from its folder's as Prisma has it. Empty if there is none.

    >>> _version(Path("V1_10__a.sql")), _version(Path("20240101_a/migration.sql"))
    ((1, 10), (20240101,))
    """
    if file.name.startswith("R__"):  # Flyway runs its repeatable migrations last
        return (float("inf"),)
    found = _VERSION.match(file.name) or _VERSION.match(file.parent.name)
    return tuple(map(int, re.findall(r"\d+", found[1]))) if found else ()
