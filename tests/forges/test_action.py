"""action.yml, and the workflows that the manual offers for copying."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
GUIDE = (ROOT / "docs/guides/guard-pull-requests.md").read_text(encoding="utf-8")
PAGE = (ROOT / "docs/reference/ci.md").read_text(encoding="utf-8")
WORKFLOW, GITLAB, *FRAGMENTS = re.findall(r"^```yaml\n(.*?)^```", GUIDE + PAGE, re.S | re.M)
MIGRATIONS = (ROOT / "docs/reference/migrations.md").read_text(encoding="utf-8")
APPLICATION = re.search(r"^```yaml\n(name: .*?)^```", MIGRATIONS, re.S | re.M)[1]
APPLICATION_STEPS = yaml.safe_load(APPLICATION)["jobs"]["migrations"]["steps"]
PLACEHOLDER = "OWNER/dbt-bcp@REF"


def test_the_docs_use_and_describe_the_actions_inputs():
    steps = yaml.safe_load(WORKFLOW)["jobs"]["impact"]["steps"]
    (step,) = [step for step in steps if step.get("uses") == PLACEHOLDER]
    assert "state" in step["with"]
    assert set(step["with"]) <= set(ACTION["inputs"])
    tables = (page.partition("| Input |")[2].partition("\n\n")[0] for page in (PAGE, MIGRATIONS))
    described = re.findall(r"^\| `(.+?)`", "\n".join(tables), re.M)
    assert sorted(described) == sorted(ACTION["inputs"])


def test_the_workflow_for_migrations_uses_the_actions_inputs():
    (step,) = [step for step in APPLICATION_STEPS if step.get("uses") == PLACEHOLDER]
    assert {"manifest", "migration"} <= set(step["with"]) <= set(ACTION["inputs"])


def test_the_gitlab_job_is_a_list_of_commands():
    script = yaml.safe_load(GITLAB)["dbt-bcp"]["script"]
    assert all(isinstance(line, str) for line in script)
    assert subprocess.run(["bash", "-n", "-c", "\n".join(script)]).returncode == 0


def test_inputs_reach_scripts_through_the_environment_only():
    steps = ACTION["runs"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    passed = re.findall(r"inputs\.([\w-]+)", str([step.get("env") for step in steps]))
    assert set(passed) == set(ACTION["inputs"])


def arguments_for(tmp_path, **inputs):
    step = ACTION["runs"]["steps"][-1]
    command = tmp_path / "dbt-bcp"
    command.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\nexit 1\n')
    command.chmod(0o755)
    env = {
        **dict.fromkeys(step["env"], ""),
        "PATH": os.environ["PATH"],
        "COMMAND": str(command),
        **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
    }
    shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(shell, env=env, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1
    return done.stdout.splitlines()


def test_a_manifest_needs_no_project_folder(tmp_path):
    given = {"project_dir": ".", "manifest": "m.json", "migration": "a b.sql\nc.sql\n"}
    expected = ["comment", "--manifest=m.json", "--migration=a b.sql", "--migration=c.sql"]
    assert arguments_for(tmp_path, **given) == expected


def test_inputs_become_arguments_and_the_status_is_kept(tmp_path):
    given = {"state": 'my "base" $(echo x) *', "renamed": "orders.a=b\r\n\n  orders.c d=e\n"}
    assert arguments_for(tmp_path, **given) == [
        "comment",
        '--state=my "base" $(echo x) *',
        "--renamed=orders.a=b",
        "--renamed=orders.c d=e",
    ]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflows_pass_actionlint(tmp_path):
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows / "page.yml").write_text(WORKFLOW.replace(PLACEHOLDER, "./"))
    (workflows / "application.yml").write_text(APPLICATION.replace(PLACEHOLDER, "./"))
    steps = [step for fragment in FRAGMENTS for step in yaml.safe_load(fragment)]
    rest = {"on": "push", "jobs": {"fragments": {"runs-on": "ubuntu-latest", "steps": steps}}}
    (workflows / "fragments.yml").write_text(yaml.safe_dump(rest))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
