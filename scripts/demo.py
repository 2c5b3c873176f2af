"""A tour of dbt-bcp on a copy of the sample project. Exits 0 only if each step does what it says.

Run it with `make demo`. The copy stays in build/demo, to look at and play with.
"""

import json
import os
import re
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

    say("An order with a negative total arrives, and a payment by an unknown method.")
    run("dbt run-operation load_bad_row --args '{name: [negative_total, unknown_method]}'")
    run("dbt build", expect=1)
    show_the_stop(mart="fct_orders", mart_test="order_total_is_not_negative")

    say("fct_payments is incremental, so its test read only the rows that were to be merged.")
    test = show_the_stop(mart="fct_payments", mart_test="payment_method_is_known")
    batch = re.search(r"paid_at > \(select max\(paid_at\) from .*?\)", test["compiled_code"])
    require(batch, f"{test['name']} read the whole source")
    print(f"  It read the rows with  {batch[0]}")

    say("Without the generated tests both rows reach the marts. From there, find them again.")
    run("dbt build --exclude tag:dbt_bcp", expect=1)
    run("dbt-bcp why", expect=1)

    say("The same rules also run on their own, and each run is recorded.")
    run("dbt docs generate")  # a build leaves SQL only for what it ran, and `serve` needs all
    run("dbt-bcp check --quiet", expect=1)
    require_all_sql()

    folder = PROJECT.relative_to(REPOSITORY)
    say(f"The project, with its generated tests, is in {folder}. To see it in a browser:")
    print(f"$ {Path(sys.executable).with_name('dbt-bcp')} serve --project-dir {folder}")


def copy_the_sample():
    shutil.rmtree(PROJECT, ignore_errors=True)
    leftovers = shutil.ignore_patterns("target", "logs", "*.duckdb*")
    shutil.copytree(REPOSITORY / "sample_project", PROJECT, ignore=leftovers)


def show_the_stop(mart, mart_test):
    """Report and return the test that stopped the last build at a source, for `mart_test`."""
    manifest, results = artifact("manifest.json"), artifact("run_results.json")["results"]
    nodes = manifest["nodes"]

    def ended(status):
        return [r["unique_id"] for r in results if r["status"] == status]

    failed = [nodes[unique_id] for unique_id in ended("fail")]
    for test in failed:
        at_source = all(parent.startswith("source.") for parent in test["depends_on"]["nodes"])
        require("dbt_bcp" in test["tags"], f"{test['name']} failed, and is not a generated test")
        require(at_source, f"{test['name']} failed, and is not on a source")
    test = next((test for test in failed if mart_test in test["meta"]["dbt_bcp_origins"]), None)
    require(test, f"no failing source test protects {mart_test}")

    parents = test["depends_on"]["nodes"]
    below = descendants(parents, manifest["child_map"]).intersection(ended("skipped"))
    spared = sorted(nodes[each]["name"] for each in below if each.startswith("model."))
    require(mart in spared, f"the bad row reached {mart}")
    print(f"  Stopped at the source  {', '.join(p.split('.', 2)[2] for p in parents)}")
    print(f"  by the generated test  {test['name']}")
    print(f"  which protects         {', '.join(test['meta']['dbt_bcp_origins'])}")
    print(f"  The row never reached  {', '.join(spared)}")
    return test


def require_all_sql():
    nodes = artifact("manifest.json")["nodes"].values()
    lacking = [node["name"] for node in nodes if node["raw_code"] and not node.get("compiled_code")]
    require(not lacking, f"the manifest has no SQL for {', '.join(lacking)}")


def descendants(unique_ids, child_map):
    children = {child for unique_id in unique_ids for child in child_map[unique_id]}
    return children | descendants(children, child_map) if children else set()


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
