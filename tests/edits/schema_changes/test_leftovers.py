"""A patch that cannot reach a name in Jinja, or in a unit test's overrides, is not complete."""

import pytest
import yaml
from msgspec.structs import replace

from dbt_bcp.edits.schema_changes.apply import edit_files
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.resources import Fixture, UnitTest
from tests.evolution.listing import listing, looking_up
from tests.evolution.trial import Trial
from tests.projects import generic

RENAME = {"rename_table": "stg", "to": "base"}
READ = "select id from @stg"
SOURCES = "sources: [{name: raw, tables: [{name: orders}, {name: legacy}, {name: customers}]}]\n"


@pytest.fixture
def patched(tmp_path):
    """The edits left to a person, and the text of each file that the patch changes."""

    def run(models, event, files=None, **options):
        models = {"stg": "select id from @orders", **models}
        trial = Trial(models, event, **looking_up(models, **options))
        code = {node.path: node.raw_code for node in trial.project.nodes.values()}
        for name, text in {**code, "models/sources.yml": SOURCES, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        project = replace(trial.project, root=tmp_path)
        result, edits = edit_files(project, dialect_named("duckdb"), trial.plan)
        assert not result.conflicts
        texts = {edit.path.name: edit.after.decode() for edit in edits if edit.after}
        return [edit.instruction for edit in result.manual], texts

    return run


@pytest.mark.parametrize(
    ("jinja", "told"),
    [
        ("{% for m in ['stg'] %}select id from {{ ref(m) }}{% endfor %}", "ref(m)"),
        ("select id from {{ ref('s' ~ 'tg') }}", "ref('s' ~ 'tg')"),
        ("select id from {{ ref(var('table', 'stg')) }}", "ref(var("),
        ("select id from {{ own('stg') }}", "ref(from)"),
        ("{% set find = ref %}select id from {{ find('stg') }}", "its Jinja"),
        (READ + "{% if false %} join {{ ref(other) }}{% endif %}", "ref(other)"),
        (READ + "{% if false %} where stg.id > 0{% endif %}", "a skipped branch"),
        (READ + "{% if graph.nodes['model.shop.stg'] %}{% endif %}", "'stg' here"),
    ],
)
def test_a_reference_that_is_not_spelled_out(patched, jinja, told):
    manual, _ = patched({"m": (jinja, READ)}, RENAME, own="{{ ref(from) }}")
    assert len(manual) == 1
    assert told in manual[0]


@pytest.mark.parametrize(
    "jinja",
    [
        "select id from {{ ref ('stg', ) }}",
        "{{ config(tags=['stg']) }}{# ref(old) #}" + READ,
        READ + "{% if false %} join {{ source(name, 'stg') }}{% endif %}",
        READ + "{% if false %} join {{ ref('other', v=version) }}{% endif %}",
    ],
)
def test_a_plain_reference_is_edited(patched, jinja):
    manual, texts = patched({"m": (jinja, READ)}, RENAME)
    assert manual == []
    assert "'base'" in texts["m.sql"]


def test_a_source_whose_name_is_computed(patched):
    jinja = "{% for s in ['raw'] %}select id from {{ source(s, 'legacy') }}{% endfor %}"
    models = {"m": (jinja, "select id from @legacy")}
    manual, _ = patched(models, {"rename_table": "raw.legacy", "to": "old"})
    assert manual == ["make source(s, 'legacy') give old where it gives legacy"]


def test_a_file_that_the_manifest_lacks(patched):
    files = {"analyses/a.sql": "{% for m in ['stg'] %}{{ ref(m) }}{% endfor %}"}
    assert "'stg' here" in patched({"m": READ}, RENAME, files)[0][0]


@pytest.mark.parametrize("jinja", ["{{ var('table') }}", "{{ own() }}", "{{ own() }} -- @stg"])
def test_a_hard_coded_name_that_jinja_prints(patched, jinja):
    printed = jinja.replace("{{ own() }}", "main.stg").replace("{{ var('table') }}", "main.stg")
    models = {"m": (f"select id from {jinja}", f"select id from {printed}")}
    assert (
        "call this table base, which Jinja names here" in patched(models, RENAME, own="main.stg")[0]
    )


@pytest.mark.parametrize(("column", "count"), [("origin", 1), ("id", 0)])
def test_a_column_that_holds_the_tables_name(patched, column, count):
    models = {"m": "select id, '@stg' as origin from @stg", "n": f"select {column} from @m"}
    assert sum("what n makes of origin" in each for each in patched(models, RENAME)[0]) == count


@pytest.mark.parametrize("policy", ["propagate", "block"])
def test_a_table_with_history_must_be_renamed_in_the_warehouse(patched, policy):
    options = {"materialized": {"stg": "incremental"}, "policy": policy}
    manual, _ = patched({"m": READ}, RENAME, **options)
    assert manual == ["before the next run, rename its table in the warehouse to base"]


@pytest.mark.parametrize(
    ("event", "before", "after"),
    [
        ({"rename": "raw.orders.amount", "to": "total"}, "id, amount", "id, total"),
        ({"drop": "raw.orders.amount"}, "amount, id, status", "id, status"),
        ({"drop": "raw.orders.amount"}, "amount", None),
        ({"drop": "raw.orders.amount"}, "id, coalesce(amount, 0) as a", None),
    ],
)
def test_the_override_of_a_star_follows(patched, event, before, after):
    overrides = {"dbt_utils.star": before}
    test = UnitTest(
        unique_id="unit_test.shop.m.u",
        name="u",
        package="shop",
        path="models/u.yml",
        model="model.shop.m",
        overrides=overrides,
    )
    entry = {"name": "u", "model": "m", "overrides": {"macros": overrides}}
    files = {test.path: yaml.safe_dump({"unit_tests": [entry]})}
    models = {"m": listing("select $ from @orders")}
    manual, texts = patched(models, event, files, unit_tests={test.unique_id: test})
    assert manual == ([] if after else ["adapt its override of dbt_utils.star"])
    assert not after or f"dbt_utils.star: {after}\n" in texts["u.yml"]


def test_a_column_that_a_renamed_model_makes_of_its_own_name(patched):
    stg = listing("select id, '$' as _model from @orders", "{{ this.name }}", "stg")
    manual, _ = patched({"stg": stg, "m": READ}, RENAME)
    assert len(manual) == 1
    assert "_model" in manual[0]


@pytest.mark.parametrize(
    ("keys", "edited"),
    [
        (("from_condition", "to_condition"), ["amount > 0", "cents > 0"]),
        (("mine", "theirs"), None),
    ],
)
def test_one_text_on_both_sides_of_a_test(patched, keys, edited):
    stated = dict.fromkeys(keys, "amount > 0")
    sql = "select id from @m where amount > 0 except select id from @orders where amount > 0"
    test = generic("matches", "m", sql=sql, to="@orders", **stated)
    entry = {"matches": {"to": "source('raw', 'orders')", **stated}}
    files = {"models/schema.yml": yaml.safe_dump({"models": [{"name": "m", "tests": [entry]}]})}
    event = {"rename": "raw.orders.amount", "to": "cents"}
    manual, texts = patched({"m": "select * from @legacy"}, event, files, tests=[test])
    assert bool(manual) == (edited is None)
    if edited:
        (written,) = yaml.safe_load(texts["schema.yml"])["models"][0]["tests"]
        assert [written["matches"][key] for key in keys] == edited


@pytest.mark.parametrize(
    ("file", "text", "is_told"),
    [
        ("analyses/a.sql", "select id from {{ ref('stg') }}", True),
        ("analyses/a.sql", "select {{ total('id') }} from raw.orders", True),
        ("macros/fix.sql", "{% macro fix() %}select id from {{ ref('stg') }}{% endmacro %}", True),
        ("analyses/a.sql", "select id from {{ source('raw', 'customers') }}", False),
        ("analyses/a.sql", "select count(*) from {{ ref('stg') }} -- by id", False),
    ],
)
def test_sql_that_no_build_runs(patched, file, text, is_told):
    event = {"rename": "raw.orders.id", "to": "order_id"}
    manual, _ = patched({"m": READ}, event, {file: text})
    assert any("adapt it, if it reads" in instruction for instruction in manual) == is_told


@pytest.mark.parametrize(
    ("macro", "is_left"),
    [
        ("select id from @m where $ < 0", False),
        ("select amount from @m where $ < 0", True),
        ("select $ from @m except select $ from @legacy", True),
        ("select 1 from @m join @legacy using ($)", True),
        ("select 1 from @m where $ < $_usd", True),
    ],
)
def test_a_custom_tests_macro_may_need_more_than_a_new_argument(patched, macro, is_left):
    sql = macro.replace("$", "amount")
    test = generic("own", "m", "amount", sql=sql, macros=("macro.shop.own",))
    entry = {"name": "m", "columns": [{"name": "amount", "tests": ["own"]}]}
    files = {"models/schema.yml": yaml.safe_dump({"models": [entry]})}
    models = {"m": "select id, amount, 1 as amount_usd from @orders"}
    event, own = {"rename": "raw.orders.amount", "to": "cents"}, macro.replace("$", "{{ from }}")
    manual, _ = patched(models, event, files, tests=[test], own=own)
    assert any("the macro of the test own" in each for each in manual) == is_left


SHARED_TESTS = """\
models:
  - name: v
    data_tests:
      - unique: {column_name: amount}
    versions: [{v: 1}, {v: 2}]
unit_tests:
  - name: sums
    model: v
    expect: {rows: [{amount: 1}]}
"""


@pytest.mark.parametrize(
    "event", [{"drop": "raw.orders.amount"}, {"rename": "raw.orders.amount", "to": "gross"}]
)
@pytest.mark.parametrize(("first", "is_edited"), [("amount", True), ("1 as amount", False)])
def test_what_versions_share_is_edited_only_for_all(patched, event, first, is_edited):
    models = {"m": f"select id, {first} from @orders", "n": "select id, amount from @orders"}
    described = {"name": "v", "yaml_path": "models/schema.yml", "yaml_package": "shop"}
    unit_tests = {
        (uid := f"unit_test.shop.v.sums_{name}"): UnitTest(
            unique_id=uid,
            name="sums",
            package="shop",
            path="models/schema.yml",
            model=f"model.shop.{name}",
            depends_on=(f"model.shop.{name}",),
            expect=Fixture(node=f"model.shop.{name}", columns=("amount",), rows=[{"amount": 1}]),
        )
        for name in models
    }
    manual, texts = patched(
        models,
        event,
        {"models/schema.yml": SHARED_TESTS},
        tests=[generic("unique", name, "amount") for name in models],
        overrides={name: {**described, "version": v} for name, v in zip(models, "12", strict=True)},
        unit_tests=unit_tests,
    )
    assert ("schema.yml" in texts) == is_edited
    assert sum("version" in instruction for instruction in manual) == (0 if is_edited else 2)


@pytest.mark.parametrize(("other", "is_edited"), [("stg", False), ("copy", True)])
def test_a_fixture_file_that_stands_for_two_tables(patched, tmp_path, other, is_edited):
    """`stg` keeps the old name, whereas `copy` passes the new one on."""
    inputs = {"m": "source.shop.raw.orders", "n": f"model.shop.{other}"}
    tests = {
        (uid := f"unit_test.shop.{name}.of_{name}"): UnitTest(
            unique_id=uid,
            name=f"of_{name}",
            package="shop",
            path="models/u.yml",
            model=f"model.shop.{name}",
            given=(Fixture(node=node, format="csv", columns=("id", "amount"), file="rows"),),
        )
        for name, node in inputs.items()
    }
    entries = [{"name": test.name, "given": [{"fixture": "rows"}]} for test in tests.values()]
    (tmp_path / "tests").mkdir()
    files = {
        "models/u.yml": yaml.safe_dump({"unit_tests": entries}),
        "tests/fixtures/rows.csv": "id,amount\n1,2\n",
    }
    models = {
        "stg": "select id, amount + 0 as amount from @orders",
        "copy": "select * from @orders",
        "m": "select id from @orders",
        "n": f"select id from @{other}",
    }
    event = {"rename": "raw.orders.amount", "to": "total"}
    manual, texts = patched(models, event, files, unit_tests=tests)
    assert texts.get("rows.csv") == ("id,total\n1,2\n" if is_edited else None)
    assert bool(manual) != is_edited


@pytest.mark.parametrize("is_flow", [True, False])
def test_a_unit_test_follows_its_renamed_model(patched, is_flow):
    place = {"package": "shop", "path": "models/u.yml", "model": "model.shop.stg"}
    test = UnitTest(unique_id="unit_test.shop.stg.u", name="u", **place)
    entry = {"name": "u", "model": "stg", "expect": {"rows": [{"model": "stg"}]}}
    files = {test.path: yaml.safe_dump({"unit_tests": [entry]}, default_flow_style=is_flow)}
    _, texts = patched({"m": READ}, RENAME, files, unit_tests={test.unique_id: test})
    assert yaml.safe_load(texts["u.yml"]) == {"unit_tests": [entry | {"model": "base"}]}


def test_a_cast_back_keeps_a_contract_without_an_edit_to_it(patched):
    fields = {"contract_enforced": True, "columns": (DeclaredColumn("amount", "integer"),)}
    fields["yaml_path"] = "models/m.yml"
    files = {"models/m.yml": "models: [{name: m, columns: [{name: amount, data_type: integer}]}]\n"}
    event = {"retype": "raw.orders.amount", "to": "smallint"}
    manual, texts = patched({"m": "select amount from @orders"}, event, files, fields=fields)
    assert (manual, [*texts]) == ([], ["m.sql"])
