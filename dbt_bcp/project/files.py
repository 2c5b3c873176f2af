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


def read_yaml(path: Path, *, unique_keys: bool = True) -> Any:
    """The one document in a YAML file, as plain data."""
    import yaml

    data = read_bytes(path, MAX_YAML_BYTES, "Check the path.")
    try:
        text = data.decode(json.detect_encoding(data))  # UTF-8, -16 or -32, with or without BOM
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
        document = loader.get_single_node()
        if unique_keys:
            _refuse_duplicate_keys(path, document)
        return loader.construct_document(document) if document else None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BcpError(f"{path}, line {line}: the text is not UTF-8. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        place = f"{path}, line {error.problem_mark.line + 1}" if error.problem_mark else path
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise BcpError(f"{place}: not valid YAML: {cause}. Correct the file.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise BcpError(f"{path}: not valid YAML: {cause}. Correct the file.") from None


def _refuse_duplicate_keys(path: Path, document: Any) -> None:
    """YAML parsers keep the last of two equal keys, which would silently lose a setting."""
    pending, seen = [document], set()
    while pending:
        node = pending.pop()
        if node is None or id(node) in seen or node.id == "scalar":
            continue
        seen.add(id(node))
        if node.id == "sequence":
            pending += node.value
            continue
        lines: dict[str, int] = {}
        for key, value in node.value:
            pending.append(value)
            if key.id != "scalar":
                continue
            line = key.start_mark.line + 1
            if key.value in lines:
                raise BcpError(
                    f"{path}, line {line}: the key {key.value!r} is already set on line "
                    f"{lines[key.value]}. Merge the two."
                )
            lines[key.value] = line
