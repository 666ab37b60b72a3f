"""Under 1 GB of address space, outsize input is refused or handled."""

import gzip
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from streamnb.processes.kernels import compile_kernels

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

HEAD = b"From: a@example.org\nSubject: hello\n"


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


@pytest.mark.parametrize("verb", ["learn --label neg", "classify"])
def test_outsize_mail_is_refused_or_handled_and_the_rest_goes_on(trained, start, verb):
    assert compile_kernels()
    level = b"Content-Type: multipart/mixed; boundary=b%05d\n\n--b%05d\n"
    Path("nested.eml").write_bytes(HEAD + b"".join(level % (n, n) for n in range(10_000)))
    Path("forwards.eml").write_bytes(HEAD + b"Content-Type: message/rfc822\n\n" * 10_000)
    Path("bomb.eml.gz").write_bytes(gzip.compress(HEAD) + gzip.compress(b"a" * 10**7) * 1000)
    with open("line.eml", "wb") as file:
        file.write(HEAD + b"\n")
        file.writelines(b"a" * 10**6 for _ in range(200))
    process = start(f"{verb} bomb.eml.gz line.eml nested.eml forwards.eml", preexec_fn=cap)
    out, err = (each.decode() for each in process.communicate(timeout=300))
    os.remove("line.eml")
    bomb, line = err.splitlines()[:2]
    assert ("compression bomb" in bomb, "line.eml: Larger than the limit" in line) == (True, True)
    assert (process.returncode, "Traceback" in err) == (1, False)
    assert "2 learned" in out or [row.split()[0] for row in out.splitlines()] == [
        "nested.eml",
        "forwards.eml",
    ]


def test_the_command_starts_no_pool_of_threads_for_blas(trained, monkeypatch):
    def threads():
        program = "import os, streamnb.cli as cli; cli.main(['classify', 'reviews.csv'])\n"
        program += "print(len(os.listdir('/proc/self/task')))"
        return int(subprocess.check_output([sys.executable, "-c", program]).split()[-1])

    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    without_a_pool = threads()
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # BLAS obeys that too.
    assert threads() == without_a_pool
