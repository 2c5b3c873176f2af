"""Generated tests in SQL files of their own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.edits.generated_tests.stamp import Stamp, stamp_in
from dbt_bcp.rules.render.jinja import escaped, literal

_CONFIG_CALL = re.compile(r"\{\{-?\s*config\s*\(.*?\)\s*-?\}\}(?=\s*$)", re.DOTALL | re.MULTILINE)


def singular_text(test: RenderedTest) -> str:
    config = test.stamp.config
    # A generic test inherits its model's group; without it a private model is out of reach.
    if test.node.config.get("access") == "private" and test.node.config.get("group"):
        config["group"] = test.node.config["group"]
    return (
        "{# Written by dbt-bcp, which overwrites any changes. #}\n"
        f"{_config_call(config)}\n\n"
        f"-- {escaped(' '.join(test.words.split()))}\n"
        f"{test.sql}\n"
    )


def stamp_of(text: str) -> Stamp | None:
    return stamp_in(_config(text))


def restamped(text: str, stamp: Stamp) -> str:
    config = {**_config(text), **stamp.config}
    return _CONFIG_CALL.sub(lambda _: _config_call(config), text, count=1)


def _config_call(config: Mapping[str, Any]) -> str:
    arguments = ",\n".join(f"    {key}={literal(value)}" for key, value in config.items())
    return f"{{{{ config(\n{arguments}\n) }}}}"


def _config(text: str) -> dict[str, Any]:
    """The constant arguments of its `config()`, however a formatter has laid them out."""
    from jinja2 import Environment, TemplateError, nodes

    found = _CONFIG_CALL.search(text)
    try:
        call = Environment().parse(found[0]).find(nodes.Call) if found else None
        return dict(keyword.as_const() for keyword in call.kwargs) if call else {}
    except (TemplateError, nodes.Impossible):
        return {}
