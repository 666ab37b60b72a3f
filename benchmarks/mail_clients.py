"""What a mail server says to each kind of filter, on a new connection for each mail.

They share no code with streamnb's own protocols, so that they can check them.
"""

import re
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from benchmarks.programs import BenchmarkError

Packet = tuple[bytes, bytes]

_PATIENCE_SECONDS = 300
_CHUNK_BYTES = 65_535
_FIELD = re.compile(rb"([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)(?:\n|\Z)")
# What Postfix 3.7 offers: version 6, every action and every protocol flag.
_OPTIONS = struct.pack(">III", 6, 0x1FF, 0x1FFFFF)
# Of those flags: no connect, HELO, end of headers or DATA events; no replies to sender, recipient,
# header or body; and headers with their leading space.
_ASSUMED_FLAGS = 0x243 | 0x8C080 | 0x100000


@contextmanager
def _connected(path: Path) -> Iterator[tuple[socket.socket, BinaryIO]]:
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(_PATIENCE_SECONDS)
        server.connect(str(path))
        with server.makefile("rb") as replies:
            yield server, replies


def exchange(path: Path, request: bytes) -> bytes:
    """Send a request of spamd's protocol or of HTTP, and read until the server closes."""
    with _connected(path) as (server, replies):
        server.sendall(request)
        return replies.read()


def spamd_request(verb: str, mail: bytes, *headers: str) -> bytes:
    lines = (f"{verb} SPAMC/1.5", *headers, f"Content-length: {len(mail)}", "", "")
    return "\r\n".join(lines).encode() + mail


def http_request(target: str, body: bytes, kind: str = "message/rfc822") -> bytes:
    head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    return f"{head}Content-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def split_as_postfix(mail: bytes) -> tuple[list[Packet], bytes]:
    """Return a mail's fields and its body, which starts at the first line that is no field."""
    mail = re.sub(rb"\AFrom (?![ \t]*:).*\n", b"", mail.replace(b"\r\n", b"\n"))
    fields, at = [], 0
    while field := _FIELD.match(mail, at):
        fields.append((field[1], field[2]))
        at = field.end()
    return fields, mail[at:].removeprefix(b"\n")


def milter_request(mail: bytes, recipient: str = "someone@example.org") -> bytes:
    fields, body = split_as_postfix(mail)
    body = body.replace(b"\n", b"\r\n")
    packets = [
        (b"M", b"<sender@example.net>\0"),
        (b"R", b"<%b>\0" % recipient.encode()),
        *((b"L", b"%b\0%b\0" % field) for field in fields),
        *((b"B", body[at : at + _CHUNK_BYTES]) for at in range(0, len(body), _CHUNK_BYTES)),
        (b"E", b""),
    ]
    return b"".join(_encode(*packet) for packet in packets)


def milter_exchange(path: Path, request: bytes) -> list[Packet]:
    """Negotiate, send one mail, and return the edits and the final answer."""
    with _connected(path) as (server, replies):
        server.sendall(_encode(b"O", _OPTIONS))
        if int.from_bytes(_read(replies)[1][8:12]) & _ASSUMED_FLAGS != _ASSUMED_FLAGS:
            raise BenchmarkError("The milter wants events or replies that this client lacks.")
        server.sendall(request)
        packets = [_read(replies)]
        while packets[-1][0] not in b"acdrty":
            packets.append(_read(replies))
        server.sendall(_encode(b"Q", b""))
        return packets


def _encode(command: bytes, data: bytes) -> bytes:
    return (len(data) + 1).to_bytes(4) + command + data


def _read(replies: BinaryIO) -> Packet:
    if not (packet := replies.read(int.from_bytes(replies.read(4)))):
        raise BenchmarkError("The milter closed the connection.")
    return packet[:1], packet[1:]
