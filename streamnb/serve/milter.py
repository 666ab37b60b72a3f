"""A connection from Postfix or Sendmail."""

import asyncio
import socket
from functools import partial
from time import monotonic

from streamnb.protocols.milter import Action, Mail, ProtocolError, Session
from streamnb.protocols.scores import Score
from streamnb.serve.connections import Connection, Connections
from streamnb.serve.scanner import Scanner

_QUICK_ACK = getattr(socket, "TCP_QUICKACK", None)


class MilterConnection(Connection):
    def __init__(self, scanner: Scanner, connections: Connections) -> None:
        super().__init__(scanner, connections)
        config = self.config
        self._session = Session(
            self._decide, config.max_mail_bytes, config.shadow, config.quarantine_above is not None
        )
        self._tcp: socket.socket | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        peer = transport.get_extra_info("socket")
        if _QUICK_ACK and peer and peer.family != socket.AF_UNIX:
            self._tcp = peer

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        del self._session  # It refers back to us, so its mail would wait for the collector.

    def data_received(self, data: bytes) -> None:
        session = self._session
        self.active_at = monotonic()
        was_between_mails, mails = session.is_between_mails, session.mails
        try:
            reply = session.feed(data)
        except ProtocolError as error:
            self.scanner.warn(f"Closed a milter connection. {error}", topic="milter")
            self.transport.abort()
            return
        if was_between_mails or session.mails != mails:
            self.started_at = self.active_at
        if reply:
            self.transport.write(reply)
        elif self._tcp and _QUICK_ACK and not session.is_over:
            # With no reply to carry it, our ACK would wait 40 ms, and Nagle's rule with it.
            self._tcp.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)
        if session.is_over:
            self.transport.close()
        self._count_memory()

    def pause_writing(self) -> None:
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        self.transport.resume_reading()

    def deadline(self) -> float:
        if self.is_busy():
            return super().deadline()
        return self.active_at + self.config.milter_idle_timeout

    def is_busy(self) -> bool:
        return not self._session.is_between_mails or self.transport.get_write_buffer_size() > 0

    def free_memory(self) -> bool:
        if freed := self._session.keep_less():
            self._count_memory()
        return freed

    def _count_memory(self) -> None:
        self.connections.hold(self, self._session.held + self.transport.get_write_buffer_size())

    def _decide(self, mail: Mail) -> tuple[Score | None, Action]:
        scanner, started = self.scanner, monotonic()
        score: Score | None = None
        action: Action = "tag"
        if mail.login and not self.config.scan_outgoing:
            action = "pass"
        elif mail.content is None:
            score = Score("not-scanned", reason="The server was at max_buffered_bytes.")
            scanner.skip(score)
        else:
            score, action = self._judge(mail, mail.content)
        user = mail.user if score else mail.login
        scanner.log.add(mail.content or b"", mail.queue_id, user, score, started, action)
        return score, action

    def _judge(self, mail: Mail, content: bytes) -> tuple[Score, Action]:
        scanner = self.scanner
        watch = partial(scanner.watchdog.scan, self.descriptor(), mail.if_stuck, len(content))
        watch()
        score = scanner.scan(content, mail.user, mail.is_whole, mail.queue_id)
        action = self._action_at(score)
        # One answer holds for all recipients, so it must not keep a mail from one who wants it.
        for user in mail.users if action != "tag" and not mail.user else ():
            watch()
            if not scanner.trial(content, user).is_spam:
                action = "tag"
                break
        scanner.watchdog.rest()
        return score, action

    def _action_at(self, score: Score) -> Action:
        reject, quarantine = self.config.reject_above, self.config.quarantine_above
        if reject is not None and score.points >= reject:
            return "reject"
        return "quarantine" if quarantine is not None and score.points >= quarantine else "tag"
