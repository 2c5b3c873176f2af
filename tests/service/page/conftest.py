"""The command serving a project, and a browser on its page."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.service.serving import served

GENERATOR = Path(__file__).parents[3] / "benchmarks" / "generate.py"


@pytest.fixture(scope="module")
def project(built_sample, tmp_path_factory):
    return built_sample.copy_to(tmp_path_factory.mktemp("page") / "sample")


@pytest.fixture(scope="module")
def address(project):
    with served(project) as address:
        yield address


@pytest.fixture(scope="session")
def large_project(tmp_path_factory):
    """The artifacts of 50 generated models, with over 100 tests, and no other files."""
    root = tmp_path_factory.mktemp("large")
    subprocess.run([sys.executable, GENERATOR, root, "--models=50", "--seed=3"], check=True)
    return SimpleNamespace(root=root, store=root / "store.duckdb")


@pytest.fixture(scope="session")
def large_address(large_project):
    artifacts = ["--manifest", "manifest.json", "--catalog", "catalog.json"]
    with served(large_project, *artifacts, "--store", large_project.store) as address:
        yield address


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, (shutil.which(name) for name in names if name)), None)
    assert program, "Install Chromium, or set CHROMIUM to the path of its program."
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


def is_fault(message):
    """Chromium also logs each refusal of the server, which some tests are after."""
    return message.type == "error" and "Failed to load resource" not in message.text


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, breaks its CSP, or asks anything of another host."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: is_fault(message) and faults.append(message.text))
        page.on("request", lambda r: "://127.0.0.1:" in r.url or faults.append(r.url))
        yield page
    assert faults == []
