"""Where a comment goes, and how to link to the files under review."""

import posixpath
import subprocess
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec

Forge = Literal["github", "gitlab"]

_SHORTEST_SECRET = 8  # Masking a placeholder such as "x" would only mangle the text.


class Token:
    """A secret that stays out of `repr`, and so out of logs and tracebacks."""

    def __init__(self, value: str) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "Token(***)"

    def __bool__(self) -> bool:
        return bool(self.value)

    def mask(self, text: str) -> str:
        return text.replace(self.value, "***") if len(self.value) >= _SHORTEST_SECRET else text


class PullRequest(msgspec.Struct, frozen=True, kw_only=True):
    """A GitHub pull request or a GitLab merge request."""

    forge: Forge
    api_url: str
    repository: str
    number: int
    token: Token
    web_url: str | None = None  # the repository's page
    head_sha: str | None = None
    author: str | None = None  # whose token it is, if the user says so
    default_author: str | None = None  # whose it is if the host cannot be asked
    workspace: Path | None = None
    step_summary: Path | None = None
    ca_file: Path | None = None

    @property
    def size_limit(self) -> int:
        """The most characters that the host takes in one comment."""
        return 65_536 if self.forge == "github" else 1_000_000

    def folder(self, project_dir: Path) -> str | None:
        """The project's place in the repository, "." at its root; None if it lies outside."""
        project_dir = project_dir.resolve()
        roots = [path for path in (project_dir, *project_dir.parents) if (path / ".git").exists()]
        if self.workspace and project_dir.is_relative_to(self.workspace.resolve()):
            roots.append(self.workspace.resolve())
        return project_dir.relative_to(roots[0]).as_posix() if roots else None

    def tracks(self, file: Path) -> bool:
        """Whether the file is in this repository, and not in another that the job checked out."""
        command = ["git", "ls-files", "--error-unmatch", "--", str(file.resolve())]
        try:
            done = subprocess.run(command, cwd=self.workspace, capture_output=True, check=False)
        except OSError:
            return False
        return done.returncode == 0

    def link(self, project_dir: Path, file: str, line: int | None = None) -> str | None:
        """The address of a project's file at the head commit, safe inside a Markdown link.

        `file` is relative to the project, as in the manifest. None if there is no such address.
        """
        folder = self.folder(project_dir)
        if not (self.web_url and self.head_sha and folder):
            return None
        path = posixpath.normpath(posixpath.join(folder, file.replace("\\", "/")))
        if path.startswith(("../", "/")):
            return None
        blob = "blob" if self.forge == "github" else "-/blob"
        url = f"{self.web_url}/{blob}/{quote(self.head_sha)}/{quote(path)}"
        if line is None:
            return url
        # Both hosts render these, and a rendered page has no line anchors.
        plain = "?plain=1" if file.lower().endswith((".md", ".csv")) else ""
        return f"{url}{plain}#L{line}"
