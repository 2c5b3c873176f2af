"""Two branches each regenerate, git merges them, and regenerating settles the conflicts."""

import random
import subprocess

import pytest

from dbt_bcp import BcpError, plan_removal
from dbt_bcp.edits.generated_tests.repairs import repairs
from dbt_bcp.edits.skip_tags import set_tags
from dbt_bcp.edits.transaction import apply_edits
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.project.jinja.parser import parse_template
from tests.edits.generated_tests.sources import PROJECT, SOURCES, names_in, project_in
from tests.written_rules import derived, files_under, generate, write

MACROS = "macros/dbt_bcp_tests.sql"


def git(root, *words):
    settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *settings, *words], cwd=root, capture_output=True).returncode


def merged(root, base, ours, theirs, style="merge"):
    """Each of the three makes its branch's edits. Returns whether git found a conflict."""
    git(root, "init", "--initial-branch=ours")
    for switch, edit in ((["-c", "ours"], base), (["-c", "theirs"], theirs), (["ours"], ours)):
        git(root, "switch", *switch)
        edit()
        git(root, "add", "--all")
        assert git(root, "commit", "--allow-empty", "--message=edit") == 0
    return git(root, "-c", f"merge.conflictStyle={style}", "merge", "--no-commit", "theirs") == 1


def random_rules(project, rng):
    stated = [f"{column} {sql}" for column in "ab" for sql in ("is null", f"< {rng.randrange(3)}")]
    return [
        derived(project, table, violation, origins=(f"origin_{rng.randrange(3)}",))
        for table in ("raw.orders", "raw.customers")
        for violation in stated
        if rng.random() < 0.7
    ]


@pytest.mark.parametrize("own_files", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_regenerating_settles_a_merge(tmp_path, seed, own_files):
    project, rng = project_in(tmp_path), random.Random(seed)
    before = files_under(tmp_path)

    def regenerate():
        write(project, random_rules(project, rng), own_files=own_files)

    assert merged(tmp_path, *[regenerate] * 3, style=rng.choice(["merge", "diff3"]))
    if seed % 2:  # as when dbt must compile first
        apply_edits(repairs(project), tmp_path)
        files = Workspace(project)
        for name in files_under(tmp_path):
            assert not files.mentions(name, "<<<<<<<")
            assert parse_template(files.text(name)) if name.endswith("sql") else files.yaml(name)
    write(project, rules := random_rules(project, rng), own_files=own_files)
    assert names_in(tmp_path) == {test.name for test in generate(project, rules)}
    assert write(project, rules, own_files=own_files) == ()
    plan_removal(tmp_path).write()
    assert files_under(tmp_path) == before


def test_a_conflict_in_the_users_lines_is_left_to_them(tmp_path):
    project = project_in(tmp_path)

    def edit(word):
        write(project, [derived(project, "raw.orders", f"s = '{word}'")])
        (tmp_path / SOURCES).write_text((tmp_path / SOURCES).read_text() + f"# {word}\n")

    assert merged(tmp_path, lambda: None, lambda: edit("ours"), lambda: edit("theirs"))
    before = files_under(tmp_path)
    assert repairs(project) == ()
    for command in (lambda: write(project, []), plan_removal(tmp_path).write):
        with pytest.raises(BcpError, match=r"sources\.yml has a merge conflict"):
            command()
    assert files_under(tmp_path) == before


def test_a_conflict_among_the_skip_tags_takes_them_all_off(tmp_path):
    project = project_in(tmp_path)

    def tag(name):
        set_tags(files := Workspace(project), project, {("shop", name): ["dbt_bcp_skip"]})
        apply_edits(files.edits(), tmp_path)

    assert merged(tmp_path, lambda: tag("a"), lambda: tag("b"), lambda: tag("c"))
    assert [edit.after for edit in repairs(project)] == [PROJECT.encode()]
    plan_removal(tmp_path).write()
    assert (tmp_path / "dbt_project.yml").read_text() == PROJECT


@pytest.mark.parametrize("damage", ["conflict", "deleted"])
def test_the_macros_are_restored(tmp_path, damage):
    project = project_in(tmp_path)
    write(project, [derived(project, "raw.orders", "n < 0")])
    whole = (tmp_path / MACROS).read_bytes()
    (tmp_path / MACROS).unlink()
    if damage == "conflict":
        (tmp_path / MACROS).write_bytes(b"<<<<<<< a\n%b=======\n%b>>>>>>> b\n" % (whole, whole))
    assert [edit.after for edit in repairs(project)] == [whole]
