"""Reading the user's files, with one clear message for each way that it fails."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from dbt_bcp.errors import BcpError

MAX_YAML_BYTES = 16 * 2**20


def read_bytes(path: Path, limit: int, remedy: str) -> bytes:
    try:
        if (size := path.stat().st_size) > limit:
            raise BcpError(
                f"{path} is too large: {size / 2**20:,.0f} MB, and the limit is "
                f"{limit / 2**20:,.0f} MB. Check that it is the right file."
            )
        return path.read_bytes()
    except FileNotFoundError:
        raise BcpError(f"{path} does not exist. {remedy}") from None
    except OSError as error:
        raise BcpError(f"{path} cannot be read: {error.strerror}. {remedy}") from None


def read_text(path: Path, limit: int, remedy: str) -> str:
    return decoded(read_bytes(path, limit, remedy), path)


def decoded(data: bytes, name: object) -> str:
    """UTF-8, -16 or -32, with or without a BOM. `name` is for messages."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BcpError(f"{name}, line {line}: the text is not UTF-8. Save it as UTF-8.") from None


def read_yaml(path: Path, *, unique_keys: bool = True) -> Any:
    """The one document in a YAML file, as plain data."""
    return parse_yaml(read_bytes(path, MAX_YAML_BYTES, "Check the path."), path, unique_keys)


def parse_yaml(data: bytes, name: object, unique_keys: bool = True) -> Any:
    """The same for a file's content. `name` is for messages."""
    import yaml

    from dbt_bcp.project.yaml_loading import RefusedError, documents_of

    try:
        documents = documents_of(decoded(data, name), unique_keys=unique_keys)
    except yaml.MarkedYAMLError as error:
        place = f"{name}, line {error.problem_mark.line + 1}" if error.problem_mark else name
        cause = ", ".join(filter(None, (error.context, error.problem)))
        cause = cause if isinstance(error, RefusedError) else f"not valid YAML: {cause}"
        raise BcpError(f"{place}: {cause}. Correct the file.") from None
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise BcpError(f"{name}: not valid YAML: {cause}. Correct the file.") from None
    first, *others = [document for document in documents if document is not None] or [None]
    if others:
        raise BcpError(f"{name}: not valid YAML: expected a single document. Remove the `---`.")
    return first
