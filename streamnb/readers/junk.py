"""Junk and Trash mailboxes, which must not be learned under the label of the mail around them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from streamnb.readers.problems import Item
from streamnb.values.document import Document

# As IMAP folders on disk spell them too, in modified UTF-7.
_KINDS = re.compile(
    r"(?P<junk>(?:junk|spam)(?:[ _-]?(?:e-?)?mail)?|bulk(?: mail)?|spamverdacht"
    r"|(?:courrier )?ind(?:é|&aok-)sirables?|correo no deseado|posta indesiderata"
    r"|ongewenste e-mail|lixo eletr(?:ô|&apq-)nico|спам|迷惑メール|垃圾邮件)"
    r"|(?P<trash>trash|bin|deleted(?: items| messages)?|papierkorb|corbeille|papelera|cestino"
    r"|gel(?:ö|&apy-)schte (?:elemente|objekte)|prullenbak|lixeira|корзина|ゴミ箱)"
)
# Thunderbird numbers a name that is taken, and Google numbers the parts of a large export.
_ENDINGS = re.compile(r"(?:-\d+)?(?:\.(?:mbox|mbx|sbd))?(?:\.(?:gz|bz2|xz|zst))?$")
_GMAIL_LABELS = re.compile(rb"(?:X-GM-THRID:.*\n)?X-Gmail-Labels:(.*(?:\n[ \t].*)*)")


class JunkGuard:
    """Keeps out the mailboxes that do not suit the labels which the user gave to everything.

    Attributes:
        passed_over: What was kept out, in words.
        gmail_spam: How many of those mails Gmail marks as spam.
        not_junk: How many mails were kept from a junk label, since Gmail does not mark them so.
    """

    def __init__(self, labels: Iterable[str]) -> None:
        self._wanted = {_kind(label) for label in labels}
        self.passed_over: list[str] = []
        self.gmail_spam = self.not_junk = 0

    def bars(self, name: str) -> bool:
        """Say if a file or folder of this name is to be left out."""
        # Maildir++ writes the path INBOX/Junk/Old as `.INBOX.Junk.Old`.
        parts = name.split(".") if name.startswith((".", "INBOX.")) else [name]
        return bool(self._wanted) and any(self._is_barred(part) for part in parts)

    def filter_mbox(self, mails: Iterator[Item], origin: str) -> Iterator[Item]:
        """Sort a Gmail export, which has spam, trash and good mail in one file, by its marks."""
        mailbox = origin.rpartition("/")[2]
        if not self._wanted or _kind(mailbox):
            yield from mails
            return
        left_out: Counter[str] = Counter()
        for mail in mails:
            labels = _gmail_labels(mail)
            if barred := next(filter(self._is_barred, labels), None):
                left_out[barred] += 1
            elif labels and "junk" in self._wanted and not _may_be_junk(labels, mailbox):
                self.not_junk += 1
            else:
                yield mail
        self.passed_over += (f"{name} in {origin} ({n:,})" for name, n in left_out.items())
        self.gmail_spam += sum(n for name, n in left_out.items() if _kind(name) == "junk")

    def _is_barred(self, name: str) -> bool:
        kind = _kind(name)
        return kind is not None and kind not in self._wanted


def _stem(name: str) -> str:
    return _ENDINGS.sub("", unicodedata.normalize("NFC", name).lower(), count=1)


def _kind(name: str) -> str | None:
    return found.lastgroup if (found := _KINDS.fullmatch(_stem(name))) else None


def _may_be_junk(labels: list[str], mailbox: str) -> bool:
    """Google names the export of one label after it, and so the user has chosen that label."""
    chosen, *names = (re.sub(r"[\W_]", "", _stem(name)) for name in (mailbox, *labels))
    return chosen in names or "junk" in map(_kind, labels)


def _gmail_labels(mail: Item) -> list[str]:
    content = mail.content if isinstance(mail, Document) else None
    found = _GMAIL_LABELS.match(content) if isinstance(content, bytes) else None
    labels = found[1].decode(errors="replace").split(",") if found else []
    return [label.strip() for label in labels]
