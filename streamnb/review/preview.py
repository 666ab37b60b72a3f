"""A document as a person would read it."""

import msgspec

from streamnb.features.html import new_page, visible_text
from streamnb.features.mail import parse_mail, with_plain_line_ends
from streamnb.features.mime import parse_part
from streamnb.features.pieces import HTML, TEXT, TITLE
from streamnb.features.transfer import decode_words
from streamnb.values.document import Document
from streamnb.values.fields import plain_categories

_LINE_CHARACTERS = 300
_HEADER_BYTES = 64 * 1024


class Preview(msgspec.Struct, frozen=True):
    """A message's sender, subject and visible text: plain text, decoded, and perhaps cut short."""

    sender: str
    subject: str
    text: str
    is_cut: bool


def preview_of(document: Document, characters: int) -> Preview:
    content, sender, subject = document.content, "", document.title
    if isinstance(content, bytes):
        sender, subject, text = _read_mail(content, 2 * characters)
    elif isinstance(content, str):
        text = content
    else:
        text = " ".join(content or ())
    lines = [f"{name} = {value}" for name, value in plain_categories(document.categories).items()]
    lines += (f"{name} = {value:g}" for name, value in (document.numbers or {}).items())
    texts = [f"{n}: {t}" for n, t in (document.texts or {}).items() if isinstance(t, str) and t]
    # Shortest first, so that a long text does not push the others out of sight.
    text = "\n".join([*lines, *sorted(filter(None, (text, *texts)), key=len)]).strip()
    sender, subject = sender[:_LINE_CHARACTERS], subject[:_LINE_CHARACTERS]
    return Preview(sender, subject, text[:characters], len(text) > characters)


def _read_mail(mail: bytes, most: int) -> tuple[str, str, str]:
    kinds: list[int] = []
    contents: list[bytes] = []
    mail = with_plain_line_ends(mail)
    # With structure, so that an alternative which the recipient did not see is left out.
    parse_mail(mail, True, most, kinds, contents)
    pieces, page = list(zip(kinds, contents, strict=True)), new_page()
    subject = next((content for kind, content in pieces if kind == TITLE), b"")
    texts = (
        visible_text(content, page) if kind == HTML else content
        for kind, content in pieces
        if kind in (HTML, TEXT)
    )
    sender = decode_words(
        parse_part(mail, 0, min(len(mail), _HEADER_BYTES)).fields.get(b"from", b"")
    )
    lines = (
        " ".join(each.decode(errors="replace").split())
        for each in (sender.replace(b'"', b""), subject)
    )
    return next(lines), next(lines), b"\n".join(texts).decode(errors="replace")
