"""Markdown in which the project's names and SQL stay text, on GitHub and on GitLab.

`text`, `code` and `fenced` take any string. The other functions take Markdown.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
# An underscore between letters is plain, so names stay readable in the raw text too.
_MARKUP = re.compile(
    r"[\\`*\[\]~$#!{}]|(?<![^\W_])_|_(?![^\W_])|^[-+=/]|(?:(?<=^\d)|(?<=^\d\d))[.)]"
)
# GitHub and GitLab find mentions, references, emoji and URLs after undoing every escape.
_AUTOMATIC = re.compile(r"(?<=@)(?=\S)|(?<=[#!&%$~:])(?=[\w\"/+])|(?<=\bwww)(?=\.)|(?<=\bGH-)")
_WORD_JOINER = "\u2060"


def text(value: str) -> str:
    r"""One line that shows as it is written, and mentions or links to nothing.

    >>> text("a_b <i> *c*")
    'a_b &lt;i&gt; \\*c\\*'
    """
    inert = _AUTOMATIC.sub(_WORD_JOINER, _one_line(value).strip())
    return _MARKUP.sub(r"\\\g<0>", html.escape(inert, quote=False)).replace("|", "&#124;")


def code(value: str) -> str:
    """A code span.

    >>> code("a`b")
    '``a`b``'
    """
    line = _one_line(value).strip()
    ticks = "`" * (_longest_ticks(line) + 1)
    padding = " " if not line or "`" in (line[0], line[-1]) else ""
    return f"{ticks}{padding}{line}{padding}{ticks}"


def fenced(content: str, language: str = "") -> str:
    """A code block that nothing in it can close."""
    fence = "`" * max(3, _longest_ticks(content) + 1)
    body = re.sub(r"\r\n?", "\n", content).removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def link(label: str, url: str | None) -> str:
    """A link, or the label alone if there is no URL."""
    return f"[{label}]({quote(url, safe='%/:?#=&+,;@')})" if url else label


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    # A bar ends a cell even inside a code span.
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def fold(summary: str, body: str) -> str:
    """A collapsed section. `summary` is plain text, since Markdown is not rendered there."""
    title = html.escape(_AUTOMATIC.sub(_WORD_JOINER, _one_line(summary)), quote=False)
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def blocks(*parts: str | None) -> str:
    """Paragraphs, tables and folds, one after another. Empty ones are left out."""
    return "\n\n".join(part for part in parts if part)


def _one_line(value: str) -> str:
    return _BREAKS.sub(" ", value)


def _longest_ticks(value: str) -> int:
    return max(map(len, re.findall("`+", value)), default=0)
