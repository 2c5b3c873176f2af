"""A write that is stopped, or whose files are saved, before each of its steps in turn."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")

# One process forks a writer for each step, since starting Python takes longer than all the rest.
DRIVER = """
import itertools, json, os, signal, sys
from pathlib import Path
from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.transaction import apply_edits, recover
from dbt_bcp.errors import BcpError

EDITS = [
    FileEdit(Path("a.sql"), b"a", b"A"),
    FileEdit(Path("old/b.sql"), b"b", None),
    FileEdit(Path("new/deep/c.sql"), None, b"C"),
    FileEdit(Path("d.sql"), b"d", b"D"),
]
STEPS = {"open", "os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir", "os.chmod"}
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

def state(root):
    return {str(p.relative_to(root)): p.is_file() and p.read_text() for p in root.rglob("*")}

for step in itertools.count():
    root, action = Path(sys.argv[1], str(step)), sys.argv[2]
    (root / "old").mkdir(parents=True)
    for edit in EDITS:
        if edit.before:
            (root / edit.path).write_bytes(edit.before)
    if not os.fork():
        count = itertools.count()

        def hook(event, _):
            if event in STEPS and next(count) == step:
                if action.startswith("SIG"):
                    os.kill(os.getpid(), getattr(signal, action))
                else:
                    (root / action).parent.mkdir(parents=True, exist_ok=True)
                    (root / action).write_text("saved")

        sys.addaudithook(hook)
        try:
            apply_edits(EDITS, root)
        except BcpError:
            pass
        os._exit(0 if next(count) <= step else 1)
    if (status := os.wait()[1]) == 0:
        break
    if action == "SIGKILL":
        recover(root)
    print(json.dumps([os.waitstatus_to_exitcode(status), state(root)]))
"""
BEFORE = {"a.sql": "a", "old": False, "old/b.sql": "b", "d.sql": "d"}
AFTER = {"a.sql": "A", "new": False, "new/deep": False, "new/deep/c.sql": "C", "d.sql": "D"}


def outcomes(folder, action):
    command = [sys.executable, "-c", DRIVER, str(folder), action]
    done = subprocess.run(command, capture_output=True, check=True, cwd=Path(__file__).parents[2])
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(found) > 30
    return found


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])
def test_a_signal_leaves_all_or_nothing_and_no_spare_file(tmp_path, name):
    for status, state in outcomes(tmp_path, name):
        assert status < 0, "the signal must still end the process"
        assert state in (BEFORE, AFTER)


@pytest.mark.parametrize("saved", ["a.sql", "old/b.sql", "new/deep/c.sql", "d.sql"])
def test_a_file_that_is_saved_meanwhile_is_kept(tmp_path, saved):
    def others(state):
        return {name: text for name, text in state.items() if text and name != saved}

    for _, state in outcomes(tmp_path, saved):
        assert state[saved] == "saved"
        assert others(state) in (others(BEFORE), others(AFTER))
