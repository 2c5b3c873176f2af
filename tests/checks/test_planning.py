"""What `check` decides before it starts dbt."""

import pytest
from msgspec.structs import replace

from dbt_bcp.api.analysis import load
from dbt_bcp.api.check import check
from dbt_bcp.api.check_plan import plan_checks
from dbt_bcp.checks import session
from dbt_bcp.checks.handlers import handlers_for
from dbt_bcp.checks.jobs import jobs_for
from dbt_bcp.errors import BcpError
from dbt_bcp.project.config import parse_config
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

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
    plan = analysis._run(lambda graph: plan_checks(graph, select, exclude, None, None, None, None))
    return plan, jobs_for(analysis._project, plan.checks)


def test_row_rules_on_one_table_share_one_scan(built_sample):
    plan, jobs = planned(built_sample, "source:shop.orders")
    rules = {verdict.name: verdict.rule for verdict in plan.verdicts}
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
    assert {test for verdict in plan.verdicts for test in verdict.tests} == tests
    assert planned(compiled, [check.name for check in plan.checks])[0].verdicts == plan.verdicts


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
