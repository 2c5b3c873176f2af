"""Starts the user's dbt as a subprocess, with documented flags only, and reads its JSON log."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from dbt_bcp.checks.watchdog import watched
from dbt_bcp.errors import BcpError

_EVENT = "b:c:p:"  # as in jobs.sql

# Settings for the user's own runs that would empty the tables, stop early or silence the log.
_MISLEADING = re.compile(
    r"DBT_(ENGINE_)?(EMPTY|SAMPLE|EVENT_TIME_\w+|FAIL_FAST|STORE_FAILURES|WARN_ERROR\w*|QUIET|DEBUG"
    r"|(EXCLUDE_)?RESOURCE_TYPES|INTROSPECT|LOG_\w+|PROFILES_DIR|PARTIAL_PARSE_FILE_\w+)"
)


class DbtOptions(Struct, frozen=True, kw_only=True):
    """Which dbt to start, and the flags of the same names to pass to it."""

    executable: str | None = None
    profiles_dir: str | None = None
    profile: str | None = None
    target: str | None = None
    vars: str | None = None  # YAML, as dbt takes it
    threads: int | None = None


class Dbt:
    """The user's dbt, ready to run commands for the project in `root`."""

    def __init__(self, options: DbtOptions, root: Path) -> None:
        self._executable = _executable(options.executable)
        # Like dbt, prefer the profiles here; relative paths in a profile start from the same place.
        self._folder = Path.cwd() if Path("profiles.yml").exists() else root
        profiles_dir = (
            options.profiles_dir
            or os.environ.get("DBT_ENGINE_PROFILES_DIR")
            or os.environ.get("DBT_PROFILES_DIR")
        )
        self._flags = {
            "--profiles-dir": profiles_dir and Path(profiles_dir).expanduser().resolve(),
            "--profile": options.profile,
            "--target": options.target,
            "--vars": options.vars,
            "--threads": options.threads,
        }

    def run(
        self,
        arguments: Sequence[str],
        project_dir: Path,
        scratch: Path,
        on_event: Callable[[dict[str, Any]], None],
        environment: Mapping[str, str],
    ) -> str | None:
        """Writes nothing outside `scratch`. Returns dbt's complaint, if it failed."""
        flags = {
            **self._flags,
            "--project-dir": project_dir,
            "--target-path": scratch / "target",
            "--log-path": scratch / "logs",
            "--log-format": "json",
            "--log-level": "info",
            "--log-level-file": "none",
        }
        command = [self._executable, *arguments, "--no-populate-cache", "--no-use-colors"]
        command += [str(word) for flag in flags.items() if flag[1] is not None for word in flag]
        inherited = {k: v for k, v in os.environ.items() if not _MISLEADING.fullmatch(k)}
        ours = {"DO_NOT_TRACK": "1", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        try:
            process = subprocess.Popen(
                command,
                cwd=self._folder,
                env={**inherited, **ours, **environment},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # so that all it starts can be ended with it
            )
        except OSError as error:
            raise BcpError(
                f"{self._executable} cannot be run: {error.strerror}. Pass another as --dbt."
            ) from None
        errors, stray = list[str](), list[str]()
        with process, watched(process):
            for level, message in _log(process):
                if message.startswith(_EVENT):
                    if event := _decoded(message):
                        on_event(event)
                elif level == "error":
                    errors.append(message)
                elif level is None:
                    stray = [*stray[-4:], message]
        if process.returncode == 0:
            return None
        return "\n".join(errors[:1] or stray) or f"dbt ended with status {process.returncode}"


def _log(process: subprocess.Popen[str]) -> Iterator[tuple[str | None, str]]:
    """Each line's level and message. What a driver or a crash prints has no level."""
    for line in process.stdout or ():
        try:
            # A driver's progress bar may have left something in front.
            info = json.loads(line[line.index('{"') :])["info"]
            yield str(info["level"]), str(info["msg"])
        except (ValueError, KeyError, TypeError):
            if line.strip():
                yield None, line.strip()


def _decoded(message: str) -> Any:
    """None if dbt blanked out a part. The rule that it was about then has no answer."""
    try:
        return json.loads(bytes.fromhex(message.removeprefix(_EVENT).replace(":", "")))
    except ValueError:
        return None


def _executable(stated: str | None) -> str:
    beside = str(Path(sys.executable).parent)
    found = (
        shutil.which(stated) if stated else shutil.which("dbt") or shutil.which("dbt", path=beside)
    )
    if found is None:
        raise BcpError(
            f"There is no program {stated or 'dbt'!r}. "
            "Activate the environment that has dbt, or pass its path as --dbt."
        )
    return str(Path(found).absolute())
