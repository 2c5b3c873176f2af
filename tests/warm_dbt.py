"""Starts dbt as a fork of a process that has imported it, which saves seconds on each run."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["preloaded_dbt"])


def run_dbt(args, cwd, env) -> subprocess.CompletedProcess:
    """As `subprocess.run(["dbt", *args])` would, with its output captured."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _FORKS.Process(target=_main, args=([*map(str, args)], cwd, env, outputs))
        process.start()
        process.join()
        texts = (output.read_text(encoding="utf-8") for output in outputs)
        return subprocess.CompletedProcess(args, process.exitcode, *texts)


def _main(args, cwd, env, outputs):
    from dbt.cli.main import cli

    for descriptor, output in enumerate(outputs, start=1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["dbt", *args]
    cli()
