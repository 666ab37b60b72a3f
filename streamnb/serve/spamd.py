"""A connection from spamc, Exim or Haraka."""

import asyncio
import os
import pwd
from contextlib import suppress
from functools import cache
from mmap import mmap
from time import monotonic

from streamnb.processes.throttle import cause_of
from streamnb.protocols import spamd
from streamnb.protocols.headers import header_size, tag_header
from streamnb.protocols.scores import Score
from streamnb.protocols.spamd import Code, Refusal, Request
from streamnb.serve.connections import Connection, Connections
from streamnb.serve.scanner import Scanner
from streamnb.serve.spool import Spool
from streamnb.values.errors import Unavailable
from streamnb.values.lesson import Receipt
from streamnb.values.limits import MAX_DOCUMENT_BYTES

_WRITE_BYTES = 256 * 1024
_MAX_SPOOLED_BYTES = 2**30
_BUSY = "The server is busy. Try again."


@cache
def _placeholder_users() -> frozenset[str]:
    """Return the names that clients send when no user was chosen.

    spamc sends its caller's login, Exim's recipes say nobody, and Haraka says default.
    """
    names = {"root", "nobody", "default"}
    with suppress(KeyError):  # Containers often run under an id with no name.
        names.add(pwd.getpwuid(os.getuid()).pw_name)
    return frozenset(names)


class SpamdConnection(Connection):
    def __init__(self, scanner: Scanner, connections: Connections) -> None:
        super().__init__(scanner, connections)
        self._parser, self._spool = spamd.Parser(), Spool()
        self._spooled = 0
        self._is_reading = True
        self._has_replied = self._has_eof = self._is_paused = False
        self._learning: asyncio.Future[Receipt] | None = None
        self._unsent: memoryview | None = None

    def data_received(self, data: bytes) -> None:
        if not self._is_reading:
            return
        self.active_at = monotonic()
        try:
            for piece in self._parser.feed(data):
                if self._has_enough():
                    continue
                self._spool.add(piece)
                if self._spool.in_memory > self.config.max_mail_bytes:
                    self._spool.move_to_disk()
                if self._spool.is_on_disk:
                    self._count_spooled()
            if self._parser.is_complete:
                self._answer()
            else:
                self.connections.hold(self, self._spool.in_memory)
        except (Refusal, OSError) as error:
            self._refuse(error)

    def eof_received(self) -> bool:
        self._has_eof = True
        if self._is_reading:
            try:
                self._parser.end()
                self._answer()
            except (Refusal, OSError) as error:
                self._refuse(error)
        elif self._has_replied and self._unsent is None:
            self.transport.close()
        return True

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._spool.close()
        self.connections.spooled -= self._spooled
        self._unsent = None
        if self._learning:
            self._learning.cancel()

    def pause_writing(self) -> None:
        self._is_paused = True

    def resume_writing(self) -> None:
        self._is_paused, self.active_at = False, monotonic()
        # Not at once: a transport that is closed from its own callback closes twice.
        asyncio.get_running_loop().call_soon(self._send_more)

    def free_memory(self) -> bool:
        if not self._spool.in_memory:
            return False
        try:
            self._spool.move_to_disk()
            self._count_spooled()
        except Refusal, OSError:
            return False
        self.connections.hold(self, 0)
        return True

    def say_goodbye(self, is_late: bool) -> None:
        self._is_reading = False
        if not (self._has_replied or self.transport.is_closing()):
            late = Refusal("The request took too long.", Code.EX_TIMEOUT)
            self.transport.write((late if is_late else Refusal(_BUSY, Code.EX_TEMPFAIL)).reply())
        self._has_replied = True

    def _has_enough(self) -> bool:
        """Whether the rest of the mail will be neither judged nor sent back."""
        request = self._parser.request
        return self._spool.size > self.config.max_mail_bytes and not (
            request and request.wants_mail
        )

    def _count_spooled(self) -> None:
        self.connections.spooled += self._spool.size - self._spooled
        self._spooled = self._spool.size
        if self.connections.spooled > _MAX_SPOOLED_BYTES:
            raise Refusal(_BUSY, Code.EX_TEMPFAIL)

    def _answer(self) -> None:
        request = self._parser.request
        assert request
        self._is_reading = False
        mail = self._spool.take()
        user = None if request.user in _placeholder_users() else request.user
        if request.verb in ("PING", "SKIP"):
            self._reply_early(spamd.PONG if request.verb == "PING" else b"")
        elif request.verb == "TELL":
            self._tell(request, mail, user)
        elif request.wants_mail:
            self._reply_with_mail(request, mail, self._score(request, mail, user))
        else:
            self._reply(spamd.verdict_reply(request, self._score(request, mail, user)))

    def _score(self, request: Request, mail: bytes | mmap, user: str | None) -> Score:
        start, started = mail[: self.config.max_mail_bytes], monotonic()
        self.scanner.watchdog.scan(self.descriptor(), request, len(start), mail)
        score = self.scanner.scan(start, user, is_whole=len(start) == len(mail))
        self.scanner.watchdog.rest()
        self.scanner.log.add(start, None, user, score, started)
        return score

    def _reply_with_mail(self, request: Request, mail: bytes | mmap, score: Score) -> None:
        if (size := header_size(mail)) > MAX_DOCUMENT_BYTES:
            raise Refusal("The mail's header is too large.", Code.EX_DATAERR)
        header = tag_header(mail[:size], score, self.config.shadow)
        body = memoryview(mail)[size:] if request.verb == "PROCESS" else memoryview(b"")
        start = spamd.mail_reply(request, score, len(header) + len(body)) + header
        if len(body) <= _WRITE_BYTES:
            self._reply(start + body)
            return
        # A piece at a time, or the transport would copy a mail on disk into memory.
        self._has_replied, self._unsent = True, body
        self.transport.write(start)
        self._send_more()
        self.connections.hold(self, len(start) + (0 if self._spooled else len(mail)))

    def _tell(self, request: Request, mail: bytes | mmap, user: str | None) -> None:
        if not self.config.allow_tell:
            self.scanner.warn("A TELL was refused. To allow learning, pass --allow-tell.")
            raise Refusal("TELL is off; see --allow-tell.", Code.EX_UNAVAILABLE)
        if not 0 < len(mail) <= self.config.max_mail_bytes:
            raise Refusal("The mail is empty, or larger than max_mail_bytes.", Code.EX_DATAERR)
        if not (request.label or request.forgets):
            self._reply(spamd.tell_reply(request, changed=False))
            return
        self._learning = self.scanner.report(bytes(mail), user, request.label)
        self._learning.add_done_callback(lambda learning: self._told(request, learning))
        self.connections.hold(self, len(mail))

    def _told(self, request: Request, learning: asyncio.Future[Receipt]) -> None:
        if learning.cancelled():
            return
        if error := learning.exception():
            self.scanner.warn(f"A report was not learned: {cause_of(error)}", topic="report")
            code = Code.EX_TEMPFAIL if isinstance(error, Unavailable) else Code.EX_UNAVAILABLE
            self._reply(Refusal("Not learned. See the server's log.", code).reply())
        elif (receipt := learning.result()).status == "refused":
            self._reply(Refusal(receipt.reason or "", Code.EX_DATAERR).reply())
        else:
            self._reply(spamd.tell_reply(request, receipt.changed))

    def _refuse(self, error: Refusal | OSError) -> None:
        if isinstance(error, OSError):
            self.scanner.warn(f"Cannot keep a large mail on disk: {error.strerror}.")
            error = Refusal(_BUSY, Code.EX_TEMPFAIL)
        self._is_reading = False
        self._spool.close()
        self.connections.hold(self, 0)
        self._reply_early(error.reply())

    def _reply(self, reply: bytes) -> None:
        if not self.transport.is_closing():
            self._has_replied = True
            self.transport.write(reply)
            self.transport.close()
            self.connections.hold(self, self.transport.get_write_buffer_size())

    def _reply_early(self, reply: bytes) -> None:
        """Reply while the client may still be sending. Closing now would reset the connection."""
        if self._has_eof:
            self._reply(reply)
        elif not self.transport.is_closing():
            self._has_replied = True
            self.transport.write(reply)
            self.transport.write_eof()

    def _send_more(self) -> None:
        while self._unsent is not None and not (self._is_paused or self.transport.is_closing()):
            piece, rest = self._unsent[:_WRITE_BYTES], self._unsent[_WRITE_BYTES:]
            self._unsent = rest or None
            self.transport.write(bytes(piece))
            if not rest:
                self.transport.close()
