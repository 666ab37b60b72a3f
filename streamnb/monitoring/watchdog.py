"""Notice that this process is stuck, and turn it into a `stand_in` that answers its client.

Only the process itself has the client's socket and mail, and handing them to another before each
scan would slow every mail. So it merely notes where they are, for a thread that needs no GIL.
"""

import ctypes
import math
import os
import select
import signal
import struct
import threading
import time
from collections.abc import Iterable
from mmap import mmap

import msgspec
import numpy as np
from numba.core import event

from streamnb.monitoring.counters import Meter
from streamnb.monitoring.stand_in import Note, Orders
from streamnb.processes import encode_orders
from streamnb.processes.child import module_command
from streamnb.processes.files import memory_file
from streamnb.processes.watch import CELLS, COMPILING, DOOMED, WATCHING, load_watch, watch
from streamnb.values.config import Config

_SECONDS_A_BYTE = 0.25 / 2**20
_NEVER = 2**62
_CONTENT_OFFSET = bytes.__basicsize__ - 1  # Asking for a buffer's address takes a microsecond.
_COMPILER_LOCK = "numba:compiler_lock"
_write_turn = struct.Struct("7q").pack_into
_encode = msgspec.msgpack.Encoder().encode


class Watchdog:
    """Use it from one thread. It watches nothing until it is first told to.

    Args:
        role: What the log calls this process.
        between_scans: How many seconds may pass after a scan, or a `rest`, before the next.
    """

    def __init__(
        self, config: Config, role: str, meter: Meter, between_scans: float = math.inf
    ) -> None:
        load_watch()
        self._scan_timeout = config.scan_timeout
        self._between_scans = int(min(1000 * between_scans, _NEVER))
        self._cells = memoryview(bytearray(8 * CELLS)).cast("q")
        self._turn = 0
        self._held: object = None  # Keeps alive what the cells point to.
        _write_turn(self._cells, 0, 0, _NEVER, -1, 0, 0, 0, 0)
        self._record, self._spare = memory_file("streamnb-stuck"), os.open(os.devnull, os.O_RDONLY)
        os.set_inheritable(self._record, True)
        os.write(self._record, encode_orders(Orders(config, role, self._spare)))
        self._woken, self._wake = os.pipe()
        self._compiling = _Compiling(self._cells)
        event.register(_COMPILER_LOCK, self._compiling)
        self._thread = threading.Thread(
            target=self._watch, args=(meter,), name="streamnb-watchdog", daemon=True
        )
        self._thread.start()
        # The thread needs the GIL to reach its kernel, and a scan that is stuck may never yield it.
        while self._thread.is_alive() and not self._cells[WATCHING]:
            time.sleep(0.001)

    def scan(self, client: int, note: Note, size: int, mail: bytes | mmap = b"") -> None:
        """Watch a scan of `size` bytes until `rest`, which must come before the client's reply.

        Args:
            client: The descriptor to answer on, if it gets stuck.
            mail: What `note` needs to make the answer.
        """
        packed = _encode(note)
        self._held = packed, mail
        if type(mail) is bytes:
            address = id(mail) + _CONTENT_OFFSET
        else:
            address = np.frombuffer(mail, np.uint8).ctypes.data
        patience = int(1000 * (self._scan_timeout + size * _SECONDS_A_BYTE))
        self._turn = turn = self._turn + 1
        at = id(packed) + _CONTENT_OFFSET
        _write_turn(self._cells, 0, turn, patience, client, at, len(packed), address, len(mail))

    def allow(self, seconds: float) -> None:
        """Watch work that no client waits for, until `rest`."""
        self._turn += 1
        _write_turn(self._cells, 0, self._turn, int(1000 * seconds), -1, 0, 0, 0, 0)

    def rest(self) -> None:
        """Say that the process is not stuck."""
        self._turn = turn = self._turn + 1
        _write_turn(self._cells, 0, turn, self._between_scans, -1, 0, 0, 0, 0)
        while self._cells[DOOMED]:
            time.sleep(0.001)
        self._held = None

    def close(self) -> None:
        os.write(self._wake, b"!")
        self._thread.join()
        event.unregister(_COMPILER_LOCK, self._compiling)
        for descriptor in (self._record, self._spare, self._woken, self._wake):
            os.close(descriptor)

    def _watch(self, meter: Meter) -> None:
        # The stand-in inherits this, and so answers its client even while the server stops.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        arguments, variables = module_command("streamnb.monitoring.stand_in")
        command = _c_strings([*arguments, str(self._record)])
        environment = _c_strings(f"{name}={value}" for name, value in variables.items())
        watch(
            np.frombuffer(self._cells, np.int64),
            np.asarray(meter.cell_of("not-scanned")),
            np.frombuffer(bytearray(struct.pack("ihh", self._woken, select.POLLIN, 0)), np.int32),
            self._record,
            self._spare,
            np.frombuffer(memoryview(command), np.int64),
            ctypes.addressof(environment),
        )


class _Compiling(event.Listener):  # type: ignore[misc]
    """Stops the watchdog's count while Numba compiles a kernel or loads one."""

    def __init__(self, cells: memoryview) -> None:
        self._cells = cells

    def on_start(self, _: object) -> None:
        self._cells[COMPILING] += 1

    def on_end(self, _: object) -> None:
        # Another thread may have started before we listened.
        self._cells[COMPILING] = max(self._cells[COMPILING] - 1, 0)


def _c_strings(texts: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    strings = [*map(os.fsencode, texts), None]
    return (ctypes.c_char_p * len(strings))(*strings)
