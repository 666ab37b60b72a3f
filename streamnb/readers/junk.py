"""Tell Junk and Trash by their names, so that they and the mail around them share no label."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from streamnb.readers.problems import Item
from streamnb.values.document import Document

Labels = tuple[str, ...] | None

_KINDS = re.compile(
    r"(?P<junk>(?:junk|spam)(?:[ _-]?(?:e-?)?mail)?|bulk(?: mail)?|spamverdacht"
    r"|(?:courrier )?indésirables?|correo no deseado|posta indesiderata"
    r"|ongewenste e-mail|lixo eletrônico|спам|迷惑メール|垃圾邮件)"
    r"|(?P<trash>trash|bin|deleted(?: items| messages)?|papierkorb|corbeille|papelera|cestino"
    r"|gelöschte (?:elemente|objekte)|prullenbak|lixeira|корзина|ゴミ箱)"
)
# What a mailbox's owner wrote.
_OWN = re.compile(
    r"sent(?:[ -](?:items|messages|mail))?|outbox|unsent messages|drafts?|templates"
    r"|gesendet(?:e (?:elemente|objekte))?|entwürfe|(?:(?:éléments|messages) )?envoyés|brouillons"
    r"|(?:(?:elementos|itens) )?enviados|borradores|rascunhos|posta inviata|bozze"
    r"|verzonden(?: items)?|concepten|отправленные|черновики"
    r"|送信済み(?:アイテム)?|下書き|已发送|草稿箱?"
)
VIEW = "\0view"
"""Stands among a folder's names if it shows other folders' mail, as Gmail's All Mail does."""
# Thunderbird numbers a name that is taken, and Google numbers the parts of a large export.
_ENDINGS = re.compile(r"(?:-\d+)?(?:\.(?:mbox|mbx|sbd))?(?:\.(?:gz|bz2|xz|zst))?$")
_GMAIL_LABELS = re.compile(rb"(?:X-GM-THRID:.*\n)?X-Gmail-Labels:(.*(?:\n[ \t].*)*)")


class JunkGuard:
    """Keeps out the mailboxes that do not suit the labels which the user gave to everything.

    Args:
        is_forwarded: The labels are for attachments, and say nothing of where their mail is filed.

    Attributes:
        passed_over: What was kept out, in words.
        gmail_spam: How many of those mails Gmail marks as spam.
        not_junk: How many mails were kept from a junk label, since Gmail does not mark them so.
        only_junk: The PATHs of which a junk label took only the Junk, and whether they had any.
    """

    def __init__(self, labels: Iterable[str], is_forwarded: bool = False) -> None:
        self._wanted = {_kind(label) for label in labels}
        self.wants_junk = "junk" in self._wanted and not is_forwarded
        self.only_junk: dict[str, bool] = {}
        self.passed_over: list[str] = []
        self.gmail_spam = self.not_junk = 0

    def admits(self, origin: str, names: Iterable[str], is_named: bool = False) -> bool:
        """Say if a mailbox with these names is to be read. One that `is_named` as a PATH is."""
        if is_named or not self._wanted:
            return True
        return self._admits(origin, names)

    def among[T](
        self, origin: str, members: dict[T, list[str]], is_account: bool = False
    ) -> set[T]:
        """Return which of a PATH's files or folders to leave out, given their names inside it.

        From someone's whole mailbox, a junk label takes only the Junk.
        """
        top = os.path.basename(os.path.abspath(origin))
        if not self.wants_junk or _is_junk([top]):
            return set()
        others = {member for member, names in members.items() if not _is_junk(names)}
        has_junk = len(others) < len(members)
        is_mailbox = is_account or has_junk or _stem(top).lstrip(".") == "maildir"
        stems = (_stem(name) for names in members.values() for name in _parts(names))
        if not (others and (is_mailbox or any(map(_is_of_a_mailbox, stems)))):
            return set()
        self.only_junk[origin] = has_junk
        return others

    def labels_of(self, names: Iterable[str]) -> Labels:
        """Return the labels that a mailbox with these names gives to its mail."""
        return None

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

    def _admits(self, origin: str, names: Iterable[str]) -> bool:
        if is_barred := any(map(self._is_barred, _parts(names))):
            self.passed_over.append(origin)
        return not is_barred

    def _is_barred(self, name: str) -> bool:
        kind = _kind(name)
        return kind is not None and kind not in self._wanted


class Sorter(JunkGuard):
    """Labels Junk as spam. Keeps out Trash, which holds both kinds, and what users wrote.

    Sent mail has none of the marks of delivery, and would teach that a forged local sender is good.

    Args:
        junk: More names for Junk.
        skipped: More names to keep out.
    """

    def __init__(self, junk: Iterable[str] = (), skipped: Iterable[str] = ()) -> None:
        super().__init__(())
        self._junk = {_stem(name) for name in _parts(junk) if name}
        self._skipped = {VIEW, *(_stem(name) for name in _parts(skipped) if name)}

    def admits(self, origin: str, names: Iterable[str], is_named: bool = False) -> bool:
        return self._admits(origin, names)

    def labels_of(self, names: Iterable[str]) -> Labels:
        is_junk = any(_kind(name) == "junk" or _stem(name) in self._junk for name in _parts(names))
        return ("spam",) if is_junk else None

    def filter_mbox(self, mails: Iterator[Item], origin: str) -> Iterator[Item]:
        left_out: Counter[str] = Counter()
        for mail in mails:
            names = _gmail_labels(mail)
            if barred := next(filter(self._is_barred, names), None):
                left_out[barred] += 1
            elif isinstance(mail, Document):
                yield replace(mail, labels=self.labels_of(names))
            else:
                yield mail
        self.passed_over += (f"{origin}/{name}" for name in left_out)

    def _is_barred(self, name: str) -> bool:
        stem = _stem(name)
        is_usual = _kind(name) == "trash" or bool(_OWN.fullmatch(stem))
        return stem in self._skipped or (is_usual and stem not in self._junk)


def names_of(path: str) -> list[str]:
    """Return the names that may tell which mailbox a PATH is, or is a file of."""
    parent, name = os.path.split(re.sub(r"/(?:cur|new)(?:/[^/]+)?$", "", os.path.abspath(path)))
    return [name, os.path.basename(parent)] if os.path.isfile(f"{parent}/{name}") else [name]


def _parts(names: Iterable[str]) -> Iterator[str]:
    # Maildir++ writes the path INBOX/Junk/Old as `.INBOX.Junk.Old`.
    for name in names:
        yield from name.split(".") if name.startswith((".", "INBOX.")) else [name]


@lru_cache(1024)
def _stem(name: str) -> str:
    if "&" in name:
        # An IMAP server spells names in modified UTF-7 on its disk too.
        from imapclient import imap_utf7

        with suppress(UnicodeError):
            name = imap_utf7.decode(name.encode())
    return _ENDINGS.sub("", unicodedata.normalize("NFC", name).lower(), count=1)


def _kind(name: str) -> str | None:
    return found.lastgroup if (found := _KINDS.fullmatch(_stem(name))) else None


def _is_junk(names: Iterable[str]) -> bool:
    return "junk" in map(_kind, _parts(names))


def _is_of_a_mailbox(stem: str) -> bool:
    return stem in ("inbox", "maildir") or bool(_OWN.fullmatch(stem))


def _may_be_junk(labels: list[str], mailbox: str) -> bool:
    """Google names the export of one label after it, and so the user has chosen that label."""
    chosen, *names = (re.sub(r"[\W_]", "", _stem(name)) for name in (mailbox, *labels))
    return chosen in names or "junk" in map(_kind, labels)


def _gmail_labels(mail: Item) -> list[str]:
    content = mail.content if isinstance(mail, Document) else None
    found = _GMAIL_LABELS.match(content) if isinstance(content, bytes) else None
    labels = found[1].decode(errors="replace").split(",") if found else []
    return [label.strip() for label in labels]
