"""Have the kernels compiled once, by a child that takes the compiler's memory along as it ends."""

import fcntl
import logging
import os
import platform
import re
import subprocess
import sys
import time
import zlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO

from streamnb.arrays.cache import cache_folder, kernel_sources
from streamnb.processes.signals import stopping_on_signals
from streamnb.values.errors import StreamnbError

log = logging.getLogger("streamnb.processes")

_POLL_SECONDS = 0.05


def has_kernels() -> bool:
    return os.path.exists(_receipt())


def compile_kernels() -> bool:
    """Fill the cache unless it is full. Return False if SIGTERM or Ctrl-C came first."""
    receipt, stops = _receipt(), list[None]()
    if os.path.exists(receipt):
        return True
    try:
        receipt.parent.mkdir(parents=True, exist_ok=True)
        with (
            open(receipt.with_name("compiling.lock"), "ab") as lock,
            stopping_on_signals(lambda: stops.append(None)),
        ):
            while not (stops or _try_lock(lock)):
                time.sleep(_POLL_SECONDS)
            if not (stops or receipt.exists()) and _run_compiler(lock, stops):
                receipt.touch()
    except OSError as error:
        raise StreamnbError(
            f"Cannot keep compiled kernels in {receipt.parent}: {error.strerror}. "
            "Set NUMBA_CACHE_DIR to a folder that this user may write."
        ) from None
    return not stops


def prepare_kernels() -> bool:
    """As `compile_kernels`, but a failure leaves each process to compile for itself."""
    try:
        return compile_kernels()
    except StreamnbError as error:
        log.warning("%s Each process will compile what it needs.", error)
        return True


def _try_lock(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _run_compiler(lock: IO[bytes], stops: list[None]) -> bool:
    log.info("Compiling the kernels. This happens only once.")
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "streamnb.classifier.compiling"],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        pass_fds=[lock.fileno()],  # If we are killed, others still wait for the child.
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
    ) as child:
        try:
            while not stops:
                with suppress(subprocess.TimeoutExpired):
                    errors = child.communicate(timeout=_POLL_SECONDS)[1].decode(errors="replace")
                    if child.returncode == 0:
                        return True
                    cause = errors.strip().rpartition("\n")[2] or "It needs about 400 MB of memory"
                    raise StreamnbError(
                        f"Compiling failed with status {child.returncode}. {cause}."
                    )
        finally:
            child.kill()  # Numba writes each file whole or not at all.
    return False


def _receipt() -> Path:
    """A file that says the cache is full. Its name covers all that Numba's own keys do."""
    facts = [
        sys.version,
        version("numba"),
        [(str(source), int(source.stat().st_mtime)) for source in kernel_sources()],
        os.environ.get("NUMBA_CPU_NAME"),
        os.environ.get("NUMBA_CPU_FEATURES"),
        platform.machine(),
        None if os.environ.get("NUMBA_CPU_NAME") == "generic" else _processor(),
    ]
    return cache_folder() / f"complete-{zlib.crc32(ascii(facts).encode()):08x}"


def _processor() -> list[str]:
    with suppress(OSError), open("/proc/cpuinfo") as info:
        first = info.read(16_384).partition("\n\n")[0]
        return re.findall(r"(?m)^(?:model|cpu family|flags|Features|CPU part)\b.*", first)
    return [platform.node()]
