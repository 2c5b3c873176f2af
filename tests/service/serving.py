"""Starting the service for a test."""

import contextlib
import os
import signal
import subprocess
import sys

from starlette.testclient import TestClient

from dbt_bcp.api.analysis import Analysis, load
from dbt_bcp.api.store import open_store
from dbt_bcp.service.app import create_app
from dbt_bcp.service.context import Service
from dbt_bcp.service.guard import Access
from dbt_bcp.service.live import LiveProject


def client_for(project, store=None, access=None):
    """A client of the application itself: no socket is opened."""
    live = LiveProject(lambda: load(project.root))
    app = create_app(Service(live, open_store(project.root, store), access or Access()))
    return TestClient(app, base_url="http://localhost")


def client_of(project):
    """The same for a project that is only in memory, and has no runs."""
    service = Service(LiveProject(lambda: Analysis(project)), None, Access())
    return TestClient(create_app(service), base_url="http://localhost")


def answer(response):
    assert response.status_code == 200, response.text
    return response.json()


@contextlib.contextmanager
def served(project, *options):
    """Runs the command on a free loopback port, and gives the address that it prints."""
    command = [sys.executable, "-m", "dbt_bcp", "serve", "--port", "0", *map(str, options)]
    env = {key: value for key, value in os.environ.items() if not key.startswith("DBT_")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=project.root, env=env, **pipes) as server:
        try:
            line = server.stdout.readline()
            assert line.startswith("Serving"), server.stderr.read()
            yield line.split()[-1]
        finally:
            server.send_signal(signal.SIGTERM)
            _, errors = server.communicate(timeout=30)
    assert "Traceback" not in errors, errors
