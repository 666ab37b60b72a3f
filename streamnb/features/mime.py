"""Raw mail to pieces: its header fields, its subject, its decoded text and its attachments."""

import re
from collections.abc import Iterator

import numpy as np
from fast_mail_parser import ParseError, PyLazyMail, parse_email

from streamnb.features.fields import pick_fields
from streamnb.features.html import MAX_HTML_BYTES
from streamnb.features.names import codes
from streamnb.features.pieces import FEATURE, HEADERS, HTML, TEXT, TITLE

_MAX_ATTACHMENTS = 100

# The parser spends three quarters of its time on header fields, so it gets only those it needs.
_NEEDED = np.array(codes("subject content-type content-transfer-encoding content-disposition"))
# The first Content-Type wins. Without one the parser would assume ASCII, and garble UTF-8.
_DEFAULT_TYPE = b"Content-Type: text/plain; charset=utf-8\n"
_OLD_VERDICT = re.compile(r"\s*(\*+ ?spam ?\*+|[\[{]spam\??[\]}])", re.IGNORECASE)
_BASE64_LINE = re.compile(rb"[A-Za-z0-9+/]{40,}=*")
_ENCODED_WORD = b"=?"
_FROM_FIELD = re.compile(rb"\nfrom:.*(?:\n[ \t].*)*", re.IGNORECASE)
_UNDECODABLE = b"trick:undecodable"

CutMail = tuple[list[int], list[bytes], bool]
"""The kinds and contents of a mail's pieces, and whether it could be decoded."""


def cut_mails(mails: list[bytes], with_structure: bool) -> Iterator[CutMail]:
    """Cut each mail into pieces. Without structure, only its subject and text are kept."""
    for mail, fields, end in zip(mails, *pick_fields(mails, _NEEDED), strict=True):
        kinds, contents = ([HEADERS], [mail[:end]]) if with_structure else ([], [])
        rest = mail[end:] if end else b"\n" + mail
        try:
            parsed = parse_email(b"".join((fields, _DEFAULT_TYPE, rest)), mode="lazy")
        except ParseError:
            kinds += (TEXT, FEATURE) if with_structure else (TEXT,)
            contents += (_raw_text(rest), _UNDECODABLE) if with_structure else (_raw_text(rest),)
            yield kinds, contents, False
            continue
        subject = parsed.subject
        if old_verdict := _OLD_VERDICT.match(subject):
            subject = subject[old_verdict.end() :]
        kinds.append(TITLE)
        contents.append(subject.encode())
        # HTML first: it is what readers see, so the plain part must not use up the budget.
        html, plain, attachments = parsed.text_html, parsed.text_plain, parsed.attachments
        for text in html:
            kinds.append(HTML)
            contents.append(text.encode())
        for text in plain:
            kinds.append(TEXT)
            contents.append(text.encode())
        if not (html or plain or attachments):
            # A multipart mail whose boundary never appears. Mail clients show its body as it is.
            kinds.append(TEXT)
            contents.append(_raw_text(rest))
        if with_structure and (attachments or _ENCODED_WORD in contents[0]):
            features = _describe_attachments(parsed) + _describe_sender(contents[0])
            kinds += [FEATURE] * len(features)
            contents += features
        yield kinds, contents, True


def _raw_text(body: bytes) -> bytes:
    return _BASE64_LINE.sub(b"", body[:MAX_HTML_BYTES])


def _describe_sender(head: bytes) -> list[bytes]:
    """Return the words of a sender's name that is encoded, as the raw field's would be."""
    field = _FROM_FIELD.search(b"\n" + head)
    if not (field and _ENCODED_WORD in field[0]):
        return []
    sender = parse_email(field[0][1:1000] + b"\n\n", mode="metadata").from_
    words = ((sender and sender.display_name) or "").split()[:16]
    return [f"from:{word[:40]}".encode() for word in words]


def _describe_attachments(mail: PyLazyMail) -> list[bytes]:
    features = []
    for attachment in mail.attachments[:_MAX_ATTACHMENTS]:
        features.append(f"attachment:type:{attachment.mimetype[:100]}")
        features.append(f"attachment:size:2^{attachment.encoded_size.bit_length()}")
        name = attachment.filename[-100:].lower()
        features += (f"attachment:name:{word}" for word in re.findall(r"\.?[^\W\d_]+", name))
    return [feature.encode() for feature in features]
