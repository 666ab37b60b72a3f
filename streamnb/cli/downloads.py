"""Which mails need not be downloaded again."""

import sqlite3
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from streamnb.classifier import Classifier
from streamnb.classifier.precedence import IdentifiedLesson, identify
from streamnb.cli.console import Console
from streamnb.readers.imap import is_imap
from streamnb.values.config import Config
from streamnb.values.document import Document, label_key
from streamnb.values.lesson import Lesson

_TABLE = "CREATE TABLE IF NOT EXISTS mails (origin TEXT PRIMARY KEY, identity TEXT) WITHOUT ROWID"


class Downloads:
    """A file has the identity of each mail read over IMAP, and the model says which are learned.

    So the file is never out of date, whatever is undone, deleted or imported.
    """

    def __init__(self, classifier: Classifier, config: Config, console: Console) -> None:
        self._classifier, self._console = classifier, console
        self._path = Path(config.data_dir, "imap.sqlite")
        self._database: sqlite3.Connection | None = None

    def note(self, documents: Iterable[Document]) -> None:
        if mails := [each for each in documents if is_imap(each.origin or "")]:
            rows = zip((each.origin for each in mails), identities(mails), strict=True)
            self._execute("REPLACE INTO mails VALUES (?, ?)", *rows)

    def identity_of(self, origin: str) -> str | None:
        found = self._execute("SELECT identity FROM mails WHERE origin = ?", (origin,))
        return found[0][0] if found else None

    def is_learned(self, identity: str | None, labels: Iterable[str]) -> bool:
        """Say if a person had taught the shared model just that, when this was first asked."""
        return identity is not None and self._learned.get(identity) == _keys(labels)

    def close(self) -> None:
        if self._database:
            self._database.close()

    @cached_property
    def _learned(self) -> dict[str, list[str]]:
        taught = self._classifier.taught() if self._classifier.stats().settings else []
        return {each.id: _keys(each.labels) for each in taught if not (each.automatic or each.user)}

    def _execute(self, statement: str, *rows: Sequence[object]) -> list[Any]:
        try:
            if not self._database:
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._path.touch(0o600)
                self._database = sqlite3.connect(self._path)
                self._database.execute(_TABLE)
            with self._database as database:
                return [found for row in rows for found in database.execute(statement, row)]
        except (OSError, sqlite3.Error) as error:
            self._console.note_once(f"Cannot use {self._path}, so all mail is downloaded: {error}")
            return []


def identities(mails: Iterable[Document]) -> list[str | None]:
    """Return what the model would know each mail by; None if it would refuse it."""
    known = identify([Lesson(mail) for mail in mails])
    return [each.identity if isinstance(each, IdentifiedLesson) else None for each in known]


def _keys(labels: Iterable[str]) -> list[str]:
    return sorted(set(map(label_key, labels)))
