"""Start one of our own modules as a child process, and be a supervisor's child.

Such a child reads its orders from standard input, since other users can see a command line and
a URL may hold a password. The end of that input means that the supervisor is gone.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from streamnb.values.errors import StreamnbError

HOPELESS = 3
"""A child's exit status when a restart cannot help. Its standard output says why."""
_ORPHAN_SECONDS = 30


def module_command(module: str) -> tuple[list[str], dict[str, str]]:
    """Return the arguments and environment that run a module, importing from where we do."""
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return [sys.executable, "-P", "-m", module], variables


def start_module(module: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module. `options` are those of Popen."""
    arguments, variables = module_command(module)
    return subprocess.Popen(
        arguments,
        env=variables,
        start_new_session=True,  # Ctrl-C reaches us alone, and we decide what to pass on.
        **options,
    )


def encode_orders(orders: object) -> bytes:
    """Return what a child expects on its standard input."""
    return msgspec.json.encode(orders, enc_hook=os.fspath) + b"\n"


def decode_orders[T](line: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(line, type=kind, dec_hook=lambda _, path: Path(path))


def be_child[T](kind: type[T], obey: Callable[[T], None]) -> None:
    """Read orders of this kind, and carry them out."""
    if not (line := sys.stdin.buffer.readline()):
        return
    orders = decode_orders(line, kind)
    threading.Thread(target=_follow_supervisor, daemon=True).start()
    try:
        obey(orders)
    except StreamnbError as error:
        print(error)
        sys.exit(HOPELESS)


def _follow_supervisor() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)
