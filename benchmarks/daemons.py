"""Servers that run beside a benchmark, and the CPU time that they take."""

import ctypes
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from benchmarks.mail_clients import exchange, spamd_request
from benchmarks.programs import BenchmarkError, wait_until
from benchmarks.server import Server


@contextmanager
def socket_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        yield Path(folder)


def wait_for_sockets(name: str, process: subprocess.Popen[bytes], *sockets: Path) -> None:
    wait_until(name, lambda: process.poll() is not None or all(map(_is_listening, sockets)))
    if process.returncode is not None:
        raise BenchmarkError(f"{name} exited with {process.returncode}.")


def _is_listening(path: Path) -> bool:
    """A socket's file is there a moment before it takes connections."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@contextmanager
def serving(
    server: Server, *fronts: str, flags: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, Path]]]:
    """Run `streamnb serve` with one process, for spamd and these. Yield its id and its sockets."""
    with socket_folder() as folder, _mail_log() as log:
        sockets = {front: folder / front for front in ("spamd", *fronts)}
        flags = [*flags, *(f"--{front}={path}" for front, path in sockets.items())]
        with server.running("serve", "--processes=1", "--allow-tell", *flags, log=log) as process:
            wait_for_sockets("streamnb serve", process, *sockets.values())
            exchange(
                sockets["spamd"], spamd_request("CHECK", b"\n")
            )  # It answers once it is ready.
            try:
                yield process.pid, sockets
            finally:
                process.terminate()
                process.wait()


@contextmanager
def _mail_log() -> Iterator[IO[bytes]]:
    """Give a file for a server's log. Afterwards, print all but its line for each mail."""
    with tempfile.TemporaryFile() as log:
        try:
            yield log
        finally:
            log.seek(0)
            sys.stderr.writelines(line.decode() for line in log if b" queue_id=" not in line)


def family_of(pid: int) -> list[int]:
    """Return a process and then its living descendants."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    family = [pid]
    for member in family:
        family += children.get(member, [])
    return family


def cpu_seconds_of_tree(pid: int) -> float:
    """Return the CPU time of a process and its living descendants."""
    clock, seconds = ctypes.c_int(), 0.0
    for member in family_of(pid):
        # /proc counts in ticks of 10 ms, which is the time of a hundred mails.
        if ctypes.CDLL(None).clock_getcpuclockid(member, ctypes.byref(clock)) == 0:
            seconds += time.clock_gettime(clock.value)
    return seconds
