"""The tags go into `dbt_project.yml`, and come out of it byte for byte."""

import pytest
from msgspec.structs import replace

from dbt_bcp.edits.skip_tags import current_tags, project_yaml, remove_tags, set_tags
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.errors import BcpError
from tests.projects import generic, make_project

SKIP = ["dbt_bcp_skip"]
FQNS = [
    ("shop", "marts", "one"),
    ("shop", "marts", "two"),
    ("shop", "no"),
    ("shop", "2024", "a: #b {{ c }} é"),
    ("package", "one"),
]
FILES = {
    "none": "name: shop\n\n# the end\n",
    "block scalar": "name: shop\non-run-end: |\n  select 1\n",
    "null": "name: shop\ndata_tests:  # later\nvars: {a: 1}\n",
    "empty": "name: shop\ndata_tests: {}\n",
    "null package": "name: shop\ndata_tests:\n  shop:\n    # +severity: warn\nvars:\n",
    "old key": "tests:\n    +severity: \"{{ env_var('S', 'warn') }}\"  # why\nname: shop\n",
    "flow": "name: shop\ndata_tests: {shop: {+severity: warn}}\n",
    "entries": """name: shop
data_tests:
  shop:
    +tags: nightly
    marts:
      one:
        +severity: warn  # flaky
      two:
        tags:
          - slow
    "no": {+tags: [a]}
  package:
    one:
""",
}
SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "unended": lambda text: text.rstrip("\n").encode(),
}


def opened(tmp_path, content):
    (tmp_path / "dbt_project.yml").write_bytes(content)
    tests = [generic("unique", "t", "a", name=f"t{n}", fqn=fqn) for n, fqn in enumerate(FQNS)]
    project = make_project({}, {"t": None}, tests, root=tmp_path)
    return project, Workspace(project)


def skipped(project, files):
    tags = current_tags(project, project_yaml(files))
    return {project.tests[uid].fqn: sorted(found) for uid, found in tags.items() if found}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_tags_come_and_go(name, saved, tmp_path):
    original = SAVED[saved](FILES[name])
    project, files = opened(tmp_path, original)
    for wanted in (
        dict.fromkeys(FQNS[:1], SKIP),
        dict.fromkeys(FQNS[1:], SKIP),
        {fqn: ["dbt_bcp_passed_1", *SKIP] for fqn in FQNS},
        dict.fromkeys(FQNS[::2], SKIP),
    ):
        set_tags(files, project, wanted)
        once = project_yaml(files).content
        set_tags(files, project, wanted)
        assert (skipped(project, files), project_yaml(files).content) == (wanted, once)
        assert once.count(b"\r\n") == (once.count(b"\n") if saved == "windows" else 0)
    remove_tags(files)
    assert project_yaml(files).content == original


def test_what_is_written(tmp_path):
    project, files = opened(tmp_path, b"name: shop\n")
    set_tags(files, replace(project, dbt_version=(1, 7)), dict.fromkeys(FQNS[:3], SKIP))
    assert project_yaml(files).text == (
        "name: shop\n"
        "tests:  # added by dbt-bcp\n"
        "  shop:\n"
        "    marts:\n"
        "      one: {+tags: [dbt_bcp_skip]}\n"
        "      two: {+tags: [dbt_bcp_skip]}\n"
        '    "no": {+tags: [dbt_bcp_skip]}\n'
    )
    files.rewrite("dbt_project.yml", lambda text: text + "  +severity: warn\n")
    remove_tags(files)
    assert project_yaml(files).get((0, "tests")) == {"+severity": "warn"}


def test_a_tag_on_a_whole_folder_is_replaced(tmp_path):
    project, files = opened(tmp_path, b"data_tests:\n  shop:\n    +tags: dbt_bcp_skip\n")
    assert len(skipped(project, files)) == 4
    set_tags(files, project, {FQNS[0]: SKIP})
    assert skipped(project, files) == {FQNS[0]: SKIP}


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("data_tests: null", "without a trace"),
        ("data_tests: {shop: {marts: {one: {+tags: slow}}}}", "not a list"),
        ("data_tests: &all {+severity: warn}\nunit_tests: *all", "anchor"),
    ],
)
def test_what_cannot_be_edited_is_refused(section, words, tmp_path):
    project, files = opened(tmp_path, f"name: shop\n{section}\n".encode())
    with pytest.raises(BcpError, match=words):
        set_tags(files, project, {FQNS[0]: SKIP})
