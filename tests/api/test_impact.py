"""From two states to findings, guarantees and the gate."""

import json
import random

import duckdb
import pytest

from dbt_bcp import Analysis, format_review, parse_scenario, simulate
from dbt_bcp.api.analysis import load
from dbt_bcp.api.impact import impact, review
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import DeclaredColumn
from dbt_bcp.project.resources import Exposure, Owner
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project, singular

CATALOG = {"a": {"id": "int", "x": "int", "y": "int"}, "b": {"id": "int", "z": "int"}}
OPEN = dict.fromkeys(CATALOG)
both = pytest.mark.parametrize("sources", [CATALOG, OPEN], ids=["catalog", "open"])
MODELS = {
    "s": "select id, x, y from @a",
    "star": "select * from @s",
    "on_x": "select id from @star where x > 0",
    "on_y": "select y from @star",
}


def reviewed(edits, sources=CATALOG, models=MODELS, **more):
    head = {name: sql for name, sql in {**models, **edits}.items() if sql}
    return review(*(Graph(make_project(each, sources, **more)) for each in (models, head)))


def effects(found):
    worst = sorted(found.simulation.impacts, key=lambda i: i.effect, reverse=True)
    return {impact.name: impact.effect for impact in worst}


@both
@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"s": "select id, y from @a"}, {"star": "changes", "on_x": "breaks"}),
        ({"s": "select id, x as w, y from @a"}, {"star": "changes", "on_x": "breaks"}),
        ({"s": "select id, x, y + 1 as y from @a"}, {"star": "changes", "on_y": "changes"}),
        ({"s": "select id, x, y, 1 as w from @a"}, {"star": "changes"}),
        ({"star": "select id, y from @s"}, {"on_x": "breaks"}),
        ({"star": "select * from @s where y > 0"}, {"on_x": "changes", "on_y": "changes"}),
        ({"on_y": "select yy from @star"}, {"on_y": "breaks"}),
        ({"new": "select w from @s"}, {"new": "breaks"}),
        ({"on_y": None}, {}),
    ],
)
def test_a_change_reaches_its_users_and_not_its_siblings(edits, expected, sources):
    found = reviewed(edits, sources)
    assert effects(found) == expected
    assert found.fails("break") == ("breaks" in expected.values())


@both
def test_what_the_pull_request_repairs_is_not_broken(sources):
    edits = {"s": "select id, x as w, y from @a", "on_x": "select id from @star where w > 0"}
    assert effects(reviewed(edits, sources)) == {"star": "changes"}


@both
def test_an_edit_to_a_model_does_not_hide_what_breaks_in_it(sources):
    edits = {"s": "select id, y from @a", "on_x": "select id, 1 as w from @star where x > 0"}
    assert effects(reviewed(edits, sources))["on_x"] == "breaks"


@both
def test_a_column_that_a_later_model_supplies_again_breaks_nothing(sources):
    found = reviewed({"s": "select id, x from @a", "star": "select *, 0 as y from @s"}, sources)
    assert (effects(found), found.simulation.patch) == ({"on_y": "changes"}, "")


@pytest.mark.parametrize(
    ("columns", "row"), [("id, x", "1, 2"), ("id, x, y, 1 as w", "1, 2, 3, 4")]
)
def test_a_union_of_stars_breaks_unless_its_other_branch_follows(columns, row):
    models = {"s": MODELS["s"], "u": "select * from @s union all select 1, 2, 3"}
    edits = {"s": f"select {columns} from @a"}
    assert effects(reviewed(edits, models=models)) == {"u": "breaks"}
    edits["u"] = f"select * from @s union all select {row}"
    assert effects(reviewed(edits, models=models)) == {"u": "changes"}


def test_a_column_that_moves_to_the_other_side_of_a_join_changes_its_reader():
    models = {"s": MODELS["s"], "r": "select z from @b", "m": "select y from @s, @r"}
    edits = {"s": "select id, x from @a", "r": "select z, z as y from @b"}
    assert effects(reviewed(edits, models=models)) == {"m": "changes"}


def test_a_renamed_model_whose_readers_follow_breaks_nothing():
    found = reviewed({"s": None, "t": MODELS["s"], "star": "select * from @t"})
    assert ([change.action for change in found.changes], effects(found)) == (["rename"], {})


def test_a_contract_vetoes_a_drop_unless_it_follows():
    def state(sql, *names):
        columns = tuple(DeclaredColumn(name, "int") for name in names)
        contract = {"m": {"contract_enforced": True, "columns": columns}}
        return Graph(make_project({"m": sql}, CATALOG, overrides=contract))

    base = state("select x, y from @a", "x", "y")
    assert review(base, state("select x from @a", "x", "y")).fails("veto")
    followed = review(base, state("select x from @a", "x"))
    assert not followed.fails("break")
    assert "no longer promises y" in format_review(followed, "markdown")


def test_a_model_can_veto_its_own_removal():
    meta = {"on_y": {"meta": {"dbt_bcp_on_drop_table": "block"}}}
    base = make_project(MODELS, CATALOG, overrides=meta)
    head = make_project({name: sql for name, sql in MODELS.items() if name != "on_y"}, CATALOG)
    assert review(Graph(base), Graph(head)).fails("veto")


def test_what_was_broken_before_does_not_fail_the_gate():
    models = {**MODELS, "bad": "select nothing from @s"}
    assert not reviewed({"bad": "select nothing, y from @s"}, models=models).fails("break")


def test_a_dropped_model_breaks_those_that_spell_its_name_out():
    found = reviewed({"on_y": None}, models={**MODELS, "m": "select y from main.on_y"})
    assert effects(found) == {"m": "breaks"}


def test_a_column_that_leaves_a_sources_yaml_is_dropped():
    def state(*names):
        listed = {"a": {"columns": tuple(map(DeclaredColumn, names))}}
        return Graph(make_project(MODELS, OPEN, overrides=listed))

    found = review(state("id", "x", "y"), state("id", "x"))
    assert effects(found) == {"s": "breaks", "star": "changes", "on_y": "breaks"}


def test_a_guess_is_shown_as_one():
    renamed = {**CATALOG, "a": {"id": "int", "x": "int", "w": "int"}}
    found = review(Graph(make_project(MODELS, CATALOG)), Graph(make_project(MODELS, renamed)))
    assert "rename raw.a.y to w (a guess), by the catalog" in format_review(found)
    assert "--renamed raw.a.y=w" in format_review(found, "markdown")


@pytest.mark.parametrize(
    ("policy", "failing"),
    [("propagate", ["break", "prompt"]), ("block", ["veto", "break", "prompt"])],
)
def test_the_gate(policy, failing):
    found = reviewed({"s": "select id, x from @a"}, config={"policies": {"on_drop": policy}})
    assert [gate for gate in ("never", "veto", "break", "prompt") if found.fails(gate)] == failing


def test_only_the_strictest_gate_waits_for_an_answer():
    found = reviewed({"s": "select id, x, y, 1 as w from @a"})
    assert (found.fails("break"), found.fails("prompt")) == (False, True)


KEYS = [generic("unique", "a", "id", name="a_key"), generic("unique", "m", "id", name="m_key")]
DEDUPE = "select id from @b qualify row_number() over (partition by id order by z) = 1"


@pytest.mark.parametrize(
    ("before", "after", "was"),
    [
        ("select id from @a", "select a.id from @a a left join @b b on a.x = b.z", "covered"),
        (DEDUPE, "select id from @b", "proven"),
        ("select id from @a", "select id from @a where x > 0", None),
    ],
)
def test_lost_guarantees(before, after, was):
    found = reviewed({"m": after}, models={"m": before}, tests=KEYS)
    lost = [(test.name, test.was, test.causes) for test in found.lost_guarantees]
    assert lost == ([("m_key", was, ("m",))] if was else [])
    assert not found.fails("break")


def test_a_removed_source_test_uncovers_the_tests_that_rested_on_it():
    base, head = (make_project({"m": "select id from @a"}, CATALOG, t) for t in (KEYS, KEYS[1:]))
    report = json.loads(format_review(review(Graph(base), Graph(head)), "json"))
    assert [test["unique_id"] for test in report["lost_guarantees"]] == ["test.shop.m_key"]
    assert (report["summary"], report["impacts"]) == ("nothing breaks; 1 guarantee lost", [])


def test_only_a_new_contradiction_counts():
    tests, doomed = [generic("not_null", "m", "x", name="t")], "select null as x from @a"
    found = reviewed({"m": doomed}, models={"m": "select x from @a"}, tests=tests)
    assert ([test.name for test in found.contradictions], found.fails("break")) == (["t"], True)
    assert not reviewed({"m": f"{doomed} where y > 0"}, models={"m": doomed}, tests=tests).fails(
        "break"
    )


def test_generated_tests_that_the_change_leaves_behind():
    def state(sql, generated_for):
        own = [generic("not_null", "m", "x")]
        source = make_project({"m": generated_for}, CATALOG, own)
        names = [test.name for test in generated_tests(source, propagate(Graph(source), Options()))]
        stamp = {"tags": ("dbt_bcp",), "meta": {"dbt_bcp_origins": []}}
        written = [generic("not_null", "a", "x", name=name, **stamp) for name in names]
        return Graph(make_project({"m": sql}, CATALOG, own + written))

    first, second, third = (f"select x from @a where y > {n}" for n in range(3))
    assert len(review(state(first, first), state(second, first)).stale_tests) == 2
    assert review(state(first, first), state(second, second)).stale_tests == ()
    assert review(state(first, third), state(f"{first} -- why", third)).stale_tests == ()
    fanned = review(state(first, first), state("select a.x from @a a, @b b where a.y > 1", first))
    assert fanned.report().startswith("Rows can repeat in m; 1 test may be affected.\n")
    assert "Once the joins are right, run `dbt-bcp propagate --write`" in fanned.report("markdown")


def test_a_state_is_read_from_a_folder_or_a_file_and_checked(built_sample, tmp_path):
    analysis = load(built_sample.root)
    for state in (built_sample.target, built_sample.target / "manifest.json", built_sample.root):
        assert format_review(impact(analysis, state)).startswith("No change")
    with pytest.raises(BcpError, match=r"no manifest\.json"):
        impact(analysis, tmp_path)
    with pytest.raises(BcpError, match=r"Write NODE\.OLD=NEW"):
        impact(analysis, built_sample.target, renamed=["stg_orders.status"])
    manifest = built_sample.manifest()
    manifest["metadata"]["project_name"] = "other"
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BcpError, match="describes the project 'other'"):
        impact(analysis, tmp_path)


def random_model(rng, inputs):
    one, other = (f"@{rng.choice(inputs)}" for _ in range(2))
    x, y = (rng.choice(["id", "x", "y", "w"]) for _ in range(2))
    return rng.choice(
        [
            f"select * from {one}",
            f"select * from {one} where {x} > 1",
            f"select id, x, y, {x} + 1 as w from {one}",
            f"select id, x, y from {one}",
            f"select id, x as w, y from {one}",
            f"select id, {x} + {y} as x from {one}",
            f"select id, sum({x}) as x, max({y}) as y from {one} group by id",
            f"select p.id, p.{x} as x, q.{y} as y from {one} p left join {other} q on p.id = q.id",
            f"select id, x, y from {one} union all select id, {x}, {y} from {other}",
            f"select * from {one} union all select * from {other}",
        ]
    )


def built(connection, project):
    """Each model's columns and rows; None if it fails, and nothing for those below it."""
    results = {}
    for node in (node for node in project.nodes.values() if not node.is_raw):
        parents = (project.nodes[uid] for uid in node.depends_on)
        if all(parent.is_raw or results.get(parent.name) for parent in parents):
            try:
                connection.execute(
                    f"create or replace view main.{node.name} as {node.compiled_code}"
                )
            except duckdb.BinderException:
                results[node.name] = None
                continue
            rows = connection.execute(f"from main.{node.name}")
            names = [column[0] for column in rows.description]
            results[node.name] = (
                sorted(str(sorted(zip(names, row, strict=True))) for row in rows.fetchall()),
                True,
            )
    return results


def test_random_pull_requests_agree_with_duckdb():
    rng, connection, verdicts = random.Random(7), duckdb.connect(config={"threads": 1}), []
    connection.execute(
        "create schema raw; create table raw.a as "
        "from (values (1, 2, 3), (2, 1, 5), (2, 4, 0)) t(id, x, y)"
    )
    while len(verdicts) < 60:
        base, head, sources = {}, {}, {"a": CATALOG["a"]}
        for name in ("m0", "m1", "m2", "m3"):
            inputs = ["a", *base][-2:]
            base[name] = random_model(rng, inputs)
            head[name] = random_model(rng, inputs) if rng.random() < 0.35 else base[name]
        states = [make_project(models, sources) for models in (base, head)]
        before = built(connection, states[0])
        if not all(before.values()):
            continue
        after, found = built(connection, states[1]), review(*map(Graph, states))
        reported, changed = effects(found), {change.name for change in found.changes}
        doubted = {i.name for i in found.simulation.impacts if i.code == "not_in_catalog"}
        for name, result in after.items():
            is_broken = reported.get(name) == "breaks"
            assert is_broken or name in doubted if result is None else not is_broken, (base, head)
            assert result == before[name] or name in {*reported, *changed}, (name, base, head)
        verdicts.append(found.fails("break"))
    assert 5 < sum(verdicts) < 55


PLAIN = "select a.id, a.x from @a a"
LOOKUP = "select a.id, a.x, b.z from @a a left join @b b on a.x = b.id"
READERS = {"on_x": "select x from @m", "on_z": "select * from @m"}
B_KEY = generic("unique", "b", "id", name="b_key")


@both
@pytest.mark.parametrize(
    ("before", "after", "affected"),
    [
        (PLAIN, LOOKUP, {"on_z"}),
        (LOOKUP, PLAIN, {"on_z"}),
        (LOOKUP, LOOKUP.replace("a.x =", "a.y ="), {"on_z"}),
        (LOOKUP, f"{LOOKUP} and b.z > 0", {"on_z"}),
        (LOOKUP, LOOKUP.replace("@b", "(select * from @b where z > 0)"), {"on_z"}),
        (PLAIN, f"{PLAIN} left join (select z from @b group by z) b on a.x = b.z", set()),
        (PLAIN, LOOKUP.replace("b.id", "b.z"), {"on_x", "on_z"}),
        (PLAIN, LOOKUP.replace("left join", "join"), {"on_x", "on_z"}),
        (PLAIN, LOOKUP.replace("left join", "full join"), {"on_x", "on_z"}),
        (PLAIN, LOOKUP.replace("= b.id", "> b.id"), {"on_x", "on_z"}),
        (PLAIN, LOOKUP.replace("= b.id", "= b.id % 2"), {"on_x", "on_z"}),
        (PLAIN, LOOKUP.replace("= b.id", "is not distinct from b.id"), {"on_x", "on_z"}),
        (PLAIN, f"{LOOKUP} or a.y = b.id", {"on_x", "on_z"}),
        (PLAIN, f"{LOOKUP} where b.z > 0", {"on_x", "on_z"}),
        (PLAIN, LOOKUP.replace("left join", "asof left join") + " and a.y > b.z", {"on_x", "on_z"}),
    ],
)
def test_a_left_join_that_cannot_fan_out_changes_only_its_columns(before, after, affected, sources):
    found = reviewed({"m": after}, sources, {"m": before, **READERS}, tests=[B_KEY])
    assert set(effects(found)) - {"b_key"} == affected


def test_a_lookup_names_the_test_that_it_rests_on():
    def found(test, sources=CATALOG):
        return reviewed({"m": LOOKUP}, sources, {"m": PLAIN, **READERS}, tests=[test])

    assert [(c.action, c.part) for c in found(B_KEY).changes] == [
        *(("add", "column"), ("add", "lookup"))
    ]
    assert found(B_KEY).notes == ("m keeps its rows if these pass: b_key.",)
    assert "on_x" in effects(found(generic("unique", "b", "id", severity="warn")))
    assert "on_x" in effects(found(B_KEY, {**CATALOG, "b": {"id": "text", "z": "int"}}))


def test_a_lookup_behind_an_open_star_may_change_any_column():
    before = "select b.* from @a a left join @b b on a.x = b.id"
    edit = {"m": before.replace("a.x", "a.y")}
    found = reviewed(edit, OPEN, {"m": before, "r": "select z from @m"}, tests=[B_KEY])
    assert effects(found) == {"r": "changes"}


def test_a_small_change_lowers_only_what_it_reaches():
    models = {**MODELS, "apart": "select z from @b"}
    tests = [generic("not_null", "on_y", "y"), generic("not_null", "apart", "z")]
    edited = {**models, "s": "select id, x, y from @a where y > 0"}
    states = [Graph(make_project(each, CATALOG, tests)) for each in (models, edited)]
    assert review(*states).changes
    assert not any("model.shop.apart" in state._relations for state in states)


def against(base=None, **head):
    return review(*(Graph(make_project(MODELS, CATALOG, **each)) for each in (base or {}, head)))


def contract(*names):
    columns = tuple(DeclaredColumn(name, "int") for name in names)
    return {"overrides": {"s": {"contract_enforced": True, "columns": columns}}}


@pytest.mark.parametrize(
    ("base", "head", "broken"),
    [
        ({}, contract("id", "x", "y"), []),
        ({}, contract('"id"', "x", "y.field"), []),
        ({}, contract("id", "X", "y"), ["s"]),
        ({}, contract("id", "x", "y", "w"), ["s"]),
        (contract("id", "x", "y"), contract("id", "x"), ["s"]),
        (contract("id", "x"), contract("id", "x", "y"), []),
        ({}, {"tests": [generic("not_null", "s", "ID", name="t")]}, []),
        ({}, {"tests": [generic("not_null", "s", "idd", name="t")]}, ["t"]),
        ({}, {"tests": [generic("not_null", "a", "newer_than_the_catalog")]}, []),
        ({}, {"tests": [singular("t", "select * from @s where idd = 1")]}, ["t"]),
    ],
)
def test_a_new_promise_about_columns_that_are_not_there_breaks(base, head, broken):
    found = against(base, **head)
    assert (effects(found), found.fails("break")) == (dict.fromkeys(broken, "breaks"), bool(broken))


def test_what_is_not_understood_is_never_called_safe():
    hook = {"post-hook": [{"sql": "delete from {{ this }} where x > 0"}]}
    for found in (
        reviewed({"n": "select (id from @a"}),
        against(overrides={"s": {"config": hook}}),
    ):
        assert "1 node could not be fully analysed" in format_review(found).splitlines()[0]


def test_a_second_column_of_one_name_is_reported():
    assert effects(reviewed({"on_y": "select y, y from @star"})) == {"on_y": "possible"}


def test_a_table_that_moves_or_goes_may_still_be_read_from_outside():
    board = Exposure(
        unique_id="exposure.shop.board", name="board", package="shop", depends_on=("model.shop.s",)
    )
    base, moved = {"exposures": {board.unique_id: board}}, {"config": {"schema": "finance"}}
    assert effects(against(base, **base, materialized={"s": "ephemeral"})) == {"board": "possible"}
    refiled = {"s": {**moved, "path": "models/finance/s.sql"}}
    assert effects(against(base, **base, overrides=refiled)) == {"board": "possible"}
    assert not against(base, **base, overrides={"s": moved}).changes  # by the target


def owned(**more):
    """A dashboard two models behind `on_x`, and a model with an owner on the way."""
    board = Exposure(
        unique_id="exposure.shop.board",
        name="board",
        package="shop",
        depends_on=("model.shop.top",),
        owner=Owner(name="Finance"),
    )
    models = {**MODELS, "middle": "select id from @on_x", "top": "select id from @middle", **more}
    overrides = {"middle": {"meta": {"owner": "Growth"}}}
    return make_project(models, CATALOG, overrides=overrides, exposures={board.unique_id: board})


def test_the_owners_behind_a_break_are_named_by_both_commands():
    found = review(Graph(owned()), Graph(owned(s="select id, y from @a")))
    what_if = simulate(Analysis(owned()), parse_scenario({"events": [{"drop": "s.x"}]}))
    for result in (found, what_if):
        stale = json.loads(result.report("json"))["stale"]
        assert [(each["name"], each["owners"], each["behind"]) for each in stale] == [
            *(("board", ["Finance"], "on_x"), ("middle", ["Growth"], "on_x"))
        ]
        assert "exposure board (Finance), behind on_x" in result.report()
        assert "**Goes stale:** exposure `board` (Finance)" in result.report("markdown")


def test_a_break_that_the_branch_repairs_leaves_nothing_stale():
    head = owned(s="select id, y from @a", on_x="select id from @star where y > 0")
    assert review(Graph(owned()), Graph(head)).simulation.stale == ()


def test_a_deleted_contract_is_a_finding():
    found = against(contract("id", "x", "y"))
    assert found.report().startswith("The contract of s is lost.")
    assert (found.lost_contracts, found.verdict) == (("s",), "possible")
