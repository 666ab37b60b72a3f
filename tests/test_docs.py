"""The README and the guides work as printed: their commands run, and their links lead somewhere.

A page's `sh` and `python` blocks run in order as one script, in an empty folder, with an embedded
Redis of its own.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pytest

from streamnb.connection import socket_path, stop
from tests.programs import require

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
OTHER_PAGES = ["CHANGELOG.md", ".ci/README.md", "workers/README.md"]

# A block that holds one of these is not run here.
NOT_RUN = {
    "pip install": "installs; test_install.py does so from a wheel and from git",
    "tests/run": "is this test suite",
    "benchmarks/run": "needs the corpora; test_benchmarks.py runs it on generated ones",
    "sudo ": "needs root; tests/mail_servers follows that guide on a throwaway machine",
    "| spamc -p 7830": "needs the service that root set up; tests/mail_servers runs it",
    "docker ": "needs Docker; tests/monitoring/test_deployment.py checks the files",
    "kubectl ": "needs a cluster; tests/monitoring/test_deployment.py checks the files",
    "amqp://": "needs a broker on its usual port; tests/queues starts its own",
}

# What a page's text tells the reader to have already.
_REVIEWS = r"printf 'label,text\nneg,boring\nneg,no laughs\npos,powerful\npos,fun\n' >reviews.csv"
GIVEN = {
    "README.md": "mkdir -p Maildir/{,.Junk}/{cur,new,tmp}\n"
    "echo 'Subject: lunch' >Maildir/cur/1\n"
    "echo 'Subject: prize' >Maildir/.Junk/cur/2",
    "docs/evaluation.md": _REVIEWS,
    "docs/events.md": "streamnb models",
    "docs/operations.md": f"{_REVIEWS}\nstreamnb learn reviews.csv",
    "docs/python.md": "streamnb init --model reviews --preset textbook\n"
    "streamnb work --model reviews",
    "docs/queues.md": "streamnb models",
    "docs/redis-keys.md": "echo free | streamnb learn --label spam -",
    "docs/redis.md": "streamnb models",
}

# What a page must print, where a status of 0 says too little.
PRINTED = {
    "README.md": '"label":"billing","outcome":"sure"',
    "docs/command-line.md": "new.txt\tneg\tsure\t0.6505\n",
    "docs/events.md": '{"id":"T-1","label":"billing","outcome":"sure"',
    "docs/operations.md": "Unlearned 1 document.",
    "docs/queues.md": '{"id":"42",',
    "docs/redis-keys.md": "documents:spam\n1\n",
    "docs/redis.md": "OK\n",
}

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
# These run until stopped, so a reader gives each a terminal of its own.
_ENDLESS = re.compile(
    r"^((?:\w+=\S+ )*streamnb (serve|work)\b(?!.*--drain)(?:\\\n|[^#&\n])*).*", re.MULTILINE
)
_PRELUDE = r"""
set -eE -o pipefail
trap 'echo "FAILED with status $?: $BASH_COMMAND" >&2' ERR
redis-cli() { "$REDIS_CLI" -e -s "$REDIS_SOCKET" "$@"; }
fleet() { for key in $(redis-cli KEYS '*:fleet'); do redis-cli HVALS "$key"; done; }
serve='' work=''
finish() { if [[ ${!1} ]]; then kill "${!1}"; wait "${!1}"; fi; }
start() {
    finish "$1"
    env "${@:2}" &
    printf -v "$1" %s $!
    until [[ $(fleet 2>/dev/null) =~ \"pid\":$!,\"processes\":[1-9] ]]; do
        kill -0 $!
        sleep 0.2
    done
}
"""


def blocks_of(page):
    found = _BLOCK.findall((ROOT / page).read_text())
    return [
        (language, re.sub(f"(?m)^{indent}", "", code))
        for indent, language, code in found
        if language in ("sh", "python")
    ]


def runnable(page):
    return [each for each in blocks_of(page) if not any(mark in each[1] for mark in NOT_RUN)]


def script_of(page):
    steps = [
        f"python -c {shlex.quote(code)}" if language == "python" else _ENDLESS.sub(_started, code)
        for language, code in [("sh", GIVEN.get(page, "")), *runnable(page)]
    ]
    return "\n".join([_PRELUDE, *steps, "finish serve", "finish work"])


def _started(command):
    return f"start {command[2]} {command[1]}"


@pytest.fixture(scope="module")
def shell():
    """Bash, on a network of its own where Linux allows, since the pages name fixed ports."""
    require("bash")
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    if shutil.which("unshare") and not subprocess.call([*alone, "-", "true"]):
        return [*alone, "-", "bash"]
    return ["bash"]


@pytest.fixture
def environment(redis_program):
    # pytest's own temporary folders can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="streamnb-test-", dir="/tmp") as data:
        yield os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "STREAMNB_DATA_DIR": data,
            "STREAMNB_REDIS_SERVER": str(redis_program),
            "REDIS_CLI": str(redis_program.with_name(redis_program.name.replace("server", "cli"))),
            "REDIS_SOCKET": str(socket_path(data)),
        }
        stop(data)


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_a_page_s_commands_run_as_printed(page, shell, environment, tmp_path):
    script = script_of(page)
    if "curl " in script:
        require("curl")
    with (tmp_path / ".output.log").open("w") as log:
        process = subprocess.Popen(
            [*shell, "-c", script],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            process.wait(300)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # What a failed script left running.
    output = (tmp_path / ".output.log").read_text()
    assert process.wait() == 0, output
    assert PRINTED.get(page, "") in output


def test_the_tables_here_hold_nothing_stale():
    everything = "".join(code for page in PAGES for _, code in blocks_of(page))
    assert [mark for mark in NOT_RUN if mark not in everything] == []
    assert [page for page in GIVEN | PRINTED if not runnable(page)] == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []


def prose_of(path):
    return _BLOCK.sub("", path.read_text())


def anchors_of(path):
    """Return the anchors that GitHub gives a page's headings. A repeated one gets a number."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"\]\(.*?\)", "", prose_of(path)))
    names = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    return {*names, *(f"{name}-{n}" for name in names for n in range(1, names.count(name)))}


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES)
def test_a_page_s_relative_links_and_anchors_resolve(page):
    def resolves(link):
        name, _, anchor = unquote(link).partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`]*`", "", prose_of(ROOT / page)))
    assert [link for link in links if not resolves(link)] == []
