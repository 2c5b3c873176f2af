"""The sample project on other warehouses. Each fixture gives the environment that selects one."""

import os
import shutil
import socket
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def postgres():
    """A server of its own, on loopback, which is gone afterwards."""
    if find_spec("psycopg2") is None:
        pytest.skip("dbt-postgres is not installed: run `make test-postgres`")
    programs = _postgres_programs()
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Not under pytest's folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="dbt_bcp_postgres_") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            command = [programs / program, "-D", "data", *args]
            subprocess.run(command, cwd=folder, user=user, check=True)

        run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "-o", settings, "-l", "server.log", "--wait", "start")
        try:
            yield {
                "DBT_TARGET": "postgres",
                "SHOP_POSTGRES_PORT": str(port),
                "SHOP_POSTGRES_USER": "postgres",
                "SHOP_POSTGRES_DATABASE": "postgres",
            }
        finally:
            run("pg_ctl", "-m", "immediate", "--wait", "stop")


@pytest.fixture(scope="session")
def spark():
    """Spark runs inside each dbt process, and keeps its tables in the project's folder."""
    if find_spec("pyspark") is None:
        pytest.skip("dbt-spark is not installed: run `make test-spark`")
    return {"DBT_TARGET": "spark", "SPARK_LOCAL_IP": "127.0.0.1"}


def _postgres_programs():
    """Debian and Ubuntu keep the server's programs off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.fail("There is no initdb. Install PostgreSQL, or add its bin folder to the PATH.")
    return found[-1].parent
