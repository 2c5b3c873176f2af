"""Generated tests in SQL files of their own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from dbt_bcp.edits.generated_tests.folder_config import pinned
from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.edits.generated_tests.stamp import Stamp, stamp_in, without_defaults
from dbt_bcp.edits.generated_tests.wrapping import wrapped
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.jinja import escaped, literal, reference
from dbt_bcp.rules.render.schema_test import SCHEMA_TEST
from dbt_bcp.rules.render.sql import dialect_of

_HEADER = "{# Written by dbt-bcp, which overwrites any changes. #}"
_CONFIG_CALL = re.compile(r"\{\{-?\s*config\s*\(.*?\)\s*-?\}\}(?=\s*$)", re.DOTALL | re.MULTILINE)
_WIDTH = 100


def singular_text(test: RenderedTest, project: Project) -> str:
    """The rule is put in words only if they are quicker to read than its SQL."""
    words = f"-- {escaped(' '.join(test.words.split()))}"
    config = _call("config", _config_of(test, project))
    lines = [_HEADER, config, *([words] if len(words) <= _WIDTH else []), query_of(test, project)]
    return "".join(f"{line}\n" for line in lines)


def query_of(test: RenderedTest, project: Project) -> str:
    """What its file ends in. A rule about columns is a page of Jinja, which its macro has."""
    if test.generic.kind == SCHEMA_TEST:
        model = reference(test.node, project.name)
        return _call(f"test_{SCHEMA_TEST}", test.generic.arguments, model)
    return "\n    ".join(wrapped(test.sql, dialect_of(project), _WIDTH - 4))


def states(text: str, test: RenderedTest, project: Project) -> bool:
    """Whether a file is this test, also with a default spelled out, other words or long lines."""
    query = re.sub(r"\A\s*(--.*\n)?", "", _CONFIG_CALL.split(text, maxsplit=1)[-1]).rstrip()
    is_configured = without_defaults(_config(text), project) == _config_of(test, project)
    is_first = bool(_CONFIG_CALL.match(text.removeprefix(_HEADER).lstrip()))
    return is_first and is_configured and query in (test.sql, query_of(test, project))


def stamp_of(text: str) -> Stamp | None:
    return stamp_in(_config(text))


def restamped(text: str, stamp: Stamp, project: Project) -> str:
    others = {key: value for key, value in _config(text).items() if key not in stamp.config}
    config = without_defaults({**stamp.config, **others}, project)
    return _CONFIG_CALL.sub(lambda _: _call("config", config), text, count=1)


def _config_of(test: RenderedTest, project: Project) -> dict[str, Any]:
    config = without_defaults({**pinned(test, project), **test.stamp.config}, project)
    # A generic test inherits its model's group; without it a private model is out of reach.
    if test.node.config.get("access") == "private" and test.node.config.get("group"):
        config["group"] = test.node.config["group"]
    return config


def _call(macro: str, keywords: Mapping[str, Any], *first: str) -> str:
    arguments = [*first, *(f"{key}={literal(value)}" for key, value in keywords.items())]
    if len(line := f"{{{{ {macro}({', '.join(arguments)}) }}}}") <= _WIDTH:
        return line
    arguments[len(first) :] = (f"{key}={_laid_out(value)}" for key, value in keywords.items())
    return f"{{{{ {macro}{_block('()', arguments)} }}}}"


def _laid_out(value: Any) -> str:
    """A long list has a line for each item, so that two branches can each add one."""
    if len(line := literal(value)) <= _WIDTH - 12:
        return line
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {_laid_out(v)}" for k, v in value.items()) + "}"
    return _block("[]", [*map(literal, value)]) if isinstance(value, list) else line


def _block(brackets: str, items: list[str]) -> str:
    lines = "".join(f"\n{item}," for item in items).replace("\n", "\n    ")
    return f"{brackets[0]}{lines}\n{brackets[1]}"


def _config(text: str) -> dict[str, Any]:
    """The constant arguments of its `config()`, however a formatter has laid them out."""
    from jinja2 import Environment, TemplateError, nodes

    found = _CONFIG_CALL.search(text)
    try:
        call = Environment().parse(found[0]).find(nodes.Call) if found else None
        return dict(keyword.as_const() for keyword in call.kwargs) if call else {}
    except (TemplateError, nodes.Impossible):
        return {}
