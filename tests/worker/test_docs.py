import os
import re
import subprocess
import sys
from pathlib import Path

from tests.worker.helpers import counters, working

PAGE = (Path(__file__).parents[2] / "docs" / "queues.md").read_text()


def example(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_python_example_runs(config, monkeypatch):
    monkeypatch.setenv("STREAMNB_REDIS_URL", config.redis_url)
    names = {}
    with working(config):
        exec(example("python"), names)
    assert (names["verdict"].id, len(names["verdicts"])) == ("42", 2)


def test_the_redis_cli_example_runs(config, shared_server, redis_program, monkeypatch):
    monkeypatch.setenv("STREAMNB_REDIS_URL", config.redis_url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    cli = redis_program.with_name(redis_program.name.replace("server", "cli"))
    script = example("sh").replace("redis-cli", f"'{cli}' -s {shared_server.socket}")
    assert '{"id":"42",' in subprocess.check_output(["sh", "-ec", script], text=True)
    assert counters(config).classes.keys() == {"spam"}
