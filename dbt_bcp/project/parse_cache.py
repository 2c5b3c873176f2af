"""dbt's `partial_parse.msgpack`: the only record of the YAML that a manifest was made from."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import msgspec
from msgspec import Struct

from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE

_NAME, _SET_ASIDE = "partial_parse.msgpack", "dbt_bcp_last_parse.msgpack"


class _Hash(Struct, frozen=True):
    checksum: str = ""


class ParsedFile(Struct, frozen=True):
    """A file as dbt last read it."""

    checksum: _Hash = _Hash()
    dfy: msgspec.Raw = msgspec.Raw(b"\xc0")  # dbt's "dict from YAML"; nil by default

    @property
    def data(self) -> Any:
        return msgspec.msgpack.decode(self.dfy, ext_hook=_date)

    def matches(self, content: bytes) -> bool:
        """As dbt's versions take checksums, and whichever line ends git has given the file."""
        plain = content.replace(b"\r\n", b"\n")
        return any(
            hashlib.sha256(form).hexdigest() == self.checksum.checksum
            for text in (content, plain, plain.replace(b"\n", b"\r\n"))
            for form in (text.strip(), text, b" ".join(text.split()))
        )


class _StateCheck(Struct):
    project_hashes: dict[str, _Hash]


class _Cache(Struct):
    files: dict[str, ParsedFile]
    state_check: _StateCheck


def parsed_files(project: Project) -> dict[str, ParsedFile]:
    """The root project's files by path, disabled ones too. Empty without a readable cache."""
    # dbt 2 writes no such file, so one beside its manifest is left over from dbt 1.
    if project.manifest_path is None or project.dbt_version >= (2,):
        return {}
    for name in (_NAME, _SET_ASIDE):
        with suppress(OSError, msgspec.DecodeError, KeyError):
            content = project.manifest_path.with_name(name).read_bytes()
            cache, own = msgspec.msgpack.decode(content, type=_Cache), f"{project.name}://"
            return {
                PROJECT_FILE: ParsedFile(cache.state_check.project_hashes[project.name]),
                **{
                    key.removeprefix(own).replace("\\", "/"): file
                    for key, file in cache.files.items()
                    if key.startswith(own)
                },
            }
    return {}


class _Invocation(Struct):
    state_check: dict[str, Any]
    env_vars: dict[str, Any]


def invocation(project: Project, read_at: float) -> object | None:
    """dbt's record of the profile, target, `--vars` and environment that gave this manifest.

    None if there is no cache, or if a command has rewritten it since that manifest was read.
    """
    if project.manifest_path is None or project.dbt_version >= (2,):
        return None
    path = project.manifest_path.with_name(_NAME)
    with suppress(OSError, msgspec.DecodeError, KeyError):
        found = msgspec.msgpack.decode(path.read_bytes(), type=_Invocation)
        del found.state_check["project_hashes"][project.name]  # its vars are in the `Project`
        if path.stat().st_mtime <= min(read_at, project.manifest_path.stat().st_mtime):
            return found
    return None


def force_full_parse(project: Project) -> None:
    """Before an edit: partial parsing can lose a snapshot that YAML defines, or a version.

    A project that was loaded without its nodes may have either.
    """
    is_at_risk = not project.nodes or any(
        node.version or (node.resource_type == "snapshot" and node.path == node.yaml_path)
        for node in project.nodes.values()
    )
    if is_at_risk and project.manifest_path:
        cache = project.manifest_path.with_name(_NAME)
        with suppress(OSError):
            cache.replace(cache.with_name(_SET_ASIDE))


def _date(code: int, text: memoryview) -> date:
    return (date if code == 1 else datetime).fromisoformat(bytes(text).decode())
