"""The SQL engines that tests run on. Each starts on loopback, and is gone when its block ends."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Engine:
    """One connection. `table(sql)` gives a statement's column names and rows, or raises `error`."""

    dialect: str
    table: Callable[[str], tuple[list[str], list[tuple]]]
    error: type[Exception]

    def rows(self, sql):
        return self.table(sql)[1]


@contextmanager
def duckdb_engine():
    import duckdb

    with duckdb.connect(config={"threads": 1}) as connection:
        yield Engine("duckdb", lambda sql: _fetched(connection.execute(sql)), duckdb.Error)


@contextmanager
def postgres_server():
    """Gives the port. The user and the database are both `postgres`."""
    programs, port = _postgres_programs(), _free_port()
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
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
            yield port
        finally:
            run("pg_ctl", "-m", "immediate", "--wait", "stop")


@contextmanager
def postgres_engine(port):
    import psycopg2

    with closing(psycopg2.connect(host="127.0.0.1", port=port, user="postgres")) as connection:
        connection.autocommit = True
        yield Engine("postgres", _through_cursor(connection), psycopg2.Error)


@contextmanager
def trino_server(home):
    """Gives the port. `home` holds Trino's `lib` and `plugin`. The one catalog is `memory`."""
    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="dbt_bcp_trino_") as name:
        folder = Path(name)
        shutil.copytree(home / "plugin/memory", folder / "plugin/memory")  # the rest load slowly
        (folder / "etc/catalog").mkdir(parents=True)
        (folder / "etc/catalog/memory.properties").write_text("connector.name=memory\n")
        settings = {
            "coordinator": "true",
            "node-scheduler.include-coordinator": "true",
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "discovery.uri": f"http://127.0.0.1:{port}",
            "plugin.dir": folder / "plugin",
        }
        lines = (f"{key}={value}\n" for key, value in settings.items())
        (folder / "etc/config.properties").write_text("".join(lines))
        command = [
            *("java", "-Xmx2G", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"),
            *("-cp", f"{home}/lib/*", "-Dconfig=etc/config.properties"),
            "io.trino.server.TrinoServer",
        ]
        log = folder / "server.log"
        with (
            log.open("w") as output,
            subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server,
        ):
            try:
                _wait_for_trino(server, port, log)
                yield port
            finally:
                server.kill()


@contextmanager
def trino_engine(port):
    import trino

    place = {"host": "127.0.0.1", "port": port, "catalog": "memory", "schema": "default"}
    with closing(trino.dbapi.connect(user="test", timezone="UTC", **place)) as connection:
        yield Engine("trino", _through_cursor(connection), trino.exceptions.TrinoQueryError)


@contextmanager
def spark_engine():
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with tempfile.TemporaryDirectory(prefix="dbt_bcp_spark_") as folder:
        settings = {
            "spark.master": "local[1]",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            # Small queries take longer to compile than to interpret.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.python.sql.dataFrameDebugging.enabled": "false",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": folder,
        }
        with SparkSession.builder.config(map=settings).getOrCreate() as session:

            def table(sql):
                frame = session.sql(sql)
                return frame.columns, [tuple(row) for row in frame.collect()]

            yield Engine("spark", table, PySparkException)


@contextmanager
def clickhouse_engine():
    from chdb.session import Session

    with Session() as session:

        def rows(sql):
            lines = session.query(sql, "JSONCompactEachRow").bytes().decode(errors="replace")
            return [tuple(json.loads(line)) for line in lines.split("\n") if line]

        rows("set output_format_json_quote_denormals = 1")  # or NaN would come as null
        yield Engine("clickhouse", lambda sql: ([], rows(sql)), RuntimeError)


def _through_cursor(connection):
    def table(sql):
        with closing(connection.cursor()) as cursor:
            cursor.execute(sql)
            return _fetched(cursor)

    return table


def _fetched(cursor):
    names = [column[0] for column in cursor.description or ()]
    return names, [tuple(row) for row in cursor.fetchall()] if names else []


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _postgres_programs():
    """Debian and Ubuntu keep the server's programs off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        raise RuntimeError("There is no initdb. Install PostgreSQL, or add its bin to the PATH.")
    return found[-1].parent


def _wait_for_trino(server, port, log):
    """It takes queries a little before it has a node to run them on."""
    deadline = time.monotonic() + 600
    while server.poll() is None and time.monotonic() < deadline:
        if "SERVER STARTED" in log.read_text():
            with trino_engine(port) as engine, suppress(engine.error):
                if engine.rows("select 1 from system.runtime.nodes where state = 'active'"):
                    return
        time.sleep(1)
    raise RuntimeError(f"Trino did not start:\n{log.read_text()[-3000:]}")
