"""`propagate --own-files` and `--remove` on the sample project."""

import shutil
import subprocess

import pytest

from tests.cli.command import bcp, files_of


def run(project, command, status=0):
    done = bcp(project, *command.split())
    assert done.status == status, done.err
    return done


def test_remove_needs_no_manifest_and_its_diff_is_what_it_does(sample, tmp_path):
    before = files_of(sample)
    run(sample, "propagate --write")
    run(sample, "skip --write")
    shutil.rmtree(sample.target)
    sample.write(broken := {"models/broken.yml": b"a: [", "dbt_bcp.yml": b"no: such key"})
    written, patched = files_of(sample), sample.copy_to(tmp_path / "patched")
    assert "would change" in run(sample, "propagate --remove --check", 1).out
    patch = run(sample, "propagate --remove --diff").out
    assert files_of(sample) == written

    subprocess.run(["git", "apply"], input=patch.encode(), cwd=patched.root, check=True)
    report = run(sample, "propagate --remove --format json").json
    assert files_of(sample) == files_of(patched) == before | broken
    changed = {name for name in written if written[name] != (before | broken).get(name)}
    assert {file["path"] for file in report["files"]} == changed > {"dbt_project.yml"}
    assert run(sample, "propagate --remove --check").out == "There is nothing to remove.\n"


def test_what_is_removed_can_be_written_again_without_a_compile(sample):
    run(sample, "propagate --write")
    written = files_of(sample)
    run(sample, "skip --write")
    run(sample, "propagate --remove")
    run(sample, "propagate --write")
    assert files_of(sample) == written


def test_macros_that_the_user_relies_on_are_left_and_named(sample):
    run(sample, "propagate --write")
    sample.write({"models/mine.yml": "models: [{name: m, tests: [bcp_key_rule]}]"})
    left = run(sample, "propagate --remove --format json").json["left"]
    assert left == ["macros/dbt_bcp_tests.sql"]
    assert left[0] in files_of(sample)


@pytest.mark.parametrize("option", ["--select fct_orders", "--no-strict", "--own-files"])
def test_remove_is_never_partial(sample, option):
    assert "Leave out --" in run(sample, f"propagate --remove {option}", 2).err


def test_switching_layouts_moves_the_tests_and_skip_counts_them_in_either(sample):
    before = files_of(sample)
    run(sample, "propagate --write")
    in_yaml, skipped = files_of(sample), run(sample, "skip --list").out
    generated = run(sample, "propagate --write --own-files --format json").json["generated"]
    assert files_of(sample).items() >= before.items()
    assert files_of(sample).keys() - before.keys() >= {test["path"] for test in generated}
    assert all(test["name"].encode() in b"".join(in_yaml.values()) for test in generated)
    assert run(sample, "skip --list").out == skipped

    run(sample, "propagate --check", 1)
    sample.write(config := {"dbt_bcp.yml": b"propagate: {own_files: true}"})
    run(sample, "propagate --check")
    run(sample, "propagate --write --no-own-files")
    assert files_of(sample) == in_yaml | config


def test_a_conflict_that_keeps_dbt_from_compiling_is_mended_first(sample):
    run(sample, "propagate --write --own-files")
    written, manifest = files_of(sample), (sample.target / "manifest.json").read_bytes()
    name = min(name for name in written if name.startswith("tests/dbt_bcp/"))
    sample.write({name: b"<<<<<<< a\n{{ config(dbt_bcp_origins\n=======\n>>>>>>> b\n"})
    (sample.target / "manifest.json").unlink()
    conflicted = files_of(sample)
    run(sample, "propagate --check --own-files", 2)
    assert files_of(sample) == conflicted

    refusal = run(sample, "propagate --write --own-files", 2).err
    assert name in refusal
    assert "run `dbt compile`, then this again" in refusal
    assert name not in files_of(sample)
    (sample.target / "manifest.json").write_bytes(manifest)
    run(sample, "propagate --write --own-files")
    assert files_of(sample) == written


def test_the_users_comments_among_the_tools_lines_stay(sample):
    before = files_of(sample)
    run(sample, "propagate --write")
    run(sample, "skip --write")
    commented = ("dbt_project.yml", "models/staging/_sources.yml")
    for name in commented:
        text = (sample.root / name).read_text()
        (sample.root / name).write_text(text.replace("by dbt-bcp\n", "by dbt-bcp\n  # mine\n", 1))
    run(sample, "propagate --remove")
    after = files_of(sample)
    assert all(after[name].count(b"# mine") == 1 for name in commented)
    assert {name: text.replace(b"  # mine\n", b"") for name, text in after.items()} == before


@pytest.mark.parametrize("flag", ["--check", "--remove"])
def test_a_key_that_a_merge_doubled_is_named(sample, flag):
    run(sample, "propagate --write")
    path, table = sample.root / "models/staging/_sources.yml", "      - name: orders\n"
    path.write_text(path.read_text().replace(table, f"{table}        columns: [{{name: id}}]\n", 1))
    assert "has `columns` twice in one entry" in run(sample, f"propagate {flag}", 2).err
