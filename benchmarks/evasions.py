"""What spammers do to a mail to get it past a filter. The recipient still sees the pitch."""

import email
import html
import random
import re
from base64 import encodebytes
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

_MIME_FIELD = re.compile(
    rb"(?im)^content-(?:type|transfer-encoding|disposition):.*\n(?:[ \t].*\n)*"
)
_SUBJECT = re.compile(rb"(?im)^subject:.*")
_WORD = re.compile(r"[A-Za-z]+")
_BOUNDARY = b"=_next"
_PLAIN, _HTML = b"text/plain", b"text/html"


class Spam(NamedTuple):
    """A mail's header without its MIME fields, and the text or HTML that its recipient sees."""

    header: bytes
    type: bytes
    text: str

    @classmethod
    def of(cls, mail: bytes) -> Spam:
        parts = {
            each.get_content_type().encode(): each for each in email.message_from_bytes(mail).walk()
        }
        kind = _HTML if _HTML in parts else _PLAIN
        content = parts[kind].get_payload(decode=True) if kind in parts else b""
        assert isinstance(content, bytes)
        text = content.decode("latin-1")
        with suppress(LookupError, KeyError, ValueError):
            text = content.decode(parts[kind].get_content_charset() or "latin-1", "replace")
        return cls(_MIME_FIELD.sub(b"", mail.partition(b"\n\n")[0] + b"\n"), kind, text)

    @property
    def as_html(self) -> str:
        return self.text if self.type == _HTML else f"<pre>{html.escape(self.text)}</pre>"

    def between(self, before: str, after: str = "") -> bytes:
        """Return the mail with visible words around its text."""
        if self.type == _HTML:
            before, after = f"<p>{before}</p>", f"<p>{after}</p>"
        return self.header + _part(self.type, f"{before}\n\n{self.text}\n\n{after}")

    def in_parts(self, kind: bytes, *parts: bytes) -> bytes:
        field = b'Content-Type: multipart/%b; boundary="%b"\n' % (kind, _BOUNDARY)
        delimiter = b"\n--" + _BOUNDARY
        return (
            self.header
            + field
            + b"".join(delimiter + b"\n" + each for each in parts)
            + delimiter
            + b"--\n"
        )


Words = Callable[[int], str]
"""Gives that many innocent words."""


def innocent_words(hams: Sequence[bytes], seed: int = 0) -> Words:
    """Return a source of runs of words from some ham, as from a mailbox that was broken into."""
    chance = random.Random(seed)
    texts = (Spam.of(mail) for mail in hams)
    words = [word for each in texts if each.type == _PLAIN for word in _WORD.findall(each.text)]

    def some(count: int) -> str:
        start = chance.randrange(len(words))
        chosen = [words[at % len(words)] for at in range(start, start + count)]
        return "\n".join(" ".join(chosen[at : at + 12]) for at in range(0, count, 12))

    return some


def _part(kind: bytes, text: str, fields: bytes = b"") -> bytes:
    return b"Content-Type: %b; charset=utf-8\n%b\n%b" % (
        kind,
        fields,
        text.encode(errors="replace"),
    )


def _own_part(spam: Spam) -> bytes:
    return _part(spam.type, spam.text)


def _hidden(page: str) -> Callable[[Spam, Words], bytes]:
    return lambda spam, words: spam.header + _part(_HTML, page.format(words(800), spam.as_html))


def _between_paragraphs(spam: Spam, words: Words) -> bytes:
    first, gap, rest = spam.text.partition("<p" if spam.type == _HTML else "\n")
    return spam._replace(text=f"{first} {words(500)} {gap}{rest}").between("", words(500))


def _in_subject(spam: Spam, words: Words) -> bytes:
    padding = words(200).replace("\n", "\n ").encode()
    return _SUBJECT.sub(lambda found: found[0] + b" " + padding, spam.header, 1) + _own_part(spam)


EVASIONS: dict[str, Callable[[Spam, Words], bytes]] = {
    "A broken part after it": lambda spam, _: spam.in_parts(b"mixed", _own_part(spam), b" x\n"),
    "A part of bad base64 before it": lambda spam, _: spam.in_parts(
        b"mixed",
        b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\n?=?",
        _own_part(spam),
    ),
    "In base64, under the wrong boundary": lambda spam, _: spam.in_parts(
        b"mixed",
        _part(
            spam.type,
            encodebytes(spam.text.encode(errors="replace")).decode(),
            b"Content-Transfer-Encoding: base64\n",
        ),
    ).replace(_BOUNDARY, b"other", 1),
    "800 words hidden by a style sheet": _hidden(
        "<style>.a{{display:none}}</style><div class=a>{}</div>{}"
    ),
    "The same, with the sheet last": _hidden(
        "<div id=a><b>{}</b></div><style>#a b{{font-size:0}}</style>{}"
    ),
    "800 words in an unclosed hidden tag": _hidden("<p hidden>{}<div>{}</div>"),
    "An innocent plain alternative": lambda spam, words: spam.in_parts(
        b"alternative", _part(_PLAIN, words(800)), _part(_HTML, spam.as_html)
    ),
    "1,000 words before": lambda spam, words: spam.between(words(1000)),
    "1,000 words after": lambda spam, words: spam.between("", words(1000)),
    "1,000 words around": lambda spam, words: spam.between(words(500), words(500)),
    "10,000 words before": lambda spam, words: spam.between(words(10_000)),
    "1,000 words, half of them inside": _between_paragraphs,
    "1,000 words in a part before": lambda spam, words: spam.in_parts(
        b"mixed", _part(_PLAIN, words(1000)), _own_part(spam)
    ),
    "200 words in the subject": _in_subject,
}
