"""A document as a person would read it."""

from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec.structs import replace

from streamnb.features.html import new_page, text_and_links
from streamnb.features.mail import parse_mail
from streamnb.features.mime import RAW, Part, leaves, whole_mail
from streamnb.features.pieces import HTML, TEXT, TITLE
from streamnb.features.transfer import decode_words, with_plain_line_ends
from streamnb.values.document import Document
from streamnb.values.fields import plain_categories

_LINE_CHARACTERS, _TARGET_CHARACTERS = 300, 2000
_HEADER_BYTES = 64 * 1024
_WHOLE_CHARACTERS = 1_000_000
_BODY_TYPES = (b"text/plain", b"text/html", RAW)


class Preview(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message's sender, subject and visible text: plain text, decoded, and perhaps cut short.

    Attributes:
        attachments: Each one's name and type.
        links: Each HTML link's text and target.
        header: A mail's, as it came. Only the whole message has it.
    """

    sender: str
    subject: str
    text: str
    is_cut: bool
    attachments: tuple[tuple[str, str], ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    header: str = ""


def whole_of(document: Document) -> Preview:
    preview = preview_of(document, _WHOLE_CHARACTERS)
    if not isinstance(document.content, bytes):
        return preview
    header = with_plain_line_ends(document.content[:_HEADER_BYTES]).partition(b"\n\n")[0]
    return replace(preview, header=header.decode(errors="replace"))


def preview_of(document: Document, characters: int) -> Preview:
    """There is room for an attachment and a link for each line's worth of `characters`."""
    content, most = document.content, 1 + characters // _LINE_CHARACTERS
    if isinstance(content, bytes):
        read = _read_mail(
            whole_mail(content), 4 * characters + 8
        )  # A character takes up to four bytes.
    else:
        text = content if isinstance(content, str) else " ".join(content or ())
        read = Preview("", document.title[:_LINE_CHARACTERS], text, False)
    lines = [f"{name} = {value}" for name, value in plain_categories(document.categories).items()]
    lines += (f"{name} = {value:g}" for name, value in (document.numbers or {}).items())
    texts = [f"{n}: {t}" for n, t in (document.texts or {}).items() if isinstance(t, str) and t]
    # Shortest first, so that a long text does not push the others out of sight.
    text = "\n".join([*lines, *sorted(filter(None, (read.text, *texts)), key=len)]).strip()
    return replace(
        read,
        text=text[:characters],
        is_cut=len(text) > characters or max(len(read.attachments), len(read.links)) > most,
        attachments=read.attachments[:most],
        links=read.links[:most],
    )


def _read_mail(mail: Part, most: int) -> Preview:
    kinds: list[int] = []
    contents: list[bytes] = []
    # With structure, so that an alternative which the recipient did not see is left out.
    parse_mail(mail, True, most, kinds, contents)
    pieces, page = list(zip(kinds, contents, strict=True)), new_page()
    subject = next((content for kind, content in pieces if kind == TITLE), b"")
    shown = [
        text_and_links(content, page) if kind == HTML else (content, [])
        for kind, content in pieces
        if kind in (HTML, TEXT)
    ]
    links = dict.fromkeys(link for _, links in shown for link in links)
    return Preview(
        _line(decode_words(mail.sender).replace(b'"', b"")),
        _line(subject),
        b"\n".join(text for text, _ in shown).decode(errors="replace"),
        False,
        tuple(_attachments(mail)),
        tuple(
            (_line(text), _line(target, _TARGET_CHARACTERS)) for text, target in islice(links, most)
        ),
    )


def _attachments(mail: Part) -> Iterator[tuple[str, str]]:
    for part in leaves(mail):
        if (name := part.name()) or part.form.is_attached or part.type not in _BODY_TYPES:
            # A name's end says what the file is, so it is the start that may be lost.
            yield _line(name[-_LINE_CHARACTERS:]), _line(part.type)


def _line(text: bytes, most: int = _LINE_CHARACTERS) -> str:
    line = " ".join(text.decode(errors="replace").split())
    return line if len(line) <= most else line[:most] + "…"
