"""What earlier releases wrote is kept as it is, moved, and removed."""

from textwrap import indent

import pytest

from dbt_bcp import plan_removal
from dbt_bcp.edits.generated_tests.in_force import faults
from dbt_bcp.edits.generated_tests.repairs import repairs
from dbt_bcp.edits.generated_tests.writes import plan_writes
from tests.dbt_runner import DbtProject
from tests.edits.generated_tests.sources import LONG, PLAIN, PROJECT, SOURCES, names_in, project_in
from tests.written_rules import derived, files_under, generate, write

OWN_YAML = "models/_dbt_bcp.yml"
HEADER = """\
# Written by dbt-bcp for what no other file describes. dbt allows a model only one entry,
# so add your own descriptions and tests here, or move the whole entry to another file.
version: 2
models:
"""
MODEL = "  - name: stg  # added by dbt-bcp\n"
COLUMNS = f"""\
columns:
  - name: id  # added by dbt-bcp
    data_tests:
      - not_null:
          name: NAME
          description: id is not null where {LONG}
          config:
            where: {LONG}
            severity: error
            tags: [dbt_bcp]
            meta:
              dbt_bcp_origins: [origin]
"""
SINGULAR = f"""\
{{# Written by dbt-bcp, which overwrites any changes. #}}
{{{{ config(
    severity='error',
    tags=['dbt_bcp'],
    meta={{'dbt_bcp_origins': ['origin']}}
) }}}}

-- id is not null where {LONG}
select *
from {{{{ source('raw', 'customers') }}}}
where {LONG} and id is null
"""


def rules(project, **fields):
    places = ("raw.orders", "stg", "raw.customers")
    return [derived(project, on, "id is null", LONG, **fields) for on in places]


@pytest.fixture
def project(tmp_path):
    overrides = {"customers": {"yaml_package": "lib"}, "stg": {"yaml_path": OWN_YAML}}
    project = project_in(tmp_path, overrides=overrides)
    source, model, packaged = (generate(project, [rule])[0] for rule in rules(project))
    on_source = indent(COLUMNS.replace("NAME", source.name), " " * 8)
    DbtProject(tmp_path).write(
        {
            SOURCES: PLAIN.replace("orders\n", f"orders\n{on_source}"),
            OWN_YAML: HEADER + MODEL + indent(COLUMNS.replace("NAME", model.name), " " * 4),
            packaged.path: SINGULAR,
        }
    )
    return project


def test_it_is_up_to_date(project):
    assert write(project, rules(project)) == ()


def test_a_test_that_changes_takes_the_short_form_and_keeps_its_name(project):
    names = names_in(project.root)
    assert len(write(project, rules(project, origins=("origin", "other")))) == 3
    assert names_in(project.root) == names
    assert b"severity" not in b"".join(files_under(project.root).values())


def test_a_new_origin_leaves_a_generic_test_in_force(project):
    tests = generate(project, rules(project, origins=("origin", "other"))[:1])
    (project.root / "manifest.json").touch()
    assert "out of date" not in str(faults(project, tests, plan_writes(project, tests)))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_removal_restores_every_byte(project, line_end):
    for name, content in files_under(project.root).items():
        (project.root / name).write_bytes(content.replace(b"\n", line_end))
    plan_removal(project.root).write()
    original = {"dbt_project.yml": PROJECT.encode(), SOURCES: PLAIN.encode()}
    assert files_under(project.root) == {k: v.replace(b"\n", line_end) for k, v in original.items()}


def test_an_empty_key_with_a_comment_was_the_users(project):
    file = project.root / SOURCES
    file.write_text(file.read_text().replace("columns:", "columns:  # to do"))
    plan_removal(project.root).write()
    assert file.read_text() == PLAIN.replace("orders\n", "orders\n        columns:  # to do\n")


def test_an_entry_gives_way_to_the_users(project):
    names, mine = names_in(project.root), "models:\n  - name: stg\n    description: Mine\n"
    (project.root / "models/stg.yml").write_text(mine)
    assert [(edit.path.as_posix(), edit.after) for edit in repairs(project)] == [(OWN_YAML, None)]
    write(project, rules(project))
    assert names_in(project.root) == names
    assert OWN_YAML not in files_under(project.root)
    assert (project.root / "models/stg.yml").read_text().startswith(mine)


def test_of_two_entries_that_a_merge_has_left_one_stays(project):
    text = (project.root / OWN_YAML).read_text()
    (project.root / OWN_YAML).write_text(text + text.removeprefix(HEADER))
    assert [edit.after for edit in repairs(project)] == [text.encode()]


def test_an_entry_that_the_user_has_added_to_stays(project):
    file = project.root / OWN_YAML
    file.write_text(file.read_text().replace(MODEL, f"{MODEL}    description: Mine\n"))
    (project.root / "models/stg.yml").write_text("models: [{name: stg}]")
    assert repairs(project) == ()
    plan_removal(project.root).write()
    assert file.read_text() == f"{HEADER}{MODEL}    description: Mine\n"
