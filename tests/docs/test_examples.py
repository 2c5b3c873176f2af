"""The manual's examples print what it says they do.

Each page starts from its own copy of the built sample project, as a reader does, and its commands
run in order. Every start of dbt takes seconds, so an example should have as few as it can.
"""

import os
import shlex
import subprocess

import pytest

from tests.cli.command import bcp
from tests.docs.pages import PAGES, Example, code_blocks, examples, matches, name_of

EXAMPLES = {name_of(page): examples(page.read_text("utf-8")) for page in PAGES}


@pytest.mark.parametrize("page", [page for page, found in EXAMPLES.items() if found])
def test_the_examples_print_what_the_page_shows(page, sample, monkeypatch):
    monkeypatch.chdir(sample.root)
    for name in [name for name in os.environ if name.startswith(("DBT_", "FORCE_COLOR"))]:
        monkeypatch.delenv(name)

    for example in EXAMPLES[page]:
        status, output = run(example.command, sample)
        account = f"{page}:{example.line}: `{example.command}` exited {status}:\n{output}"
        if example.shown:
            assert status in (0, 1) and matches(example.shown, output), account
        else:  # a step on the way, whose output the page leaves out
            assert status == 0, account


def run(command, project):
    """The exit status, and what a terminal would show."""
    program, *args = words = shlex.split(command, comments=True)
    if program == "dbt-bcp":
        done = bcp(project, *args)
        return done.status, done.err + done.out
    if program == "dbt":
        done = project.dbt(*args, check=False)
    else:
        done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    return done.returncode, done.stderr + done.stdout


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_block_has_prompts_exactly_if_it_is_a_console_block(page):
    for block in code_blocks(page.read_text("utf-8")):
        has_prompt = any(line.startswith("$ ") for line in block.content.splitlines())
        assert has_prompt == block.content.startswith("$ ") == (block.info == "console"), block


def test_only_a_stated_reason_keeps_a_block_from_running():
    text = (
        "<!-- not run: it never ends -->\n```console\n$ a\n```\n"
        "<!-- not run: -->\n```console\n$ b\n$ c\nout\n```\n"
        "<!-- output of: d -->\n> one\n>\n> two\n"
    )
    assert examples(text) == [
        Example(7, "b", ()),
        Example(8, "c", ("out",)),
        Example(11, "d", ("one", "", "two")),
    ]


@pytest.mark.parametrize(
    ("shown", "is_match"),
    [
        (("a (1)", "b", "c"), True),
        (("...", "c"), True),
        (("a ...", "  ...", "b", "..."), True),
        (("a (1)", "b"), False),
        (("a (2)", "..."), False),
        (("a ...", "c"), False),
        (("...", "c", "...", "b", "..."), False),
    ],
)
def test_output_may_differ_only_at_an_ellipsis(shown, is_match):
    assert matches(shown, "a (1)\nb\nc\n") == is_match
