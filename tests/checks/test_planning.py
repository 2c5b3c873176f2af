"""What `check` decides before it starts dbt."""

import duckdb
import pytest
from msgspec.structs import replace

from dbt_bcp.api.analysis import load
from dbt_bcp.api.check import check
from dbt_bcp.api.check_plan import plan_checks
from dbt_bcp.api.options import as_flags, options_for, selection, words
from dbt_bcp.checks import session
from dbt_bcp.checks.answers import Answer, cause
from dbt_bcp.checks.handlers import Handlers, handlers_for
from dbt_bcp.checks.jobs import jobs_for
from dbt_bcp.errors import BcpError
from dbt_bcp.project.config.settings import parse_config
from dbt_bcp.project.nodes import DeclaredColumn, Node
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.runner import Means
from tests.projects import make_project

ORDERS = Node(
    unique_id="source.p.shop.orders",
    resource_type="source",
    name="orders",
    package="p",
    source_name="shop",
    path="models/staging/sources.yml",
)


def planned(project, select=None, exclude=None):
    analysis = load(project.root)
    options = options_for(analysis._project, selection(analysis._project))
    chosen = words(select or ()), words(exclude or ())
    plan = analysis._run(lambda graph: plan_checks(graph, options, Means(), *chosen))
    return plan, jobs_for(analysis._project, plan.checks)


def test_row_rules_on_one_table_share_one_scan(built_sample):
    plan, jobs = planned(built_sample, "source:shop.orders")
    rules = {verdict.name: verdict.rule for verdict in plan.results}
    (scan,) = [job for job in jobs if job.tasks[0].screen]
    assert len(scan.tasks) >= 3
    # Only a rule that reads another table has a query of its own.
    assert all(bool(task.count) == ("match" in rules[task.name]) for task in scan.tasks)


def test_a_large_plan_is_cut_into_batches(compiled, monkeypatch):
    _, jobs = planned(compiled)
    monkeypatch.setattr(session, "LARGEST_PLAN", 2000)
    batches = list(session._batches(jobs))
    assert 1 < len(batches) < len(jobs)
    assert [job for batch in batches for job in batch] == jobs


@pytest.mark.parametrize(
    ("select", "exclude", "tests"),
    [
        ("positive", None, {"positive"}),
        ("people", None, {"one_email"}),
        ("source:raw.secrets", None, {"short_code", "numeric_code"}),
        ("source:raw.secrets one_email", "numeric_code people", {"short_code"}),
    ],
)
def test_a_rule_is_selected_by_its_table_its_origin_or_its_name(compiled, select, exclude, tests):
    plan, _ = planned(compiled, select, exclude)
    assert {test for verdict in plan.results for test in verdict.tests} == tests
    assert planned(compiled, [check.name for check in plan.checks])[0].results == plan.results


@pytest.mark.parametrize("select", ["summary", "ordres"])
def test_selecting_no_rule_is_an_error(compiled, select):
    with pytest.raises(BcpError, match=r"No derived rule|Did you mean"):
        planned(compiled, select)


def test_the_nearest_place_wins_and_masks_add_up():
    places = ["shop.orders", "meta", "shop", "models/staging", "models", "project"]
    for first in range(len(places)):
        stated = {
            place: {"sample": n, "mask": place} for n, place in enumerate(places) if n >= first
        }
        config = {
            **stated["project"],
            "sources": {key: value for key, value in stated.items() if "shop" in key},
            "folders": {key: value for key, value in stated.items() if "models" in key},
        }
        meta = {f"dbt_bcp_{key}": value for key, value in stated.get("meta", {}).items()}
        project = Project(name="p", config=parse_config({"handlers": config}))
        handlers = handlers_for(project, replace(ORDERS, meta=meta), "warn")
        assert (handlers.sample, handlers.mask) == (first, tuple(places[first:]))


@pytest.mark.parametrize(
    ("read", "by_default", "if_asked"),
    [
        (["orders"], "abort", "abort"),
        (["inlined"], "abort", "abort"),
        (["view"], "warn", "abort"),
        (["table"], "warn", "warn"),
        (["over_table"], "warn", "warn"),
        (["inlined", "table"], "warn", "warn"),
    ],
)
def test_the_last_build_does_not_stop_the_next(read, by_default, if_asked):
    models = dict.fromkeys(("inlined", "view", "table"), "select * from @orders")
    models["over_table"] = "select * from @table"
    how = {"inlined": "ephemeral", "table": "table", "over_table": "ephemeral"}
    for stated, expected in (("default", by_default), ("abort", if_asked)):
        config = {"handlers": {"on_violation": stated}}
        project = make_project(models, {"orders": None}, materialized=how, config=config)
        node, *others = (n for name in read for n in project.nodes.values() if n.name == name)
        handlers = handlers_for(project, node, "error", [other.unique_id for other in others])
        assert handlers.names[-1] == expected


def test_a_mask_holds_in_the_models_below_and_for_the_errors_of_a_join():
    email = DeclaredColumn("email", meta={"dbt_bcp_mask": True})
    source = replace(ORDERS, columns=(email,), meta={"dbt_bcp_mask": "phone"})
    other = Node(unique_id="model.p.other", resource_type="model", name="other", package="p")
    staging = replace(other, unique_id="model.p.staging", depends_on=(source.unique_id,))
    mart = replace(other, unique_id="model.p.mart", depends_on=(staging.unique_id,))
    project = Project(name="p", nodes={n.unique_id: n for n in (source, other, staging, mart)})
    row = {"id": 1, "EMAIL": "a", "phone": "b"}
    masked = handlers_for(project, mart, "warn").masked(row)
    assert masked == {"id": 1, "EMAIL": "***", "phone": "***"}
    assert not handlers_for(project, other, "warn").is_discreet
    assert handlers_for(project, other, "warn", [staging.unique_id]).is_discreet


@pytest.mark.parametrize("key", ["dbt_bcp_masks", "dbt_bcp_masked", "dbt_bcp_handler"])
def test_a_misspelt_meta_key_is_refused(key):
    with pytest.raises(BcpError, match=f"unknown key '{key}'. Did you mean"):
        handlers_for(Project(), replace(ORDERS, meta={key: "email"}), "error")


@pytest.mark.parametrize(
    "value", ["repeat(x, 100)::int", "strptime(x, '%Y')", "(x || ' LINE 1:')::date", "n::int"]
)
def test_an_error_shows_no_masked_value_however_it_is_quoted(value):
    with pytest.raises(duckdb.Error, match="8675309") as caught:
        duckdb.execute(f"select {value} from (values ('x8675309', 867530900000)) t(x, n)")
    handlers = Handlers(names=(), sample=0, mask=(), is_discreet=True)
    shown = handlers.discreet(cause(str(caught.value)))
    assert "Error ***" in shown
    assert "8675309" not in shown
    missing = 'column "total" does not exist'
    assert handlers.discreet(missing) == missing


def test_a_sample_loses_only_the_columns_that_were_added_to_it():
    answer, columns = Answer(), ["bcp_key_id", "BCP_KEY_1", "bcp_key_rows"]
    answer.hear({"event": "sampled", "columns": columns, "rows": [[1, 2, 3]]})
    assert answer.rows == ({"bcp_key_id": 1},)


def test_options_that_change_the_rules_count_as_a_selection():
    assert as_flags([], [], "staging", True, False) == "--stop-at staging --only-new --no-strict"


def test_meta_names_handlers_but_no_callable():
    node = replace(ORDERS, meta={"dbt_bcp_handlers": ["quarantine", "default"]})
    assert handlers_for(Project(), node, "error").names == ("quarantine", "record", "abort")
    with pytest.raises(BcpError, match=r"only dbt_bcp\.yml can name a callable"):
        handlers_for(Project(), replace(ORDERS, meta={"dbt_bcp_handlers": "alerts:page"}), "error")


@pytest.mark.parametrize(
    ("handlers", "complaint"),
    [
        ("{on_violation: quarantin}", "Did you mean 'quarantine'"),
        ("{sample: -1}", "0 to 1000 rows"),
        ("{sources: {raw.peple: {mask: email}}}", "Did you mean 'raw.people'"),
        ("{folders: {marts: {sample: 0}}}", "'marts' names nothing"),
        ("{on_violation: 'alerts:nope'}", "cannot be loaded .AttributeError"),
        ("{on_violation: 'absent:page'}", "cannot be loaded .ModuleNotFoundError"),
        ("{on_violation: 'alerts:os'}", "not callable"),
    ],
)
def test_a_wrong_handler_is_refused(project, handlers, complaint):
    rule = "{name: positive, model: orders, holds: total >= 0}"
    project.write({"dbt_bcp.yml": f"rules: [{rule}]\nhandlers: {handlers}\n"})
    with pytest.raises(BcpError, match=complaint):
        check(load(project.root))


def test_another_config_file_cannot_name_a_callable(project):
    other = project.root / "other.yml"
    other.write_bytes((project.root / "dbt_bcp.yml").read_bytes())
    with pytest.raises(BcpError, match=r"only the project's own dbt_bcp\.yml"):
        check(load(project.root, config=other))


def test_a_damaged_store_is_refused_before_any_query(project):
    project.write({".dbt_bcp/store.duckdb": b"nonsense"})
    with pytest.raises(BcpError, match="damaged"):
        check(load(project.root))


def test_a_project_with_no_rule_needs_no_dbt_run(project):
    (project.root / "dbt_bcp.yml").unlink()
    result = check(load(project.root))
    assert (result.exit_status, result.verdicts) == (0, ())
    assert "nothing was checked" in result.report()
