import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from streamnb.processes.child import start_module
from tests.servers import wait_for


@pytest.fixture(autouse=True)
def scratch(redis_program, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("STREAMNB_REDIS_SERVER", str(redis_program))
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def test_a_correction_changes_the_next_verdict_and_nothing_is_left(
    streamnb, scratch, shared_server
):
    result = streamnb("demo")
    assert (result.status, result.err) == (0, "")
    assert "Got 1,000 verdicts" in result.out
    assert re.search(r"which is ham:\n  before: spam .*\n  after:  ham ", result.out)
    assert re.findall(r"-> tickets\.(\w+)", result.out) == ["billing", "login", "review", "billing"]
    assert list(scratch.iterdir()) == []
    assert shared_server.client.dbsize() == 0


def test_a_corpus_whose_labels_take_turns_is_split_fairly(streamnb):
    rows = "".join(f"ham,lunch at {n}\nspam,win {n} prizes\n" for n in range(20))
    result = streamnb("demo a.csv", {"a.csv": "label,text\n" + rows})
    assert "Learned 20 documents" in result.out
    assert "100.00%, with 0 mistakes" in result.out


def test_a_corpus_with_no_labels_starts_nothing(streamnb):
    result = streamnb("demo a.txt", {"a.txt": "hello"})
    assert (result.status, result.out) == (1, "")
    assert "needs a labelled corpus" in result.err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_demo_cleans_up(start, scratch, ending):
    process = start("demo")
    wait_for(lambda: list(scratch.glob("*/redis/redis.sock")))
    process.send_signal(ending)
    # The workers share its standard error, so that ends only when they have.
    assert process.communicate()[1] == b""
    assert process.returncode == 128 + ending
    assert list(scratch.iterdir()) == []


def test_a_child_imports_from_where_its_parent_does(tmp_path, monkeypatch):
    (tmp_path / "not_installed.py").write_text("print('found')")
    monkeypatch.syspath_prepend(tmp_path)
    with start_module("not_installed", stdout=subprocess.PIPE) as child:
        assert child.communicate()[0] == b"found\n"
