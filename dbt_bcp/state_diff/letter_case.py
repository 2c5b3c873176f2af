"""Letter case is no change, unless a column's name becomes a value: a label, or a JSON key."""

from __future__ import annotations

from itertools import pairwise

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import Node
from dbt_bcp.state_diff.code_edits import tokens

_MAKE_VALUES_OF_NAMES = ("unpivot", "to_json", "row_to_json", "struct_pack")


def recased_labels(old: Node, new: Node, head: Graph) -> list[tuple[str, str]]:
    """The aliases whose case changed, if the model or one below it may turn names into values."""
    if head.dialect.unpivots_normalized_names:
        return []
    before, after = _aliases(old), _aliases(new)
    recased = [(before[key], now) for key, now in after.items() if before.get(key, now) != now]
    nodes = head.project.nodes
    below = {new.unique_id, *head.project.descendants(new.unique_id)} if recased else set()
    texts = ((nodes[uid].compiled_code or "").lower() for uid in below)
    return recased if any(word in sql for sql in texts for word in _MAKE_VALUES_OF_NAMES) else []


def _aliases(node: Node) -> dict[str, str]:
    words = pairwise(tokens(node.compiled_code or ""))
    return {name.lower(): name for word, name in words if word.lower() == "as"}
