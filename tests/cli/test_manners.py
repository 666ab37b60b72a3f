"""How the command behaves towards shells, pipes and terminals."""

import json
import os
import signal
import subprocess
import sys

import pytest

HOSTILE = "a\x1b[2J\x9b\u202e\n\tb"


@pytest.mark.parametrize("line", ["--model other {}", "{} --model other", "--config a.toml {}"])
def test_common_flags_work_before_and_after_the_verb(streamnb, line):
    result = streamnb(line.format("stats --json"), {"a.toml": 'model = "other"'})
    assert result.objects[0]["model"] == "other"


@pytest.mark.parametrize(
    "line",
    [
        "",
        "unlearn",
        "classify a --label spam",
        "send --learn --label spam a",
        "init --preset text --set alpha",
        "work --processes 0",
    ],
)
def test_a_wrong_command_line_gets_the_usage(streamnb, line):
    result = streamnb(line)
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("usage: streamnb")


@pytest.mark.parametrize(
    "line", ["learn reviews.csv", "classify reviews.csv", "send reviews.csv", "stats"]
)
def test_a_redis_that_is_down_is_named_in_one_line(streamnb, tmp_path, line):
    result = streamnb(f"{line} --redis-url unix://{tmp_path}/down")
    [message] = result.err.splitlines()
    assert f"Redis at {tmp_path}/down" in message
    assert (result.status, result.out) == (75, "")


def test_ids_labels_and_file_names_stay_text(trained):
    row = {"a.jsonl": json.dumps({"id": HOSTILE, "label": HOSTILE, "text": "rare word " * 9})}
    lines = [
        "learn --json a.jsonl",
        "classify a.jsonl",
        "stats",
        "stats --json",
        ["learn", HOSTILE],
    ]
    for line in lines:
        result = trained(line, row)
        assert "[2J" in result.out + result.err
        assert not set(result.out + result.err) & set("\x1b\x9b\u202e")
    assert trained("classify a.jsonl").out.count("\t") == 3
    assert trained("classify --json a.jsonl").objects[0]["id"] == HOSTILE


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", "numpy numba redis tqdm"),
        *((line, "numba") for line in ("send reviews.csv", "results", "dead", "stats")),
    ],
)
def test_a_verb_imports_only_what_it_needs(streamnb, line, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "streamnb", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {entry.rpartition("|")[2].strip() for entry in log.splitlines()}
    assert "streamnb.cli" in imported
    assert not imported & set(unwanted.split())


def test_no_verb_loads_numba_to_parse_its_flags():
    code = """if True:
        import contextlib, sys, streamnb.cli
        for name in streamnb.cli.verbs.SUMMARIES:
            with contextlib.suppress(SystemExit):
                streamnb.cli.main([name, "--help"])
            assert not {"numpy", "numba"} & {*sys.modules}, name
    """
    subprocess.run([sys.executable, "-c", code], stdout=subprocess.DEVNULL, check=True)


def test_a_slow_pipe_gets_each_verdict_before_its_next_line(trained, start):
    process = start("classify --json -")
    for text, label in (("boring", "neg"), ("fun", "pos")):
        process.stdin.write(b'{"text": "%b"}\n' % text.encode())
        assert json.loads(process.stdout.readline())["label"] == label
    process.send_signal(signal.SIGINT)
    assert (process.wait(), process.stderr.read()) == (130, b"")


def test_a_closed_pipe_ends_the_command_quietly(start):
    reading, writing = os.pipe()
    os.close(reading)
    process = start("stats", stdout=writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_line(start):
    with open("/dev/full", "wb") as full:
        process = start("stats", stdout=full)
    assert (
        process.communicate()[1] == b"streamnb: Cannot write the output: No space left on device.\n"
    )
    assert process.returncode == 1


def test_progress_shows_only_on_a_terminal(streamnb, monkeypatch):
    monkeypatch.setattr("streamnb.cli.console._BAR_DELAY_SECONDS", 0)
    assert streamnb("send reviews.csv").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    result = streamnb("send reviews.csv")
    assert "documents" in result.err
    assert result.out == "Queued 5 documents to classify.\n"


def test_ctrl_c_inside_a_callback_from_c_still_ends_the_command(streamnb):
    code = """if True:
        import ctypes, signal, streamnb.cli, streamnb.cli.verbs.stats
        callback = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))
        streamnb.cli.verbs.stats.run_stats = lambda *_: callback()
        streamnb.cli.main(["stats"])
    """
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"")


def test_a_settings_file_may_be_a_pipe(streamnb):
    for line in ("init --preset textbook", "learn reviews.csv"):
        reading, writing = os.pipe()
        with open(reading, "rb"):
            with open(writing, "w") as pipe:
                pipe.write('model = "piped"')
            assert streamnb(f"{line} --config /dev/fd/{reading}").status == 0
    (model,) = streamnb("models --json").objects
    assert (model["model"], model["documents"]) == ("piped", 5)
