"""The embedded server: a real Redis on a Unix socket, shared by one user's processes.

Two file locks in `<data_dir>/redis` order everything, and the kernel frees them on any death:

    server.lock  exclusive, held by the server and its keeper; whoever can take it starts them
    users.lock   shared, held by each open connection; the keeper stops a server that has none
"""

import fcntl
import hashlib
import os
import socket
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from streamnb.connection.deadline import TimedUnixConnection, patience
from streamnb.connection.program import find_server
from streamnb.processes.files import try_lock
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable

LINGER_SECONDS = 60.0
_WAIT_SECONDS = 300.0  # Loading a large append-only file takes a while.
_POLL_SECONDS = 0.01
_MAX_SOCKET_PATH = 100  # The limit is 104 bytes on macOS and 108 on Linux.
_SOCKET = "redis.sock"
_SERVER_OPTIONS = (
    *("--port", "0", "--unixsocket", _SOCKET, "--unixsocketperm", "600"),
    *("--appendonly", "yes", "--save", "", "--loglevel", "warning"),
    # At the usual 64 MB, a first training would already set off a rewrite, and then another.
    *("--auto-aof-rewrite-min-size", "256mb"),
    # A small hash is searched from its start for every field. At the usual 512, filling those of
    # 150 classes holds Redis for 100 ms.
    *("--hash-max-listpack-entries", "128"),
)


class EmbeddedConnection(TimedUnixConnection):
    """A connection that starts the server if need be, and keeps it alive while open."""

    def __init__(self, config: Config, **options: Any) -> None:
        self._config = config
        self._users_lock: BinaryIO | None = None
        super().__init__(**options)  # type: ignore[no-untyped-call]

    def _connect(self) -> Any:
        self._leave()
        try:
            folder = _make_folder(self._config.data_dir)
            self._users_lock = (folder / "users.lock").open("ab")
            fcntl.flock(self._users_lock, fcntl.LOCK_SH)
            os.utime(self._users_lock.fileno())  # The keeper's polls would miss a short visit.
            _ensure_running(self._config, folder)
        except OSError as error:
            raise StreamnbError(
                f"Cannot run the embedded Redis in {self._config.data_dir}: {error.strerror}. "
                "Set STREAMNB_DATA_DIR to a folder that you can write to."
            ) from None
        return super()._connect()  # type: ignore[no-untyped-call]

    def disconnect(self, *args: Any, **options: Any) -> None:
        super().disconnect(*args, **options)  # type: ignore[no-untyped-call]
        self._leave()

    def _leave(self) -> None:
        if self._users_lock is not None:
            self._users_lock.close()


def socket_path(data_dir: str | os.PathLike[str]) -> Path:
    """Return the embedded server's socket, as `redis-cli -s` takes it. This starts nothing."""
    folder = _folder(data_dir)
    if len(os.fsencode(folder / _SOCKET)) > _MAX_SOCKET_PATH:
        folder = _short_link(folder)
    return folder / _SOCKET


def stop(data_dir: str | os.PathLike[str]) -> None:
    """Stop the embedded server cleanly, if it runs. The next connection starts it again."""
    deadline = time.monotonic() + _WAIT_SECONDS
    with suppress(FileNotFoundError), open(_folder(data_dir) / "server.lock", "rb") as lock:
        while not try_lock(lock):
            if time.monotonic() > deadline:
                raise Unavailable(f"The embedded Redis in {data_dir} does not stop. See its log.")
            _ask(socket_path(data_dir), b"SHUTDOWN")
            time.sleep(_POLL_SECONDS)


def _folder(data_dir: str | os.PathLike[str]) -> Path:
    # A folder of our own can be made private even if data_dir is shared with other files.
    return Path(os.path.realpath(data_dir)) / "redis"


def _make_folder(data_dir: Path) -> Path:
    folder = _folder(data_dir)
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    folder.chmod(0o700)
    return folder


def _short_link(folder: Path) -> Path:
    """Return a short path to a folder. The socket itself stays in the folder."""
    links = Path(f"/tmp/streamnb-{os.getuid()}")
    with suppress(FileExistsError):
        links.mkdir(mode=0o700)
    status = links.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise StreamnbError(
            f"{links} is not a private folder of yours. Remove it, or set a shorter "
            "STREAMNB_DATA_DIR."
        )
    link = links / hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return link


def _ensure_running(config: Config, folder: Path) -> None:
    path = socket_path(config.data_dir)
    deadline = time.monotonic() + _WAIT_SECONDS
    started = False
    # One that is busy, frozen or cannot write is running; the caller's command will say so.
    while (reply := _ask(path, b"PING")) == b"" or reply.startswith(b"-LOADING"):
        with open(folder / "server.lock", "ab") as lock:
            if try_lock(lock):
                if started:
                    raise Unavailable(f"The embedded Redis did not start: {_last_words(folder)}")
                _start(find_server(config), folder, lock)
                started = True
                deadline = time.monotonic() + _WAIT_SECONDS
        if time.monotonic() > deadline:
            raise Unavailable(f"The embedded Redis does not answer: {_last_words(folder)}")
        time.sleep(_POLL_SECONDS)


def _start(program: Path, folder: Path, lock: BinaryIO) -> None:
    keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]
    arguments = [str(folder), str(lock.fileno()), str(LINGER_SECONDS), str(program)]
    with open(folder / "redis.log", "wb") as log:
        subprocess.run(
            [*keeper, *arguments, *_SERVER_OPTIONS],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            # Redis 8 refuses to start in a locale that is not installed, and we need none.
            env={**os.environ, "LC_ALL": "C"},
            umask=0o077,
            pass_fds=[lock.fileno()],
            start_new_session=True,  # Ctrl-C in the starter's terminal must not reach it.
        )


def _ask(path: Path, command: bytes) -> bytes:
    """Return the server's reply to a command without arguments, or nothing if it is not there."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(patience(5))
        connection.connect(str(path))
        connection.sendall(command + b"\r\n")
        try:
            return connection.recv(256)
        except TimeoutError:
            return b"-SILENT"
    return b""


def _last_words(folder: Path) -> str:
    log = folder / "redis.log"
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    return f"{lines[-1] if lines else 'it gave no reason'} (see {log})."
