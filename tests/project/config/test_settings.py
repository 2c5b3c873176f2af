import re
from pathlib import Path

import pytest

from dbt_bcp.errors import BcpError
from dbt_bcp.project.config.settings import Config, load_config
from dbt_bcp.project.loading import load_project


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "dbt_bcp.yml"
    path.write_bytes(text.encode(encoding))
    return load_config(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_documented_example(tmp_path, encoding):
    page = (Path(__file__).parents[3] / "docs/reference/configuration.md").read_text()
    example = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    config = load(tmp_path, example.replace("\n", "\r\n"), encoding)
    assert config.propagate.exclude == ("tag:experimental",)
    assert config.sources["shop.events"].max_bytes == 50 * 10**9
    assert config.functions["to_dollars"].parameters == ("cents",)
    assert config.rules[1].unique == ("customer_id", "order_date")


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "sources:\nrules:\n"])
def test_empty_sections(tmp_path, text):
    assert load(tmp_path, text) == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sorces: {}", "unknown key 'sorces'. Did you mean 'sources'?"),
        ("sources: {a: {max_row: 1}}", "sources.a: unknown key 'max_row'. Did you mean 'max_rows'"),
        ("models:\n  a: {}\n  a: {}", "line 3: the key 'a' is already set on line 2"),
        ("propagate: {severity: loud}", "propagate.severity: 'loud' is not one of warn, error"),
        ("propagate: {strict: 1}", "expected true or false, found 1"),
        ("sources: {a: {max_rows: -1}}", "sources.a.max_rows: expected a number"),
        ("sources: {a: {max_rows: '1,5'}}", "sources.a.max_rows: expected a number"),
        ("rules: [{name: a, holds: b}]", "rules[0]: the key 'model' is missing"),
        ("rules: [{name: a, model: m}]", "exactly one of `holds` and `unique`"),
        ("functions: {f: {inverse: x}}", "functions.f: an inverse or a direction needs"),
        ("tests: {t: {where: x}}", "a test takes only `ignore`"),
        ("- a", "found a list"),
        ("a: [", "not valid YAML"),
        ("a: !!python/object:os.system x", "not valid YAML"),
        ("dialect: a\n---\ndialect: b", "not valid YAML"),
    ],
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(BcpError, match=rf"dbt_bcp\.yml.*{re.escape(message)}"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [
        ("sources: {raw.ordres: {ignore: true}}", "raw.orders"),
        ("tests: {sofft: {ignore: true}}", "soft"),
        ("rules: [{name: r, model: plian, holds: n > 0}]", "plain"),
    ],
)
def test_names_must_exist(root, text, suggestion):
    (root / "dbt_bcp.yml").write_text(text)
    with pytest.raises(BcpError, match=f"dbt_bcp.yml.*Did you mean '{suggestion}'"):
        load_project(root)
