"""The pieces of a Mermaid flowchart that hold the project's own text."""

from __future__ import annotations

import re

# Some versions also read a label as Markdown: `_a_`, `- a`, `1. a`.
_SPECIAL = re.compile(r"[^\w .,()/+-]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= )")


def quoted(text: str) -> str:
    """A quoted label, with every character that Mermaid might interpret as an entity.

    >>> print(quoted('a "b" <i>'))
    "a #34;b#34; #60;i#62;"
    """
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return '"' + (_SPECIAL.sub(lambda match: f"#{ord(match[0])};", line) or " ") + '"'


def arrow(label: str | None = None, is_certain: bool = True) -> str:
    line = "-->" if is_certain else "-.->"
    return f"{line}|{quoted(label)}|" if label else line
