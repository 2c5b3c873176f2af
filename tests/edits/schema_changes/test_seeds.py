"""Changes to a seed whose tests stand under `models`, as older projects have them."""

import json

import pytest

import dbt_bcp
from tests.dbt_runner import write_project

FILES = {
    "seeds/plans.csv": "id,Price,note\n1,30,x\n",
    "models/ids.sql": "select id from {{ ref('plans') }}",
    "macros/holds.sql": """
        {% test holds(model, condition) %}select * from {{ model }} where not {{ condition }}
        {% endtest %}
    """,
    "models/schema.yml": """
        models:
          - name: plans
            data_tests:
              - holds:
                  arguments: {condition: price > 0}
    """,
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("plans"), FILES)
    project.dbt("compile")
    return project


def renamed(project, column):
    data = {"events": [{"rename": f"plans.{column}", "to": "fee"}], "policy": "propagate"}
    return dbt_bcp.simulate(dbt_bcp.load(project.root), dbt_bcp.parse_scenario(data))


def test_a_test_in_the_wrong_section_follows_a_rename(compiled):
    result = renamed(compiled, "price")
    assert "fee > 0" in result.patch
    assert result.manual == ()


def test_a_test_that_was_not_compiled_is_left_to_a_person(compiled, tmp_path):
    project = compiled.copy_to(tmp_path / "plans")
    manifest = project.manifest()
    (test,) = (node for node in manifest["nodes"].values() if node["resource_type"] == "test")
    del test["compiled_code"]
    (project.root / "target/manifest.json").write_text(json.dumps(manifest))
    assert [edit.unique_id for edit in renamed(project, "price").manual] == [test["unique_id"]]


def test_the_header_shows_that_a_column_exists(compiled):
    assert renamed(compiled, "note").unmentioned == ()
    assert renamed(compiled, "absent").unmentioned == (0,)
