"""The watchdog's loop. It is a kernel, because no Python runs while stuck C code holds the GIL.

It calls only the C library, so Numba's own check of this file keeps its cache right.
"""

import signal

from numba.types import ExternalFunction, float64, int32, int64

from streamnb.arrays.jit import Array, kernel

# The cells. A `Watchdog` writes the first seven at once. NOTE and MAIL are addresses.
TURN, PATIENCE, CLIENT, NOTE, NOTE_SIZE, MAIL, MAIL_SIZE = range(7)
COMPILING, DOOMED, WATCHING, CELLS = range(7, 11)

_STEP_MILLISECONDS = 100
_KILL = int(signal.SIGKILL)

_poll = ExternalFunction("poll", int32(int64, int64, int32))
_dup2 = ExternalFunction("dup2", int32(int32, int32))
_write = ExternalFunction("write", int64(int32, int64, int64))
_execve = ExternalFunction("execve", int32(int64, int64, int64))
_raise = ExternalFunction("raise", int32(int32))


@kernel
def watch(
    cells: Array, tally: Array, wake: Array, record: int, spare: int, command: Array, variables: int
) -> None:
    """Return once `wake`, a pollfd, is ready. But if one turn outlasts its patience, run `command`.

    That takes over the process. It finds the cells from CLIENT to MAIL_SIZE, the note and the mail
    appended to the file `record`, and the client at the descriptor `spare`. `tally` counts clients.
    """
    turn, waited, cells[WATCHING] = -1, 0, 1
    while _poll(wake.ctypes.data, 1, _STEP_MILLISECONDS) <= 0:
        # Steps are counted, and no clock is read, so that a paused process is not a stuck one.
        waited += _STEP_MILLISECONDS
        if cells[TURN] != turn or cells[COMPILING]:
            turn, waited = cells[TURN], 0
        elif waited >= cells[PATIENCE]:
            # If the turn ends just now, we see that or it sees this: a client gets one reply.
            cells[DOOMED] = 1
            _poll(0, 0, 10)
            if cells[TURN] == turn:
                if cells[CLIENT] >= 0:
                    _dup2(cells[CLIENT], spare)
                    tally[0] += 1
                _write(record, cells[CLIENT:].ctypes.data, 8 * (COMPILING - CLIENT))
                _write(record, cells[NOTE], cells[NOTE_SIZE])
                _write(record, cells[MAIL], cells[MAIL_SIZE])
                _execve(command[0], command.ctypes.data, variables)
                _raise(_KILL)
            cells[DOOMED] = 0


def load_watch() -> None:
    """Load the kernel, or compile it, without running it."""
    numbers = int64[::1]
    watch.compile((numbers, float64[::1], int32[::1], int64, int64, numbers, int64))  # type: ignore[attr-defined]
