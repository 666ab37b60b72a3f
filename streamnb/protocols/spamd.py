"""The SpamAssassin daemon's protocol: one request, and one reply, to a connection."""

import re
import zlib
from collections.abc import Iterator
from enum import IntEnum

import msgspec

from streamnb.protocols.scores import REQUIRED, Score, read_score
from streamnb.values.errors import StreamnbError
from streamnb.values.limits import MAX_DOCUMENT_BYTES

MAX_HEAD_BYTES = 8192
MAX_REQUEST_BYTES = 256 * 2**20
"""The most that spamc can be told to send."""

PONG = b"SPAMD/1.5 0 PONG\r\n"
_OK = b"SPAMD/1.1 0 EX_OK\r\n"
_FIRST_LINE = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP)"
    rb" SPAMC/(\d{1,3})\.(\d{1,3})[ \t]*\r?\n"
)
_HEAD_END = re.compile(rb"\n\r?\n")
_INFLATE_STEP = 2**20


class Code(IntEnum):
    """The sysexits codes that replies use."""

    EX_DATAERR = 65
    EX_UNAVAILABLE = 69
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_TIMEOUT = 79


class Refusal(StreamnbError):
    """A request that gets an error for its reply."""

    def __init__(self, reason: str, code: Code = Code.EX_PROTOCOL) -> None:
        super().__init__(reason)
        self.code = code

    def reply(self) -> bytes:
        reason = re.sub(r"[^ -~]", "?", str(self))
        return f"SPAMD/1.0 {self.code.value} {self.code.name} {reason}"[:200].encode() + b"\r\n"


class Request(msgspec.Struct, frozen=True, gc=False):
    """A request without its mail. A TELL has a `label` to learn, or `forgets`, or neither."""

    verb: str
    version: tuple[int, int]
    user: str | None = None
    length: int | None = None
    is_compressed: bool = False
    label: str | None = None
    forgets: bool = False

    @property
    def wants_mail(self) -> bool:
        """Whether the reply holds the mail, or its header."""
        return self.verb in ("PROCESS", "HEADERS")


class Parser:
    """Takes a request in pieces of any size. Holding the mail is the caller's business."""

    def __init__(self) -> None:
        self.request: Request | None = None
        self.is_complete = False
        self._head = b""
        self._received = self._inflated = 0
        self._inflater: zlib._Decompress | None = None

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield the pieces of mail that `data` holds, or raise Refusal."""
        if self.request is None:
            data = self._read_head(self._head + data)
        if self.request is None or self.is_complete:
            return
        length = self.request.length
        if length is not None:
            data = data[: length - self._received]
        self._received += len(data)
        _check_size(self._received, MAX_REQUEST_BYTES)
        if self._inflater:
            yield from self._inflate(self._inflater, data)
        elif data:
            yield data
        if self._received == length:
            self.end()

    def end(self) -> None:
        """Take the end of the input, which is how Haraka ends its mail."""
        if self.request is None or self.request.length not in (None, self._received):
            raise Refusal("The request was cut short.")
        if self._inflater and not self._inflater.eof:
            raise Refusal("The compressed mail was cut short.")
        self.is_complete = True

    def _read_head(self, data: bytes) -> bytes:
        """Set `request` once the head is whole, and return what follows it."""
        end = None
        if first := _FIRST_LINE.match(data, 0, MAX_HEAD_BYTES):
            verb, version = first[1].decode(), (int(first[2]), int(first[3]))
            if verb in ("PING", "SKIP"):  # Only some clients follow these with a blank line.
                self.request, self.is_complete = Request(verb, version), True
                return b""
            end = _HEAD_END.search(data, first.end() - 1, MAX_HEAD_BYTES)
        elif data.find(b"\n", 0, MAX_HEAD_BYTES) >= 0:
            raise Refusal("Expected a line such as CHECK SPAMC/1.5.")
        if not (first and end):
            if len(data) >= MAX_HEAD_BYTES:
                raise Refusal(f"The request's headers pass {MAX_HEAD_BYTES} bytes.")
            self._head = data
            return b""
        self.request = _request(verb, version, data[first.end() : end.start()])
        if self.request.is_compressed:
            self._inflater = zlib.decompressobj()
        return data[end.end() :]

    def _inflate(self, inflater: zlib._Decompress, data: bytes) -> Iterator[bytes]:
        try:
            while not inflater.eof and (piece := inflater.decompress(data, _INFLATE_STEP)):
                self._inflated += len(piece)
                _check_size(self._inflated, MAX_DOCUMENT_BYTES)
                yield piece
                data = inflater.unconsumed_tail
        except zlib.error:
            raise Refusal("The compressed mail is damaged.") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(f"The mail passes {limit} bytes.", Code.EX_DATAERR)


def _request(verb: str, version: tuple[int, int], lines: bytes) -> Request:
    headers = {}
    for line in lines.decode(errors="replace").split("\n") if lines else ():
        name, colon, value = line.partition(":")
        if not colon:
            raise Refusal("A request header has no colon.")
        headers[name.strip().lower()] = value.strip()
    length = None
    if (declared := headers.get("content-length")) is not None:
        if not (declared.isascii() and declared.isdigit() and len(declared) < 20):
            raise Refusal("Content-length is not a number.")
        _check_size(length := int(declared), MAX_REQUEST_BYTES)
    compression = headers.get("compress", "").lower()
    if compression not in ("", "zlib"):
        raise Refusal("Only zlib compression is known.")
    label, forgets = _lesson(headers) if verb == "TELL" else (None, False)
    return Request(verb, version, headers.get("user"), length, bool(compression), label, forgets)


def _lesson(headers: dict[str, str]) -> tuple[str | None, bool]:
    sets, removes = (
        set(headers.get(name, "").lower().replace(",", " ").split()) for name in ("set", "remove")
    )
    if sets & removes:
        raise Refusal("TELL cannot set and remove the same target.")
    if not (sets or removes) or (sets | removes) - {"local", "remote"}:
        raise Refusal("TELL needs Set or Remove, with local or remote.")
    label = headers.get("message-class", "").lower()
    if "local" in sets and label not in ("spam", "ham"):
        raise Refusal("Message-class must be spam or ham.")
    return label if "local" in sets else None, "local" in removes


def verdict_reply(request: Request, score: Score) -> bytes:
    """Return the whole reply to CHECK, SYMBOLS, REPORT or REPORT_IFSPAM."""
    if request.verb == "CHECK":
        return _OK + _spam_line(score)
    if request.verb == "SYMBOLS":
        body = score.test_name.encode()
    elif request.verb == "REPORT" or score.is_spam:
        body = score.describe().encode() + b"\n"
    else:
        body = b""
    # Exim, which says 1.2, defers every mail if the reply has a length. spamc fails without one.
    length = b"Content-length: %d\r\n" % len(body) if request.version >= (1, 3) else b""
    return _OK + length + _spam_line(score) + body


def mail_reply(request: Request, score: Score, length: int) -> bytes:
    """Return what goes before the tagged mail in a reply to PROCESS or HEADERS."""
    ending = _spam_line(score) if request.version >= (1, 3) else b"\r\n"
    return b"%bContent-length: %d\r\n%b" % (_OK, length, ending)


def tell_reply(request: Request, changed: bool) -> bytes:
    """Nothing is ever reported to others, so `remote` is never confirmed."""
    done = b"DidRemove: local\r\n" if request.forgets else b"DidSet: local\r\n"
    return _OK + (done if changed else b"") + b"\r\n"


def _spam_line(score: Score) -> bytes:
    return b"Spam: %r ; %.1f / %.1f\r\n\r\n" % (score.is_spam, score.points, REQUIRED)


def report_request(length: int, user: str | None) -> bytes:
    """Return what a client sends before a mail, to get a reply for `read_report`."""
    if user and not user.isprintable():
        raise StreamnbError("A user's name cannot hold control characters.")
    named = f"User: {user}\r\n" if user else ""
    return f"REPORT SPAMC/1.5\r\n{named}Content-length: {length}\r\n\r\n".encode()


def read_report(reply: bytes) -> Score:
    head, _, body = reply.decode(errors="replace").partition("\r\n\r\n")
    if not reply.startswith(_OK):
        raise StreamnbError(f"The spamd server answered {head.strip()!a:.200}.")
    if not (body.endswith("\n") and (score := read_score(body[:-1]))):
        raise StreamnbError("The reply was cut short, or the spamd server is not streamnb.")
    return score
