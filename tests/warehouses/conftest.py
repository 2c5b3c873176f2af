"""Fixtures for each warehouse: `NAME_engine` runs SQL, and `NAME` is the sample's environment.

A test that takes `engine` runs on all of them. Any other needs the warehouse's marker.
"""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.warehouses import engines


def _needs(module, warehouse):
    if find_spec(module) is None:
        pytest.skip(f"{module} is not installed: run `make test-{warehouse}`")


@pytest.fixture(
    scope="session",
    params=[
        "duckdb",
        *(
            pytest.param(name, marks=getattr(pytest.mark, name))
            for name in ("postgres", "clickhouse", "trino", "spark")
        ),
    ],
)
def engine(request):
    return request.getfixturevalue(f"{request.param}_engine")


@pytest.fixture(scope="session")
def duckdb_engine():
    with engines.duckdb_engine() as engine:
        yield engine


@pytest.fixture(scope="session")
def postgres_port():
    _needs("psycopg2", "postgres")
    with engines.postgres_server() as port:
        yield port


@pytest.fixture(scope="session")
def postgres_engine(postgres_port):
    with engines.postgres_engine(postgres_port) as engine:
        yield engine


@pytest.fixture(scope="session")
def postgres(postgres_port):
    return {
        "DBT_TARGET": "postgres",
        "SHOP_POSTGRES_PORT": str(postgres_port),
        "SHOP_POSTGRES_USER": "postgres",
        "SHOP_POSTGRES_DATABASE": "postgres",
    }


@pytest.fixture(scope="session")
def trino_port():
    _needs("trino", "trino")
    if "TRINO_HOME" not in os.environ:
        pytest.skip("TRINO_HOME does not name a Trino server's folder: run `make test-trino`")
    with engines.trino_server(Path(os.environ["TRINO_HOME"]).resolve()) as port:
        yield port


@pytest.fixture(scope="session")
def trino_engine(trino_port):
    with engines.trino_engine(trino_port) as engine:
        yield engine


@pytest.fixture(scope="session")
def trino(trino_port):
    return {"DBT_TARGET": "trino", "SHOP_TRINO_PORT": str(trino_port)}


@pytest.fixture(scope="session")
def spark_engine():
    _needs("pyspark", "spark")
    with engines.spark_engine() as engine:
        yield engine


@pytest.fixture(scope="session")
def spark():
    """Spark runs inside each dbt process, and keeps its tables in the project's folder."""
    _needs("pyspark", "spark")
    return {"DBT_TARGET": "spark", "SPARK_LOCAL_IP": "127.0.0.1"}


@pytest.fixture(scope="session")
def clickhouse_engine():
    _needs("chdb", "clickhouse")
    with engines.clickhouse_engine() as engine:
        yield engine
