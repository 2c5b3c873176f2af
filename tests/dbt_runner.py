"""Run real dbt on a project directory, for end-to-end tests."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from tests.warm_dbt import run_dbt

SAMPLE_PROJECT = Path(__file__).parent.parent / "sample_project"

# What running dbt by hand leaves in a project.
LEFTOVERS = shutil.ignore_patterns(
    "target", "logs", "*.duckdb*", ".user.yml", "metastore_db", "spark-warehouse", "derby.log"
)

DEFAULT_FILES = {
    "dbt_project.yml": """
        name: p
        profile: p
        flags: {send_anonymous_usage_stats: false}
    """,
    "profiles.yml": """
        p:
          target: duckdb
          outputs:
            duckdb: {type: duckdb, path: warehouse.duckdb, threads: 1}
    """,
}


@dataclass(frozen=True)
class NodeResult:
    """One entry of run_results.json."""

    unique_id: str
    status: str  # success, pass, warn, fail, error or skipped
    failures: int | None
    message: str | None

    @property
    def name(self) -> str:
        """The name in the id; a source's is its table's, a unit test's is its own."""
        kind, _package, *parts = self.unique_id.split(".")
        return parts[-1] if kind in ("source", "unit_test") else parts[0]


@dataclass(frozen=True)
class Run:
    """A finished command. Only dbt commands that run nodes have `results`, by unique id."""

    returncode: int
    stdout: str
    stderr: str
    results: Mapping[str, NodeResult]

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def names(self, *statuses: str) -> set[str]:
        """The names of the nodes that ended in any of these statuses."""
        return {result.name for result in self.results.values() if result.status in statuses}


@dataclass(frozen=True)
class DbtProject:
    """A directory that holds a dbt project and its profiles.yml."""

    root: Path

    @property
    def target(self) -> Path:
        return self.root / "target"

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """Write files by relative path: text is dedented, bytes are written as they are."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = dedent(content).lstrip("\n").encode()
            path.write_bytes(content)

    def dbt(self, *args: str, check: bool = True, env: Mapping[str, str] | None = None) -> Run:
        """Run dbt. With `check`, a non-zero exit fails the test and shows dbt's output."""
        run_results = self.target / "run_results.json"
        run_results.unlink(missing_ok=True)  # a command that stops early would leave the old one
        done = run_dbt(args, self.root, _environment(env))
        _check(done, "dbt", args, check)
        return Run(done.returncode, done.stdout, done.stderr, _read_results(run_results))

    def bcp(self, *args: str, check: bool = True, env: Mapping[str, str] | None = None) -> Run:
        """Run the installed dbt-bcp command, likewise."""
        done = subprocess.run(
            [Path(sys.executable).with_name("dbt-bcp"), *args],
            cwd=self.root,
            env=_environment(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        _check(done, "dbt-bcp", args, check)
        return Run(done.returncode, done.stdout, done.stderr, {})

    def manifest(self) -> dict:
        return json.loads((self.target / "manifest.json").read_bytes())

    def sql(self, statement: str) -> list[tuple]:
        """Run SQL on the project's one DuckDB file, and let go of its lock."""
        import duckdb

        (database,) = self.root.glob("*.duckdb")
        with duckdb.connect(str(database)) as connection:
            return connection.execute(statement).fetchall()

    def copy_to(self, root: Path) -> "DbtProject":
        """A copy with the same data, artifacts, parse cache and modification times."""
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns("logs"))
        return DbtProject(root)


def write_project(root: Path, files: Mapping[str, str | bytes]) -> DbtProject:
    """A new project. Unless `files` says otherwise it is named `p` and uses warehouse.duckdb."""
    project = DbtProject(root)
    project.write({**DEFAULT_FILES, **files})
    return project


def copy_sample(root: Path) -> DbtProject:
    """A copy of the sample project's files, with nothing loaded or built."""
    shutil.copytree(SAMPLE_PROJECT, root, ignore=LEFTOVERS)
    return DbtProject(root)


def load_bad_rows(project: DbtProject, *names: str, env: Mapping[str, str] | None = None) -> None:
    """Add bad rows to the sample's sources; its macros/raw_data/bad_rows.sql names them."""
    project.dbt("run-operation", "load_bad_row", "--args", json.dumps({"name": names}), env=env)


def _check(done, program, args, must_pass):
    if must_pass and done.returncode != 0:
        command = " ".join([program, *map(str, args)])
        raise AssertionError(f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}")


def _environment(given: Mapping[str, str] | None = None) -> dict[str, str]:
    # The developer's own DBT_TARGET or DBT_PROFILES_DIR could lead a test to a real warehouse.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("DBT_")}
    return {
        **inherited,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "DO_NOT_TRACK": "1",
        "DBT_USE_COLORS": "false",
        **(given or {}),
    }


def _read_results(path: Path) -> dict[str, NodeResult]:
    entries = json.loads(path.read_bytes())["results"] if path.exists() else []
    return {
        entry["unique_id"]: NodeResult(
            entry["unique_id"], entry["status"], entry["failures"], entry["message"]
        )
        for entry in entries
    }
