"""The milter protocol of Postfix and Sendmail: as much of it as tagging needs."""

import struct
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

from streamnb.protocols.headers import reserved_prefixes, verdict_fields
from streamnb.protocols.scores import STUCK, Score
from streamnb.values.errors import StreamnbError
from streamnb.values.limits import MAX_USER_CHARACTERS

MAX_PACKET_BYTES = 2**20 + 1
"""The largest body chunk that the protocol can agree on, and ten times Postfix's longest header."""
_MAX_FORGED_BYTES = 2**20
_LEAST_JUDGED_BYTES = 4096  # Less would hardly hold a header.
_MOST_USERS = 20  # Each may cost a scan.
_VERSION = 6

_ADD_HEADERS, _CHANGE_HEADERS, _QUARANTINE = 0x01, 0x10, 0x20
# Connect, HELO, end of headers, unknown commands and DATA: none changes a score.
_SKIPPED = 0x01 | 0x02 | 0x40 | 0x100 | 0x200
_KEEP_LEADING_SPACE = 0x100000
# Each event that may need an answer, and the flag which agrees that it does not.
_NO_REPLY = {
    ord("L"): 0x80,
    ord("C"): 0x1000,
    ord("H"): 0x2000,
    ord("M"): 0x4000,
    ord("R"): 0x8000,
    ord("T"): 0x10000,
    ord("U"): 0x20000,
    ord("N"): 0x40000,
    ord("B"): 0x80000,
}
_OPTIONS, _MACROS, _SENDER, _RECIPIENT, _HEADER, _BODY, _END, _ABORT, _QUIT, _REUSE = b"ODMRLBEAQK"
_read_prefix = struct.Struct(">IB").unpack_from
_THREE_NUMBERS = struct.Struct(">III")

Action = Literal["pass", "tag", "quarantine", "reject"]


class ProtocolError(StreamnbError):
    """The connection cannot go on."""


class Mail(NamedTuple):
    """A mail to decide on.

    Attributes:
        content: Only its start, unless `is_whole`. None if too little could be kept.
        users: Its first few recipients.
        queue_id: Empty if the mail server does not give it.
        login: Whom its sender authenticated as; empty if nobody.
        if_stuck: What to send in place of all that `feed` would return, if no decision comes.
    """

    content: bytes | None
    is_whole: bool
    users: list[str]
    queue_id: str
    login: str
    if_stuck: bytes

    @property
    def user(self) -> str | None:
        """Its recipient, if it has just one."""
        return self.users[0] if len(self.users) == 1 else None


def packet(command: bytes, data: bytes = b"") -> bytes:
    return (len(data) + 1).to_bytes(4) + command + data


_CONTINUE = packet(b"c")


def _added_fields(score: Score, shadow: bool, space: bytes) -> bytes:
    fields = verdict_fields(score, shadow)
    return b"".join([packet(b"h", b"%b\0%b%b\0" % (name, space, value)) for name, value in fields])


@cache
def _stuck_ending(shadow: bool, space: bytes) -> bytes:
    return _added_fields(STUCK, shadow, space) + _CONTINUE


class Session:
    """One connection from a mail server, which may carry many mails.

    Attributes:
        mails: How many mails have ended.
        is_over: The mail server has said goodbye.
    """

    _content: bytearray | None

    def __init__(
        self,
        decide: Callable[[Mail], tuple[Score | None, Action]],
        max_mail_bytes: int,
        shadow: bool = False,
        quarantines: bool = False,
    ) -> None:
        self._decide, self._max_mail_bytes, self._shadow = decide, max_mail_bytes, shadow
        self._actions = _ADD_HEADERS | _CHANGE_HEADERS | (_QUARANTINE if quarantines else 0)
        self._reserved = reserved_prefixes(shadow)
        self._unread = bytearray()
        self._answers: dict[int, bytes] = {}
        self._replies: list[bytes] = []
        self._colon = b": "
        self._sender_macros: dict[bytes, bytes] = {}
        self.mails = 0
        self.is_over = False
        self._reset()

    @property
    def held(self) -> int:
        """How many bytes it holds."""
        return len(self._unread) + len(self._content or b"") + self._forged_bytes

    @property
    def is_between_mails(self) -> bool:
        """Whether the mail server may be waiting on its own client, and so be silent for long."""
        return bool(self._answers) and not (self._unread or self._size)

    def keep_less(self) -> bool:
        """Keep only half of the current mail's start. Return whether that freed any memory."""
        if not self._content:
            return False
        self._room = len(self._content) // 2
        self._content = self._content[: self._room] if self._room >= _LEAST_JUDGED_BYTES else None
        return True

    def feed(self, data: bytes) -> bytes:
        """Take the next bytes, and return those to send back. Raise ProtocolError."""
        if self._unread:
            self._unread += data
            if len(self._unread) < 5 or len(self._unread) < 4 + self._length_at(self._unread, 0):
                return b""  # Copying an unfinished packet at each piece would take quadratic time.
            data = bytes(self._unread)
        replies = self._replies = []
        at, size = 0, len(data)
        fields: list[bytes] = []  # Most packets are these, so a run of them is taken at once.
        while size - at >= 5:
            length, command = _read_prefix(data, at)
            start, end = at + 5, at + 4 + length
            if end > size or not 0 < length <= MAX_PACKET_BYTES:
                self._length_at(data, at)  # Refuses a bad length, before we wait for that much.
                break
            at = end
            if command == _HEADER and self._answers:
                fields.append(data[start:end])
                continue
            if fields:
                replies.append(self._add_fields(fields))
                fields = []
            replies.append(self._handle(command, data[start:end]))
            if self.is_over:
                break
        if fields:
            replies.append(self._add_fields(fields))
        self._unread = bytearray(b"" if self.is_over else data[at:])
        self._replies = []
        return b"".join(replies)

    @staticmethod
    def _length_at(data: bytes | bytearray, at: int) -> int:
        length = int.from_bytes(data[at : at + 4])
        if not 0 < length <= MAX_PACKET_BYTES:
            raise ProtocolError(f"A packet declares {length:,} bytes. Is the client a mail server?")
        return length

    def _reset(self) -> None:
        self._content, self._room = bytearray(), self._max_mail_bytes
        self._size = self._forged_bytes = 0
        self._in_body = self._is_local = False
        self._users: list[str] = []
        self._queue_id = self._login = b""
        self._forged: defaultdict[bytes, int] = defaultdict(int)

    def _handle(self, command: int, data: bytes) -> bytes:
        if command == _OPTIONS:
            return self._negotiate(data)
        if not self._answers:
            raise ProtocolError("The mail server did not start with its options.")
        if command == _BODY:
            self._add_body(data)
        elif command == _MACROS:
            self._add_macros(data)
        elif command == _RECIPIENT:
            self._add_recipient(data)
        elif command == _END:
            self._add_body(data)
            return self._finish()
        elif command in (_SENDER, _ABORT, _REUSE):
            self._reset()
            macros, self._sender_macros = self._sender_macros, {}
            if command == _SENDER:
                self._queue_id = macros.get(b"i", b"")
                self._login = macros.get(b"{auth_authen}", b"")
        elif command == _QUIT:
            self.is_over = True
        elif command not in self._answers:
            raise ProtocolError(f"Unknown command {chr(command)!a}.")
        return self._answers.get(command, b"")

    def _negotiate(self, data: bytes) -> bytes:
        if len(data) < _THREE_NUMBERS.size:
            raise ProtocolError("The mail server's options are cut short.")
        version, actions, offered = _THREE_NUMBERS.unpack_from(data)
        if version < 2 or self._actions & ~actions:
            raise ProtocolError("The mail server allows too little. Set milter_protocol = 6.")
        flags = offered & (_SKIPPED | _KEEP_LEADING_SPACE | sum(_NO_REPLY.values()))
        self._answers = {
            event: b"" if flags & flag else _CONTINUE for event, flag in _NO_REPLY.items()
        }
        self._colon = b":" if flags & _KEEP_LEADING_SPACE else b": "
        return packet(b"O", _THREE_NUMBERS.pack(min(version, _VERSION), self._actions, flags))

    def _add_macros(self, data: bytes) -> None:
        """They come before the event that they are about."""
        items = data[1:].split(b"\0")
        macros = dict(zip(items[::2], items[1::2], strict=False))
        if data[:1] == b"M":
            self._sender_macros = macros
        elif data[:1] == b"R":
            self._is_local = macros.get(b"{rcpt_mailer}") == b"local"
        self._queue_id = macros.get(b"i") or self._queue_id

    def _add_recipient(self, data: bytes) -> None:
        address = data.partition(b"\0")[0].strip(b"<> ").decode(errors="replace").casefold()
        # A system account reports mail under its login name, whatever domain the mail came to.
        user = address.partition("@")[0] if self._is_local else address
        if len(self._users) < _MOST_USERS and user not in self._users:
            self._users.append(user[: MAX_USER_CHARACTERS + 1])

    def _add_fields(self, fields: list[bytes]) -> bytes:
        lines: list[bytes] = []
        for field in fields:
            name, _, value = field.partition(b"\0")
            if value[-1:] != b"\0":
                raise ProtocolError("A header is cut short.")
            lower = name.lower()
            if lower.startswith(self._reserved) and self._forged_bytes <= _MAX_FORGED_BYTES:
                self._forged[lower.rstrip()] += 1
                self._forged_bytes += len(name) + 16
            lines += name, self._colon, value[:-1], b"\n"
        self._keep(b"".join(lines))
        return self._answers[_HEADER] * len(fields)

    def _add_body(self, data: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            self._keep(b"\n")
        self._keep(data)

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        if self._content is not None:
            fits = self._size <= self._room
            self._content += data if fits else data[: self._room - len(self._content)]

    def _finish(self) -> bytes:
        content = None if self._content is None else bytes(self._content)
        is_whole, users = self._size <= self._room, self._users
        queue_id, login = (
            each[:256].decode(errors="replace") for each in (self._queue_id, self._login)
        )
        forged, is_flooded = self._forged, self._forged_bytes > _MAX_FORGED_BYTES
        self._reset()
        self.mails += 1
        if is_flooded:  # Some were not counted, and would pass for ours.
            return packet(b"y", b"451 4.7.1 Too many X-Spam headers\0")
        # Highest first, because each deletion renumbers those after it.
        edits = [
            packet(b"m", b"%b%b\0\0" % (index.to_bytes(4), name))
            for name, count in forged.items()
            for index in range(count, 0, -1)
        ]
        space = b" " if self._colon == b":" else b""
        if_stuck = b"".join([*self._replies, *edits, _stuck_ending(self._shadow, space)])
        score, action = self._decide(Mail(content, is_whole, users, queue_id, login, if_stuck))
        if score and action == "reject":
            return packet(b"y", b"550 5.7.1 Rejected as spam, score=%.1f\0" % score.points)
        if score:
            edits.append(_added_fields(score, self._shadow, space))
        if score and action == "quarantine":
            edits.append(packet(b"q", b"streamnb: spam, %.1f points\0" % score.points))
        return b"".join(edits) + _CONTINUE
