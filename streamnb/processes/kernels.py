"""Have the kernels compiled once, by a child that takes the compiler's memory along as it ends."""

import logging
import os
import platform
import re
import signal
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import IO

from streamnb.arrays.cache import cache_folder, kernel_sources
from streamnb.processes.child import start_module
from streamnb.processes.files import try_lock
from streamnb.processes.signals import watching_signals
from streamnb.values.errors import StreamnbError

log = logging.getLogger("streamnb.processes")

_POLL_SECONDS = 0.05


def has_kernels() -> bool:
    return os.path.exists(_stamp())


def compile_kernels() -> bool:
    """Fill the cache unless it is full. Return False if SIGTERM or Ctrl-C came first."""
    stamp = _stamp()
    if os.path.exists(stamp):
        return True
    try:
        stamp.parent.mkdir(parents=True, exist_ok=True)
        with (
            open(stamp.with_name("compiling.lock"), "ab") as lock,
            watching_signals() as is_stopping,
        ):
            while not (is_stopping() or try_lock(lock)):
                time.sleep(_POLL_SECONDS)
            if not (is_stopping() or stamp.exists()):
                log.info("Compiling the kernels. This happens only once.")
                if _run_compiler(lock, is_stopping):
                    stamp.touch()
    except OSError as error:
        raise StreamnbError(
            f"Cannot keep compiled kernels in {stamp.parent}: {error.strerror}. "
            "Set NUMBA_CACHE_DIR to a folder that this user may write."
        ) from None
    return not is_stopping()


def prepare_kernels() -> bool:
    """As `compile_kernels`, but a failure leaves each process to compile for itself."""
    try:
        return compile_kernels()
    except StreamnbError as error:
        log.warning("%s Each process will compile what it needs.", error)
        return True


def _run_compiler(lock: IO[bytes], is_stopping: Callable[[], bool]) -> bool:
    with start_module(
        "streamnb.classifier",
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        pass_fds=[lock.fileno()],  # If we are killed, others still wait for the child.
    ) as child:
        try:
            while not is_stopping():
                with suppress(subprocess.TimeoutExpired):
                    errors = child.communicate(timeout=_POLL_SECONDS)[1].decode(errors="replace")
                    if child.returncode == 0:
                        return True
                    cause = errors.strip().rpartition("\n")[2] or "It needs about 600 MB of memory"
                    raise StreamnbError(
                        f"Compiling failed with status {child.returncode}. {cause}."
                    )
        finally:
            if child.returncode != 0:
                with suppress(OSError):  # Numba writes each file whole or not at all.
                    os.killpg(child.pid, signal.SIGKILL)
    return False


def _stamp() -> Path:
    """A file that says the cache is full. Its name covers all that Numba's own keys do."""
    facts = [
        sys.version,
        version("numba"),
        cache_folder(Path(__file__).with_name("watch.py")).name,
        os.environ.get("NUMBA_CPU_NAME"),
        os.environ.get("NUMBA_CPU_FEATURES"),
        platform.machine(),
        None if os.environ.get("NUMBA_CPU_NAME") == "generic" else _processor(),
    ]
    return cache_folder(*kernel_sources()) / f"complete-{zlib.crc32(ascii(facts).encode()):08x}"


def _processor() -> list[str]:
    with suppress(OSError), open("/proc/cpuinfo") as info:
        first = info.read(16_384).partition("\n\n")[0]
        return re.findall(r"(?m)^(?:model|cpu family|flags|Features|CPU part)\b.*", first)
    return [platform.node()]
