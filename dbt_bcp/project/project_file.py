"""`dbt_project.yml`: where the project is, and where it keeps its files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.phrases import POINT_AT_A_PROJECT
from dbt_bcp.project.artifacts import Json, mapping, posix, text, texts
from dbt_bcp.project.files import parse_yaml, read_yaml

PROJECT_FILE = "dbt_project.yml"

_ENV_VAR = re.compile(
    r"""\{\{\s*env_var\(\s*(['"])(?P<name>\w+)\1\s*(?:,\s*(['"])(?P<default>.*?)\3\s*)?\)"""
    r"\s*(?:\|\s*as_\w+\s*)?\}\}"
)


class ProjectFile(Struct, frozen=True):
    """What is read from `dbt_project.yml`."""

    root: Path
    name: str | None
    target_path: str
    fields: Json  # the fields of `Project` that the file sets


def enclosing_root(start: Path) -> Path | None:
    """The nearest folder with a `dbt_project.yml`, looking upwards as dbt does."""
    start = start.resolve()
    return next((f for f in (start, *start.parents) if (f / PROJECT_FILE).is_file()), None)


def read_project_file(root: Path, content: bytes | None = None) -> ProjectFile:
    """`content` is read in place of the file's."""
    path = root / PROJECT_FILE
    if not path.is_file():
        raise BcpError(f"{path} does not exist. {POINT_AT_A_PROJECT}")
    data = parse_yaml(content, path, False) if content else read_yaml(path, unique_keys=False)
    if not isinstance(data, dict):
        raise BcpError(f"{path} does not describe a dbt project. Check it with `dbt debug`.")
    fields: dict[str, Any] = {"vars": mapping(data.get("vars"))}
    for kind in ("model", "macro", "test", "seed", "snapshot", "analysis"):
        if paths := texts(data.get(f"{kind}-paths")):
            fields[f"{kind}_paths"] = tuple(posix(_rendered(path)) for path in paths)
    if packages := _rendered(data.get("packages-install-path")):
        fields["packages_path"] = posix(packages)
    fields["configures_severity"] = any(
        _sets_severity(data.get(k)) for k in ("data_tests", "tests")
    )
    fields["test_configs"] = mapping(data.get("data_tests") or data.get("tests"))
    flag = "require_generic_test_arguments_property"
    if value := _rendered(mapping(data.get("flags")).get(flag)):
        fields[flag] = value.lower() == "true"
    target_path = _rendered(data.get("target-path")) or "target"
    return ProjectFile(root.resolve(), _rendered(data.get("name")), target_path, fields)


def with_env_var_defaults(template: str) -> str | None:
    """What a setting is where no environment variable is set, if that is all of its Jinja.

    >>> with_env_var_defaults("{{ env_var('DAYS', '3') }} days")
    '3 days'
    """
    filled = _ENV_VAR.sub(
        lambda call: call[0] if call["default"] is None else call["default"], template
    )
    return None if "{" in filled else filled


def configs_in(level: Json) -> Iterator[tuple[str, Any]]:
    """The name and value of each config at one level of the file, as against its folders."""
    for key, value in level.items():
        if str(key).startswith("+") or not isinstance(value, (dict, type(None))):
            yield str(key).lstrip("+").strip(), value


def _sets_severity(configs: object) -> bool:
    pairs = mapping(configs).items()
    return any(str(key).strip("+ ") == "severity" or _sets_severity(value) for key, value in pairs)


def _rendered(value: object) -> str | None:
    """Fills in `env_var()`, the only Jinja that is common in these settings."""

    def lookup(call: re.Match[str]) -> str:
        return os.environ.get(call["name"], call["default"] or "")

    return _ENV_VAR.sub(lookup, text(value) or "") or None
