"""Which node a `ref()` or `source()`, written as text in the manifest, stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dbt_bcp.project.nodes import Node

_CALL = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_ARGUMENT = re.compile(r"""(?:(\w+)\s*=\s*)?(?:'([^']*)'|"([^"]*)"|([\w.]+))""")


def resolve_reference(reference: str, candidates: Iterable[Node]) -> str | None:
    """The unique_id of the candidate that the first call in `reference` names, if just one."""
    call = _CALL.search(reference)
    if call is None:
        return None
    arguments = [(key, "".join(value)) for key, *value in _ARGUMENT.findall(call[2])]
    names = [value for key, value in arguments if key not in ("v", "version")]
    version = next((value for key, value in arguments if key in ("v", "version")), None)
    if call[1] == "source":
        found = [node for node in candidates if [node.source_name, node.name] == names]
    else:
        found = [
            node
            for node in candidates
            if not node.source_name and names in ([node.name], [node.package, node.name])
        ]
        if len(found) > 1:
            found = [node for node in found if node.version == (version or node.latest_version)]
    return found[0].unique_id if len(found) == 1 else None
