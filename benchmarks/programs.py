"""Running other programs."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

_PATIENCE_SECONDS = 300


class BenchmarkError(Exception):
    """A figure cannot be measured, or would mislead."""


def output_of(*command: str | Path, stdin: bytes = b"", success: range = range(1)) -> bytes:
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


def expect(what: str, found: int, wanted: int) -> None:
    """Refuse to time work that was not all done."""
    if found != wanted:
        raise BenchmarkError(f"Expected {wanted:,} {what}, but there were {found:,}.")


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"Waited {_PATIENCE_SECONDS} s for {what}.")
        time.sleep(0.005)
