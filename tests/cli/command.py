"""Run the command in this process, and look at what it did to a project."""

import contextlib
import io
import json
from dataclasses import dataclass

from dbt_bcp.cli import main


@dataclass(frozen=True)
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def bcp(project, *args):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([*args, "--project-dir", str(project.root)])
        except SystemExit as refusal:
            status = refusal.code
    out.flush()
    return Done(status, out.buffer.getvalue().decode(), err.getvalue())


def files_of(project):
    """The content of every file that a person keeps in version control."""
    paths = (path for end in ("yml", "sql") for path in project.root.rglob(f"*.{end}"))
    return {
        path.relative_to(project.root).as_posix(): path.read_bytes()
        for path in paths
        if not path.is_relative_to(project.target)
    }


@contextlib.contextmanager
def edited_manifest(project):
    manifest = project.manifest()
    yield manifest
    (project.target / "manifest.json").write_text(json.dumps(manifest))
