"""Running other programs."""

import gc
import io
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Container
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from streamnb.cli import main

_PATIENCE_SECONDS = 300


class BenchmarkError(Exception):
    """A figure cannot be measured, or would mislead."""


def output_of(*command: str | Path, stdin: bytes = b"", success: Container[int] = (0,)) -> bytes:
    """Run a program to its end, and return its standard output."""
    # A pipe would wake this process again and again, and that would be timed too.
    with tempfile.TemporaryFile() as output:
        try:
            result = subprocess.run(command, input=stdin, stdout=output, stderr=subprocess.PIPE)
        except FileNotFoundError:
            raise BenchmarkError(
                f"{command[0]} is not on PATH. Install it or, if it is a peer, pass --no-peers."
            ) from None
        if result.returncode not in success:
            line, said = " ".join(map(str, command)), result.stderr.decode(errors="replace")
            raise BenchmarkError(
                f"`{line}` exited with {result.returncode}: {said[-2000:].strip()}"
            )
        output.seek(0)
        return output.read()


def run_here(*arguments: str | Path, stdin: bytes = b"", success: Container[int] = (0,)) -> bytes:
    """Run a verb in this process, and so without start-up. Return its standard output."""
    thresholds = gc.get_threshold()
    with (
        tempfile.TemporaryFile("w+") as output,
        redirect_stdout(output),
        redirect_stderr(io.StringIO()) as said,
        patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        status = main(list(map(str, arguments)))
        gc.set_threshold(*thresholds)  # The command's own would speed up what is timed next.
        if status not in success:
            raise BenchmarkError(f"`{arguments[0]}` gave {status}: {said.getvalue()[-2000:]}")
        output.seek(0)
        return bytes(output.buffer.read())


def expect(what: str, found: int, wanted: int) -> None:
    """Refuse to time work that was not all done."""
    if found != wanted:
        raise BenchmarkError(f"Expected {wanted:,} {what}, but there were {found:,}.")


def wait_until(what: str, condition: Callable[[], object], pause: float = 0.005) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"Waited {_PATIENCE_SECONDS} s for {what}.")
        time.sleep(pause)


def memory_of(pid: int, field: str, file: str = "status") -> int:
    """Return a size in bytes from a process's file in /proc, or 0 once the process has ended."""
    try:
        found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/{file}").read_text())
    except FileNotFoundError, ProcessLookupError:
        return 0
    return int(found[1]) * 1024 if found else 0


def peak_memory(pid: int) -> int:
    # Not getrusage: a child's figure there starts from its parent's, and we hold the corpus.
    return memory_of(pid, "VmHWM")
