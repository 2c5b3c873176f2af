"""A tour of dbt-bcp on a copy of the sample project. Exits 0 only if each step does what it says.

Run it with `make demo`. The copy stays in build/demo, to look at and play with.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PROJECT = REPOSITORY / "build" / "demo"

# Without the user's own DBT_TARGET and the like, which could lead to a real warehouse.
ENVIRONMENT = {
    **{key: value for key, value in os.environ.items() if not key.startswith(("DBT_", "SHOP_"))},
    "DO_NOT_TRACK": "1",
}


def main():
    copy_the_sample()

    say("Load the raw tables and build the project. Its rules are tested on the marts.")
    run("dbt run-operation load_sources")
    run("dbt build")

    say("Move those tests back to the sources.")
    run("dbt compile")
    run("dbt-bcp propagate --write")

    say("The payment provider renames a column. Staging absorbs it, in a macro's argument.")
    run("dbt compile")
    rename = "dbt-bcp simulate --rename shop.payments.amount_cents=cents"
    run(f"{rename} --diff", expect=1)
    require(statuses(rename) == {"stg_payments": "absorbed"}, "the rename went past staging")

    say("Support wants to drop a column. A mart objects, so nothing is written.")
    drop = "dbt-bcp simulate --drop shop.refunds.amount --policy propagate --apply"
    run(drop, expect=1)
    require(statuses(drop).get("fct_refunds") == "vetoed", "fct_refunds did not veto the drop")

    say("An order with a negative total arrives.")
    run("dbt run-operation load_bad_row --args '{name: negative_total}'")
    run("dbt build", expect=1)
    show_the_stop(mart="fct_orders", mart_test="order_total_is_not_negative")

    say(f"The project, with its generated tests, is in {PROJECT.relative_to(REPOSITORY)}.")


def copy_the_sample():
    shutil.rmtree(PROJECT, ignore_errors=True)
    leftovers = shutil.ignore_patterns("target", "logs", "*.duckdb*")
    shutil.copytree(REPOSITORY / "sample_project", PROJECT, ignore=leftovers)


def show_the_stop(mart, mart_test):
    """Report where the last build stopped; it must be at a source, on behalf of `mart_test`."""
    nodes = artifact("manifest.json")["nodes"]
    results = artifact("run_results.json")["results"]

    def ended(status):
        return [nodes.get(r["unique_id"]) for r in results if r["status"] == status]

    protected = []
    for test in ended("fail"):
        parents = test["depends_on"]["nodes"]
        at_source = all(parent.startswith("source.") for parent in parents)
        require("dbt_bcp" in test["tags"], f"{test['name']} failed, and is not a generated test")
        require(at_source, f"{test['name']} failed, and is not on a source")
        origins = test["meta"]["dbt_bcp_origins"]
        protected += origins
        print(f"  Stopped at the source  {', '.join(p.split('.', 2)[2] for p in parents)}")
        print(f"  by the generated test  {test['name']}")
        print(f"  which protects         {', '.join(origins)}")

    spared = sorted(n["name"] for n in ended("skipped") if n and n["resource_type"] == "model")
    require(mart_test in protected, f"no failing source test protects {mart_test}")
    require(mart in spared, f"the bad row reached {mart}")
    print(f"  The row never reached  {', '.join(spared)}")


def statuses(command):
    """What each model does about a simulated change."""
    program, *args = shlex.split(command)
    executable = Path(sys.executable).with_name(program)
    done = subprocess.run(
        [executable, *args, "--format", "json"],
        cwd=PROJECT,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    impacts = json.loads(done.stdout)["impacts"]
    return {i["name"]: i["status"] for i in impacts if i["resource_type"] == "model"}


def run(command, expect=0):
    """Run a command in the project. dbt's log is shown only if the exit status is a surprise."""
    print(f"$ {command}", flush=True)
    program, *args = shlex.split(command)
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *args],
        cwd=PROJECT,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if program == "dbt" else None,
        encoding="utf-8",
        check=False,
    )
    require(
        done.returncode == expect,
        f"`{command}` exited {done.returncode}, not {expect}\n{done.stdout or ''}",
    )


def artifact(name):
    return json.loads((PROJECT / "target" / name).read_bytes())


def say(text):
    print(f"\n== {text}")


def require(condition, problem):
    if not condition:
        sys.exit(f"The demo failed: {problem}")


if __name__ == "__main__":
    main()
