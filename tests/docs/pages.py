"""The manual's pages, and what a test can check in them: examples, links and headings."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_NOT_RUN = re.compile(r"<!-- not run: \S.* -->")
_OUTPUT_OF = re.compile(r"<!-- output of: (\S.*) -->")


@dataclass(frozen=True)
class Example:
    """A command, and the lines that the page says it prints."""

    line: int
    command: str
    shown: tuple[str, ...]


def name_of(page: Path) -> str:
    return page.relative_to(ROOT).as_posix()


def examples(text: str) -> list[Example]:
    """The commands to run, in order.

    They are the `$ ` lines of each console block that does not follow `<!-- not run: WHY -->`.
    A quotation that follows `<!-- output of: COMMAND -->` is one too, for output in Markdown.
    """
    found = []
    for before, token in pairwise([Token("start", "", 0), *_tokens(text)]):
        comment = before.content.strip() if before.type == "html_block" else ""
        if token.info == "console" and not _NOT_RUN.fullmatch(comment):
            found += _session(token)
        elif marker := _OUTPUT_OF.fullmatch(comment):
            start, end = token.map
            quoted = (line.removeprefix(">").removeprefix(" ") for line in text.split("\n"))
            found.append(Example(start, marker[1], tuple(quoted)[start:end]))
    return found


def matches(shown: tuple[str, ...], output: str) -> bool:
    """A line `...` stands for any lines, and `...` within a line for any part of that line."""
    pattern = "".join(
        r"(?:.*\n)*?"
        if line.strip() == "..."
        else ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
        for line in shown
    )
    printed = "".join(f"{line.rstrip()}\n" for line in output.rstrip().splitlines())
    return re.fullmatch(pattern, printed) is not None


def code_blocks(text: str) -> list[Token]:
    return [token for token in _tokens(text) if token.type == "fence"]


def links(text: str) -> list[str]:
    """Where each link and image points."""
    spans = (span for token in _tokens(text) for span in token.children or ())
    return [to for span in spans if (to := span.attrGet("href") or span.attrGet("src"))]


def anchors(text: str) -> set[str]:
    """The anchors that GitHub gives the headings."""
    titles = (title for mark, title in pairwise(_tokens(text)) if mark.type == "heading_open")
    counts = Counter(re.sub(r"[^\w -]", "", t.content.lower()).replace(" ", "-") for t in titles)
    return {f"{slug}-{n}" if n else slug for slug, count in counts.items() for n in range(count)}


@cache
def _tokens(text: str) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(text)


def _session(block: Token) -> list[Example]:
    lines = block.content.splitlines()
    starts = [number for number, line in enumerate(lines) if line.startswith("$ ")]
    return [
        Example(block.map[0] + 2 + start, lines[start][2:], tuple(lines[start + 1 : end]))
        for start, end in pairwise([*starts, len(lines)])
    ]
