"""Verdicts and dead letters, in envelopes."""

import secrets
import time

from streamnb.queues.brokers.envelope import Envelope, Received, pack, pack_event
from streamnb.queues.interface import DeadLetter, QueueName, Rejection
from streamnb.queues.messages import decode_verdict, encode_verdict, excerpt_of
from streamnb.values.verdict import Verdict

LETTER = b"dead_letter"
_MAX_REASON_BYTES = 2000
_MAX_STUB_NAME_BYTES = 500


def verdict_envelope(message: Received, verdict: Verdict) -> Envelope:
    headers = {b"entry": message.entry}
    return Envelope(encode_verdict(verdict), headers, message.key, message.reply_to)


def routed_envelope(message: Received, verdict: Verdict) -> Envelope:
    assert message.event
    assert isinstance(message.event.data, bytes)
    headers = {b"verdict": encode_verdict(verdict)}
    return Envelope(message.event.data, headers, message.key, original=message.original)


def dead_envelope(queue: QueueName, message: Received, reason: str, whole: bool) -> Envelope:
    """Return a dead letter. Unless it is `whole`, it only names the message."""
    if whole:
        if message.event:
            envelope = pack_event(message, message.event)
        else:
            envelope = pack(message.fields, message.entry, message.queued)
        if message.key is not None:
            envelope.headers[b"dead_key"] = message.key
    else:
        names = {
            k: v[:_MAX_STUB_NAME_BYTES] for k in (b"id", b"origin") if (v := message.fields.get(k))
        }
        envelope = Envelope(b"", {**names, b"entry": message.entry[:_MAX_STUB_NAME_BYTES]})
    # Kafka removes a record by its key, so each letter needs its own.
    envelope.key = envelope.headers[LETTER] = secrets.token_hex(8).encode()
    envelope.headers[b"dead_queue"] = queue.encode()
    envelope.headers[b"dead_reason"] = reason.encode(errors="replace")[:_MAX_REASON_BYTES]
    envelope.headers[b"dead_at"] = b"%d" % time.time()
    envelope.reply_to = message.reply_to
    return envelope


def revived(letter: Envelope) -> Envelope:
    """Return the message that a dead letter holds."""
    headers = {k: v for k, v in letter.headers.items() if not k.startswith(b"dead_")}
    original = letter.original if b"event_from" in headers else None
    return Envelope(letter.body, headers, letter.headers.get(b"dead_key"), original=original)


def read_letter(envelope: Envelope) -> DeadLetter:
    def text(name: bytes) -> str:
        return envelope.headers.get(name, b"").decode(errors="replace")

    name, queue = text(b"id") or text(b"origin") or text(b"entry"), text(b"dead_queue")
    retryable = b"content" in envelope.headers and queue in ("classify", "learn")
    at = int(stamp) if (stamp := envelope.headers.get(b"dead_at", b"")[:19]).isdigit() else None
    excerpt = excerpt_of(envelope.headers, envelope.body)
    return DeadLetter(text(LETTER), queue, name, text(b"dead_reason"), retryable, at, excerpt)


def read_verdict(envelope: Envelope) -> Verdict:
    return decode_verdict(envelope.headers, envelope.body)


def read_result(envelope: Envelope) -> Verdict | Rejection:
    if LETTER in envelope.headers:
        return Rejection(read_letter(envelope).reason)
    return read_verdict(envelope)
