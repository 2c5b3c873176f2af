"""Text that dbt will render as Jinja."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dbt_bcp.project.nodes import Node

# A brace that opens a tag, or would with what is put after it; Jinja also rewrites line ends.
_SPECIAL = re.compile(r"\{(?=[{%#]|\Z)|\r")
_LOOK_ALIKE = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(")


def escaped(text: str) -> str:
    """Jinja that renders as this text.

    >>> print(escaped("'{{ x }}'"))
    '{{ '{' }}{ x }}'
    """
    return _SPECIAL.sub(lambda found: "{{ " + literal(found[0]) + " }}", text)


def as_argument(jinja: str) -> str:
    """Keep dbt from evaluating a test's argument that merely looks like `ref(` or `var(`."""
    return "{{ '' }}" + jinja if _LOOK_ALIKE.match(jinja) else jinja


def literal(value: object) -> str:
    """A Jinja expression for strings, and lists and mappings of them."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(literal, value)) + "]"
    return repr(value)


def reference(node: Node, root_package: str) -> str:
    """The `source()` or `ref()` that names this node from the root project."""
    if node.source_name:
        return f"source({literal(node.source_name)}, {literal(node.name)})"
    arguments = [literal(node.name)]
    if node.package != root_package:
        arguments.insert(0, literal(node.package))
    if node.version:
        arguments.append(f"version={literal(node.version)}")
    return f"ref({', '.join(arguments)})"
