"""`run_results.json`: what dbt's last command did with each node and each test."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.project.artifacts import Json, RawManifest, decode, mapping, text
from dbt_bcp.project.manifest_tests import has_threshold
from dbt_bcp.project.project import Project

_REMEDY = "Pass the run_results.json of `dbt build`."
# These write the file too, with `success` for all that they compiled.
_RUN_NOTHING = ("compile", "generate", "show", "clone")


class NodeResult(Struct, frozen=True, kw_only=True):
    """What became of one node or test."""

    status: str  # `success` for a node; `pass`, `warn` or `fail` for a test; `error` or `skipped`
    message: str | None = None
    seconds: float | None = None
    bytes: int | None = None  # that the warehouse says it read
    compiled_code: str | None = None  # since dbt 1.7


class RunResults(Struct, frozen=True, kw_only=True):
    """One command's results by unique_id. There are none if it ran nothing on the real rows."""

    path: Path | None = None
    results: Mapping[str, NodeResult] = {}
    options: Json = {}  # the command's, such as `target` and `vars`
    invocation: str | None = None

    def status(self, unique_id: str) -> str | None:
        result = self.results.get(unique_id)
        return result.status if result else None


class _RawResults(Struct):
    results: list[Json]
    args: Json | None = None
    metadata: Json | None = None


def default_path(project: Project) -> Path | None:
    return project.target_path and project.target_path / "run_results.json"


def load_run_results(project: Project, path: Path | str | None = None) -> RunResults:
    """Without a `path` it is the file beside the manifest, which need not exist."""
    if path is None:
        path = default_path(project)
        if path is None or not path.exists():
            return RunResults()
    raw = decode(Path(path), _RawResults, _REMEDY)
    if not all(text(entry.get("unique_id")) for entry in raw.results):
        raise BcpError(f"{path} is not what dbt writes: a result has no unique_id. {_REMEDY}")
    args = mapping(raw.args)
    if args.get("which") in _RUN_NOTHING or args.get("empty") or args.get("sample"):
        return RunResults(path=Path(path), options=args)
    results = {entry["unique_id"]: _result(entry) for entry in raw.results}
    invocation = text(mapping(raw.metadata).get("invocation_id"))
    return RunResults(path=Path(path), results=results, options=args, invocation=invocation)


def tests_with_thresholds(run: RunResults) -> set[str]:
    """As they were in that run. Only its own manifest shows that, if it lies beside the results."""
    path = run.path and run.path.with_name("manifest.json")
    if not (run.invocation and path and path.exists()):
        return set()
    manifest = decode(path, RawManifest, "Pass the artifacts of one `dbt build`.")
    if mapping(manifest.metadata).get("invocation_id") != run.invocation:
        return set()
    nodes = manifest.nodes or {}
    return {uid for uid, raw in nodes.items() if has_threshold(mapping(raw.config))}


def _result(entry: Json) -> NodeResult:
    seconds, response = entry.get("execution_time"), mapping(entry.get("adapter_response"))
    read = (response.get(key) for key in ("bytes_processed", "data_scanned_in_bytes"))
    return NodeResult(
        status=str(entry.get("status")),
        message=text(entry.get("message")),
        seconds=float(seconds) if isinstance(seconds, (int, float)) and seconds >= 0 else None,
        bytes=next((count for count in read if isinstance(count, int)), None),
        compiled_code=text(entry.get("compiled_code")),
    )
