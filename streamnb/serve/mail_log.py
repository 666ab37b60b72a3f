"""A line in the log for each mail, written by a thread so that no mail waits for the log."""

import json
import logging
import os
import re
import select
import time

from streamnb.monitoring.logs import LineFormatter
from streamnb.processes.batcher import Batcher
from streamnb.protocols.headers import header_of
from streamnb.protocols.scores import Score
from streamnb.protocols.trace import message_id_of, queue_id_of
from streamnb.values.config import Config

log = logging.getLogger("streamnb.mail")

_BATCH_SECONDS, _CLOSE_SECONDS = 0.1, 1
_MOST_WAITING = 10_000
# So that a line stays short enough to be written whole, beside other processes' lines.
_LONGEST_VALUE = 300
_OUTGOING = "outgoing", 0.0, None
_PLAIN = re.compile(r"[!#-\[\]-~]+")
_SMALL_MAIL = 8192  # The thread finds such a mail's header, which is quicker in a batch.

_Entry = tuple[float, bytes, str | None, str | None, Score | None, float, str]


class MailLog:
    """It goes around `logging`, which would take a fifth as long as the scan."""

    def __init__(self, config: Config) -> None:
        self._json = LineFormatter(config, "server") if config.log_format == "json" else None
        self._batcher = None
        if log.isEnabledFor(logging.INFO):
            failure = "Mail is not being logged:"
            self._batcher = Batcher(self._write, _BATCH_SECONDS, _MOST_WAITING, log, failure)

    def add(
        self,
        mail: bytes,
        queue_id: str | None,
        user: str | None,
        score: Score | None,
        started: float,
        action: str = "tag",
    ) -> None:
        """A `queue_id` of None is looked for in the mail. Outgoing mail has no `score`."""
        if self._batcher:
            start = mail if len(mail) <= _SMALL_MAIL else header_of(mail)
            entry = time.time(), start, queue_id, user, score, time.monotonic() - started, action
            self._batcher.offer(entry, len(start))

    def close(self) -> None:
        if self._batcher:
            self._batcher.close(_CLOSE_SECONDS)

    def _write(self, entries: list[_Entry]) -> None:
        lines = b""
        for entry in entries:
            line = self._line(entry).encode()
            if lines and len(lines) + len(line) > select.PIPE_BUF:
                os.write(2, lines)
                lines = b""
            lines += line
        os.write(2, lines)

    def _line(self, entry: _Entry) -> str:
        at, start, queue_id, user, score, seconds, action = entry
        header = header_of(start)
        queue_id, message_id = queue_id_of(header, queue_id), message_id_of(header)
        kind, points, reason = (score.kind, score.points, score.reason) if score else _OUTGOING
        if self._json:
            texts = {"queue_id": queue_id, "message_id": message_id, "user": user, "reason": reason}
            fields = {name: text and text[:_LONGEST_VALUE] for name, text in texts.items()}
            judged = {"verdict": kind, "score": points, "ms": round(1000 * seconds, 1)}
            about = fields | judged | {"action": action}
            return self._json.as_json(at, "info", log.name, "A mail.", **about) + "\n"
        return (
            f"streamnb: queue_id={_value(queue_id)} message_id={_value(message_id)} "
            f"user={_value(user)} verdict={kind} score={points:.1f} ms={1000 * seconds:.1f} "
            f"action={action}{f' reason={_value(reason)}' if reason else ''}\n"
        )


def _value(text: str | None) -> str:
    """Quote whatever could pass for another field or line."""
    if not text:
        return "-"
    text = text[:_LONGEST_VALUE]
    return text if _PLAIN.fullmatch(text) else json.dumps(text)
