"""Addresses as people write them, and sockets on them."""

import errno
import ipaddress
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from streamnb.values.errors import InvalidSettings

BACKLOG = 1024

Address = str | tuple[str, int]
"""A Unix socket's path, or a host and a port."""

_CURES = {
    errno.EACCES: "Ports below 1024 need root: give another, such as 7830, or a socket's path.",
    errno.EADDRINUSE: "Stop what listens there, or give another address.",
}


def parse_address(text: str) -> Address:
    """Read `host:port`, `[v6]:port`, a port on loopback or a path, also as Postfix writes them."""
    if text.startswith("unix:") or "/" in text:
        return text.removeprefix("unix:")
    host, _, port = text.removeprefix("inet:").rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16):
        raise InvalidSettings(
            f"{text!a} is not an address. Write host:port, a port, or a path such as ./spamd.sock."
        )
    return host.strip("[]") or "localhost", int(port)


def name_of(listener: socket.socket) -> str:
    name = listener.getsockname()
    if listener.family == socket.AF_UNIX:
        return str(name)
    return f"[{name[0]}]:{name[1]}" if ":" in name[0] else f"{name[0]}:{name[1]}"


def is_public(text: str) -> bool:
    """Whether other machines might reach an address."""
    if isinstance(address := parse_address(text), str):
        return False
    try:
        found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        return True
    return not all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)


def connect_to(address: Address, timeout: float) -> socket.socket:
    if isinstance(address, tuple):
        return socket.create_connection(address, timeout)
    with ExitStack() as cleanup:
        client = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        client.settimeout(timeout)
        client.connect(address)
        cleanup.pop_all()
    return client


@contextmanager
def listening(text: str, mode: int) -> Iterator[list[socket.socket]]:
    """Listen on a Unix socket with these permissions, or on each address of a host."""
    address = parse_address(text)
    with ExitStack() as cleanup:
        try:
            if isinstance(address, tuple):
                listeners = _listen_on_host(*address, cleanup)
            else:
                listeners = [_listen_on_path(address, mode, cleanup)]
        except (OSError, UnicodeError) as error:
            number = getattr(error, "errno", None) or 0
            problem = os.strerror(number) if number > 0 else error
            cure = _CURES.get(number, "") if isinstance(address, tuple) else ""
            raise InvalidSettings(f"Cannot listen on {text}: {problem}. {cure}".strip()) from None
        yield listeners


def _listen_on_host(host: str, port: int, cleanup: ExitStack) -> list[socket.socket]:
    listeners: list[socket.socket] = []
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    for family, place in sorted({(each[0], each[4]) for each in found}):
        try:
            listener = socket.create_server(
                (place[0], port, *place[2:]), family=family, backlog=BACKLOG
            )
        except OSError as error:
            # `localhost` often names ::1 on machines that have IPv6 turned off.
            if listeners and error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                continue
            raise
        listeners.append(cleanup.enter_context(listener))
        port = listener.getsockname()[1]
    return listeners


def _listen_on_path(path: str, mode: int, cleanup: ExitStack) -> socket.socket:
    with suppress(FileNotFoundError):
        if stat.S_ISSOCK(os.lstat(path).st_mode):
            try:
                connect_to(path, timeout=1).close()
            except ConnectionRefusedError:
                os.unlink(path)  # A killed server left it.
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path)
    cleanup.callback(_remove, path)
    os.chmod(path, mode)
    listener.listen(BACKLOG)
    return listener


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
