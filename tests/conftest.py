"""Fixtures and settings for the whole suite."""

import gc
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from dbt_bcp.errors import RAISE_INTERNAL_ERRORS
from tests.dbt_runner import DbtProject, copy_sample

# Subprocesses inherit it. Its name does not begin with DBT_, since tests hide those from them.
os.environ[RAISE_INTERNAL_ERRORS] = "1"

# These modules make the processes that tests start quicker.
_PATHS = (Path(__file__).parent / "startup", os.getenv("PYTHONPATH"))
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, _PATHS)))

# Terms and syntax trees are many and small, so the default setting collects all the time.
gc.set_threshold(50_000)

# The same examples on every run, and no result that depends on the machine's speed.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests stay to the end, so no collection need visit them


def pytest_sessionfinish():
    gc.freeze()  # pytest collects several times as it ends


@pytest.fixture(scope="session")
def built_sample(tmp_path_factory) -> DbtProject:
    """The sample project: loaded, built, compiled and with a catalog. Shared, so only read it."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    root = shared / "built_sample"
    with FileLock(shared / "built_sample.lock"):
        if not root.exists():
            project = copy_sample(tmp_path_factory.mktemp("building") / "sample")
            project.dbt("run-operation", "load_sources")
            project.dbt("build", "--warn-error")
            project.dbt("docs", "generate")  # compiles, and writes the catalog
            shutil.move(project.root, root)
    return DbtProject(root)


@pytest.fixture
def sample_with_catalog(built_sample, tmp_path) -> DbtProject:
    """A private copy of the built sample project."""
    return built_sample.copy_to(tmp_path / "sample_with_catalog")


@pytest.fixture
def sample(built_sample, tmp_path) -> DbtProject:
    """A private copy of the built sample project, without a catalog."""
    project = built_sample.copy_to(tmp_path / "sample")
    (project.target / "catalog.json").unlink()
    return project
