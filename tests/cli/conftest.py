import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from streamnb.cli import main

REVIEWS = """\
id,label,text
1,neg,just plain boring
2,neg,entirely predictable and lacks energy
3,neg,no surprises and very few laughs
4,pos,very powerful
5,pos,the most fun film of the summer
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def streamnb(redis_url, tmp_path, monkeypatch, capfd):
    """Run a command line in this process, in a folder that holds reviews.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMNB_REDIS_URL", redis_url)
    (tmp_path / "reviews.csv").write_text(REVIEWS)

    def run(line, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        try:
            status = main(line.split() if isinstance(line, str) else line)
        except SystemExit as ending:
            status = ending.code
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture
def trained(streamnb):
    """The same, with the textbook's model of five reviews."""
    assert streamnb("init --preset textbook").status == 0
    assert streamnb("learn reviews.csv").status == 0
    return streamnb


@pytest.fixture
def start(streamnb):
    """Start a command line as a process of its own, in the same folder and on the same Redis."""
    processes = []

    def start(line, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "streamnb", *line.split()]
        processes.append(subprocess.Popen(command, bufsize=0, **{**pipes, **options}))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
