"""The main job on the sample project, with real dbt before and after."""

import json
from types import SimpleNamespace

import pytest

from tests.cli.command import files_of
from tests.dbt_runner import load_bad_rows


@pytest.fixture(scope="module")
def written(built_sample, tmp_path_factory):
    project = built_sample.copy_to(tmp_path_factory.mktemp("written") / "sample")
    (project.target / "catalog.json").unlink()
    report = json.loads(project.bcp("propagate", "--write", "--format", "json").stdout)
    files = files_of(project)
    build = project.dbt("build", "--warn-error")
    return SimpleNamespace(project=project, report=report, files=files, build=build)


def test_the_generated_tests_pass_without_a_warning(written):
    generated = {test["name"] for test in written.report["generated"]}
    assert len(generated) > 10
    assert generated <= written.build.names("pass")


def test_a_second_compile_and_write_change_nothing(written):
    written.project.dbt("compile")
    again = json.loads(written.project.bcp("propagate", "--write", "--format", "json").stdout)
    assert again == {**written.report, "files": []}
    assert files_of(written.project) == written.files


def test_dbt_skips_the_models_that_the_report_says_it_will(written, tmp_path):
    """The rows break a test with one parent, a test with two, and a test of a batch."""
    project = written.project.copy_to(tmp_path / "sample")
    load_bad_rows(project, "zero_quantity", "refund_above_total", "unknown_method")
    build = project.dbt("build", check=False)
    failed = [test for test in written.report["generated"] if test["name"] in build.names("fail")]
    skipped = {
        unique_id
        for unique_id, result in build.results.items()
        if result.status == "skipped" and unique_id.startswith("model.")
    }
    assert {len(test["reads"]) for test in failed} == {1, 2}
    assert {test["name"] for test in failed} == build.names("fail")
    assert {model for test in failed for model in test["skips"]} == skipped
    assert "model.shop.fct_payments" in skipped
    assert project.sql("select * from fct_payments where payment_id = 908") == []
