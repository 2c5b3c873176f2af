"""No message that can reach the web page names a flag of dbt-bcp, except in a command to run."""

import ast
import re
from pathlib import Path

import pytest

import dbt_bcp
from dbt_bcp.phrases import Phrase, for_the_page
from dbt_bcp.stack import with_deep_stack

PACKAGE = Path(dbt_bcp.__file__).parent
# What only a command runs, or what speaks before there is a page. All else may reach it.
TERMINAL_ONLY = (
    *("cli/", "reports/", "checks/", "forges/", "state_diff/", "tracing/", "migrations/scripts.py"),
    *("api/comment.py", "api/dbt.py", "api/impact.py", "api/options.py", "api/why.py"),
    *("api/store.py", "service/server.py"),
)
ALLOWED = (
    "Pass either --migration",  # of files, which no request names
    "Pass it as --allow-host",  # in place of the page
)
OF_DBT_AND_GIT = {"--select", "--exclude", "--full-refresh", "--empty", "--git"}
COMMAND = re.compile(r"`(dbt-bcp|dbt|pg_dump) [^`]*`?")
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def python_texts(node):
    """The string literals, without the docstrings and a phrase's words for the terminal."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Phrase":
        for keyword in node.keywords:
            yield from python_texts(keyword)
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from python_texts(child)


def texts(path):
    source = path.read_text("utf-8")
    if not FLAG.search(source):
        return []
    if path.suffix == ".py":
        return python_texts(ast.parse(source))
    code = re.sub(r"Property\(\"--|var\(--|^\s*(//|/?\*).*", "", source, flags=re.MULTILINE)
    return re.sub(r"(?<=[\"'])dbt(-bcp)? [^\"']*", "", code).splitlines()


@pytest.mark.parametrize("pattern", ["*.py", "*.js"])
def test_a_flag_is_named_only_for_the_terminal(pattern):
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob(pattern)}
    assert files
    assert [
        (name, text)
        for name, path in files.items()
        if not name.startswith(TERMINAL_ONLY)
        for text in texts(path)
        if set(FLAG.findall(COMMAND.sub("", text))) - OF_DBT_AND_GIT
        and not any(words in text for words in ALLOWED)
    ] == []


def test_work_on_the_deep_stack_knows_its_reader():
    phrase = Phrase("--flag", page="the choice")
    with for_the_page():
        assert with_deep_stack(lambda: str(phrase)) == "the choice"
    assert with_deep_stack(lambda: str(phrase)) == "--flag"
