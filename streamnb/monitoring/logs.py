"""Logs on standard error, one line an event, as text or JSON."""

import json
import logging
import os
import re
import sys
import threading
import traceback
from datetime import UTC, datetime
from types import TracebackType

from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def configure_logging(config: Config, role: str) -> None:
    """Send this process's logs, warnings and uncaught errors to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(config, role))
    level = logging.getLevelNamesMapping()[config.log_level.upper()]
    # Below warnings, libraries log what they send and receive.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    logging.getLogger("streamnb").setLevel(level)
    if handler in logging.root.handlers:  # Otherwise the program that embeds us is in charge.
        logging.captureWarnings(True)
        sys.excepthook = _log_uncaught
        threading.excepthook = lambda it: _log_uncaught(it.exc_type, it.exc_value, it.exc_traceback)


class LineFormatter(logging.Formatter):
    def __init__(self, config: Config, role: str) -> None:
        super().__init__()
        self._config, self._role = config, role

    def format(self, record: logging.LogRecord) -> str:
        message = _LOGIN.sub("***@", record.getMessage())
        raised = record.exc_info[1] if record.exc_info else None
        error = _LOGIN.sub("***@", _describe(raised)) if raised else None
        if self._config.log_format == "text":
            line = f"streamnb: {message} {error}" if error else f"streamnb: {message}"
            return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)
        return self.as_json(record.created, record.levelname.lower(), record.name, message, error)

    def as_json(
        self,
        at: float,
        level: str,
        logger: str,
        message: str,
        error: str | None = None,
        /,
        **more: object,
    ) -> str:
        time = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
        return json.dumps(
            {
                "time": time,
                "level": level,
                "logger": logger,
                "role": self._role,
                "model": self._config.model,
                "pid": os.getpid(),
                "message": message,
                "error": error,
                **more,
            }
        )


def _describe(error: BaseException) -> str:
    """Give the kind and the calls. The text of most errors might quote a message."""
    text = f": {error}" if isinstance(error, StreamnbError | ImportError | OSError) else ""
    calls = reversed(traceback.extract_tb(error.__traceback__)[-20:])
    places = ", from ".join(f"{call.name} ({call.filename}:{call.lineno})" for call in calls)
    return f"{type(error).__name__}{text}. Traceback, latest call first: {places}"


def _log_uncaught(
    kind: type[BaseException], error: BaseException | None, _: TracebackType | None
) -> None:
    if kind is not SystemExit:
        logging.getLogger("streamnb").error("An unforeseen error.", exc_info=error)
