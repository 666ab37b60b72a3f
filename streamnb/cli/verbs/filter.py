"""The verb `filter`: a mail in, the same mail out, and tagged if all goes well."""

import os
import sys
from argparse import Namespace
from contextlib import closing, suppress

from streamnb.cli.arguments import config_of, flags, open_classifier
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console
from streamnb.protocols import spamd
from streamnb.protocols.headers import header_size, tag_header
from streamnb.protocols.scores import Score, score_of
from streamnb.serve.addresses import connect_to, parse_address
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import StreamnbError, Unavailable
from streamnb.values.limits import MAX_DOCUMENT_BYTES

_MAX_REPLY_BYTES = 4096


def add_filter_flags(verb: Verb) -> None:
    verb.on_error = _pass_unchanged
    flags.add_user(verb)
    flags.add_front(verb, "spamd", "ask this running server, which is much quicker")
    flags.add_shadow(verb)


def run_filter(arguments: Namespace, console: Console) -> None:
    mail = sys.stdin.buffer.read()
    try:
        config, size = config_of(arguments), header_size(mail)
        header = tag_header(mail[:size], _score(mail, arguments, config), config.shadow)
    except Exception as error:
        # Only our own errors are known to quote no mail.
        cause = error if isinstance(error, StreamnbError) else f"{type(error).__name__}."
        console.note(f"{cause} The mail passes unchanged.")
        header, size = b"", 0
    _write(header, memoryview(mail)[size:])


def _pass_unchanged(usage_error: str) -> None:
    """This is a step in delivery, where a slip in the recipe must not cost mail."""
    if not sys.stdin.isatty():
        _write(sys.stdin.buffer.read())
        with suppress(AttributeError, OSError):  # Standard error may be closed, or full.
            sys.stderr.write(f"streamnb: {usage_error}. The mail passes unchanged.\n")
        sys.exit(0)


def _score(mail: bytes, arguments: Namespace, config: Config) -> Score:
    if arguments.spamd is not None:
        # More than any server judges, so that none takes a start for a whole mail and learns it.
        sent = mail[: MAX_DOCUMENT_BYTES + 1]
        return _ask_server(sent, arguments.spamd, arguments.user, config.idle_timeout)
    from streamnb.classifier.inputs import as_scanned
    from streamnb.monitoring import Meter
    from streamnb.monitoring.watchdog import Watchdog

    start = mail[: config.max_mail_bytes]
    with open_classifier(arguments) as classifier:
        settings = classifier.stats().settings
        explain = bool(settings and settings.remember)  # For `history`.
        with closing(Watchdog(config, "filter", Meter())) as watchdog:
            watchdog.scan(sys.stdout.fileno(), None, len(start), mail)
            document = Document(as_scanned(start), user=arguments.user or None)
            # A start must never be learned.
            verdict = classifier.classify(
                document, explain=explain, remember=len(start) == len(mail)
            )
    return score_of(verdict, settings.threshold if settings else 1.0)


def _ask_server(mail: bytes, address: str, user: str | None, timeout: float) -> Score:
    try:
        with connect_to(parse_address(address), timeout) as server, server.makefile("rb") as reply:
            server.sendall(spamd.report_request(len(mail), user) + mail)
            return spamd.read_report(reply.read(_MAX_REPLY_BYTES))
    except OSError as error:
        raise StreamnbError(f"No answer from {address}: {error.strerror or error}.") from None


def _write(*pieces: bytes | memoryview) -> None:
    """If the mail did not get out whole, the exit status must have it delivered again."""
    try:
        with open(os.dup(sys.stdout.fileno()), "wb") as output:
            output.writelines(pieces)
    except OSError as error:
        raise Unavailable(f"Cannot write the mail: {error.strerror}.") from None
