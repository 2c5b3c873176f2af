"""Starts the user's dbt as a subprocess, with documented flags only, and reads its JSON log."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from msgspec import Struct

from dbt_bcp.checks.watchdog import watched
from dbt_bcp.errors import BcpError
from dbt_bcp.project.artifacts import mapping
from dbt_bcp.project.project import Project
from dbt_bcp.signals import signals_deferred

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
        """Returns dbt's complaint, if it failed."""
        complaint = None
        with self.started(arguments, project_dir, scratch, environment) as events:
            for event in events:
                if event["event"] == "failed":
                    complaint = str(event["message"])
                else:
                    on_event(event)
        return complaint

    @contextmanager
    def started(
        self,
        arguments: Sequence[str],
        project_dir: Path,
        scratch: Path,
        environment: Mapping[str, str],
        tells_of_nodes: bool = False,
    ) -> Iterator[Iterator[dict[str, Any]]]:
        """Gives the events that our macros log, and last a "failed" one if dbt does.

        With `tells_of_nodes`, each node is "finished" too. Nothing is written outside `scratch`.
        """
        flags = {
            **self._flags,
            "--project-dir": project_dir,
            "--target-path": scratch / "target",
            "--log-path": scratch / "logs",
            "--log-format": "json",
            "--log-level": "debug" if tells_of_nodes else "info",
            "--log-level-file": "none",
        }
        command = [self._executable, *arguments, "--no-populate-cache", "--no-use-colors"]
        command += [str(word) for flag in flags.items() if flag[1] is not None for word in flag]
        inherited = {k: v for k, v in os.environ.items() if not _MISLEADING.fullmatch(k)}
        ours = {"DO_NOT_TRACK": "1", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        start = partial(self._start, command, {**inherited, **ours, **environment})
        with watched(start) as process:
            yield _events(process, tells_of_nodes)

    @signals_deferred()  # Python drops what a handler raises during the hooks of a fork
    def _start(
        self, command: list[str], environment: dict[str, str], **options: Any
    ) -> subprocess.Popen[str]:
        try:
            return subprocess.Popen(
                command,
                cwd=self._folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                **options,
            )
        except OSError as error:
            raise BcpError(
                f"{self._executable} cannot be run: {error.strerror}. Pass another as --dbt."
            ) from None


def script(name: str) -> str:
    """One of the files of Jinja beside this one."""
    return files("dbt_bcp.checks").joinpath(name).read_text("utf-8")


def copy_parse_cache(project: Project, root: Path, scratch: Path) -> None:
    (scratch / "target").mkdir()
    for folder in filter(None, (project.target_path, root / "target")):
        with suppress(OSError):
            shutil.copy(folder / "partial_parse.msgpack", scratch / "target")
            return


def _events(process: subprocess.Popen[str], tells_of_nodes: bool) -> Iterator[dict[str, Any]]:
    errors, stray = list[str](), list[str]()
    for line in process.stdout or ():
        try:
            # A driver's progress bar may have left something in front.
            record = json.loads(line[line.index('{"') :])
            level, message = str(record["info"]["level"]), str(record["info"]["msg"])
        except (ValueError, KeyError, TypeError):  # a driver printed it, or a crash
            stray = [*stray[-4:], line.strip()] if line.strip() else stray
            continue
        if message.startswith(_EVENT):
            if event := _decoded(message):
                yield event
        elif level == "error":
            errors.append(message)
        elif tells_of_nodes and record["info"].get("name") == "NodeFinished":
            result = mapping(mapping(record.get("data")).get("run_result"))
            yield {"event": "finished", "message": result.get("message")}
    if status := process.wait():
        complaint = "\n".join(errors[:1] or stray) or f"dbt ended with status {status}"
        yield {"event": "failed", "message": complaint}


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
