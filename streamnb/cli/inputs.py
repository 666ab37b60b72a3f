"""PATHs and flags as Documents, with bad input reported and progress shown."""

import os
from argparse import Namespace
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Literal

from msgspec.structs import replace

from streamnb.cli.arguments import config_of, open_classifier
from streamnb.cli.arguments.kinds import valid_unicode
from streamnb.cli.console import MOST_LISTED, Console, RepeatedFault, plural
from streamnb.cli.holdback import Holdback
from streamnb.cli.passwords import password_from
from streamnb.readers import NOT_TEXT, REFUSALS, WRONG_ENCODING, Options, Reader
from streamnb.readers.blocks import OnPause
from streamnb.readers.document_buffer import needs_multi_label
from streamnb.readers.imap import ImapAccess, is_imap
from streamnb.readers.junk import JunkGuard
from streamnb.readers.options import flagged_columns
from streamnb.readers.rows import no_text
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument, InvalidSettings, Unavailable
from streamnb.values.settings import Settings
from streamnb.values.stats import Stats

Purpose = Literal["classifying", "learning", "unlearning", "evaluating"]

BATCH_DOCUMENTS = 1000

_BATCH_BYTES = 8 * 1024 * 1024
_PROGRESS_STEP = 100


class Inputs:
    """Reads a verb's PATHs. Whatever takes the documents checks them against the limits."""

    def __init__(self, purpose: Purpose, arguments: Namespace, console: Console) -> None:
        self.imap = ImapAccess(password_from(arguments.imap_password_file))
        self._purpose, self._arguments, self._console = purpose, arguments, console
        self._holdback: Holdback | None = None
        self._options = Options(
            format=arguments.format,
            encoding=arguments.encoding,
            header=tuple(arguments.header.split(",")) if arguments.header else (),
            named=flagged_columns(arguments),
            decimal=arguments.decimal,
            labels=tuple(dict.fromkeys(getattr(arguments, "label", None) or ())),
            kept_labels=tuple(arguments.keep_labels or ()),
            keys=purpose in ("learning", "unlearning"),
        )

    @property
    def has_pipe(self) -> bool:
        """Whether some PATH can be read only once."""
        return any(map(_is_pipe, self._arguments.paths))

    def documents(
        self, paths: Sequence[str], on_pause: OnPause | None = None
    ) -> Generator[Document]:
        """Yield the documents that suit the purpose, and report all others."""
        junk = JunkGuard(self._options.labels, getattr(self._arguments, "forwarded", False))
        reader = self._reader = Reader(paths, self._options, on_pause, self.imap, junk)
        console = self._console
        labels, needs_label = self._options.labels, self._purpose in ("learning", "evaluating")
        # A lesson may be only an id, unless its text was said to be in some column.
        texts = self._options.named.get("text", ())
        takes_ids = self._purpose == "unlearning" or (self._purpose == "learning" and not texts)
        misencoded = RepeatedFault(console, "were in another encoding.")
        unreadable = RepeatedFault(console, "were in a format that is not read.")
        unlabelled = RepeatedFault(console, "had no label.")
        with console.progress(self._purpose) as show:
            for count, item in enumerate(reader):
                if count % _PROGRESS_STEP == 0:
                    show(count, reader.fraction)
                if isinstance(item, InvalidDocument):
                    if str(item).endswith(WRONG_ENCODING):
                        misencoded.fail(item)
                    elif str(item).endswith((NOT_TEXT, *REFUSALS)):
                        unreadable.fail(item)
                    else:
                        console.fail(item)
                elif item.content is None and not takes_ids:
                    console.fail(f"{item.origin}: {no_text(texts)}")
                elif labels:
                    yield replace(item, labels=labels)
                elif needs_label and item.labels is None:
                    unlabelled.fail(f"{item.origin}: No label. {self._label_cure(item)}")
                else:
                    yield item
        for fault in (misencoded, unreadable, unlabelled):
            fault.sum_up()
        if needs_label and not labels and (missing := reader.missing_labels[:MOST_LISTED]):
            console.note(
                f"Read as missing labels: {', '.join(missing)}. "
                "If one is a class, name it with --keep-labels."
            )
        for name, origin in reader.unseen_columns.items():
            console.note(f"No row of {origin} has the column {name!r}, so it was read without.")
        self._note_passed_over(reader)

    def in_batches(self, handle: Callable[[list[Document]], None]) -> None:
        """Hand on documents in batches: full ones, or what there is when a pipe pauses."""
        holdback = self._holdback = self._fit_to_model(handle)
        batch: list[Document] = []
        size = 0
        # Mail that was just read is classified faster, while it is still in the processor's cache.
        # Learning gains from larger batches, which write each of their words once.
        is_quick = self._purpose == "classifying"
        most = BATCH_DOCUMENTS if is_quick else 4 * BATCH_DOCUMENTS
        most_bytes = _BATCH_BYTES // 10 if is_quick else _BATCH_BYTES

        def flush() -> None:
            nonlocal batch, size
            if batch:
                full, batch, size = batch, [], 0
                holdback.add(full)

        def pause() -> bool:
            flush()
            return holdback.pause()

        with closing(self.documents(self._arguments.paths, on_pause=pause)) as documents:
            for document in documents:
                batch.append(document)
                size += document.size
                if len(batch) == most or size >= most_bytes:
                    flush()
        flush()
        holdback.release()

    def source(self) -> str:
        """Return --source, or else the PATH, or the folder that several PATHs share."""
        paths = [path for path in self._arguments.paths if path != "-"]
        if any(map(is_imap, paths)):
            shared = paths[0] if len(paths) == 1 else "imap"
        else:
            shared = os.path.commonpath(list(map(os.path.abspath, paths))) if paths else "stdin"
        return self._arguments.source or valid_unicode(shared)

    def is_multi_label(self, first: Sequence[Document]) -> bool:
        """Say if any document has several labels or none, given the first batch of them."""
        if (self._holdback and self._holdback.is_multi_label) or any(map(needs_multi_label, first)):
            return True
        if self._options.labels or isinstance(first[0].content, bytes):
            return False
        # A model cannot change its kind, so it pays to read ahead.
        paths = (path for path in self._arguments.paths if not (_is_pipe(path) or is_imap(path)))
        return any(map(self._has_multi_label, paths))

    def note_mail_read_as_text(self, settings: Settings | None, batch: Sequence[Document]) -> None:
        """Say once that a model made for text misses what a mail's header would tell it."""
        reads_text = settings is not None and settings.features != "mail"
        if reads_text and any(isinstance(document.content, bytes) for document in batch):
            self._console.note_once(
                "This model was made for text, so it reads only a mail's subject and visible text. "
                "To have all of each mail read, start a new model with --model NAME."
            )

    def _fit_to_model(self, handle: Callable[[list[Document]], None]) -> Holdback:
        """Take the model's columns, and return what hands on batches as suits the model."""
        model = self._stats(config_of(self._arguments)) or Stats(0, 0, {}, None)
        is_learning, named = self._purpose == "learning", dict(self._options.named)
        reads_labels = is_learning and not self._options.labels
        taught = {
            role: own for role, own in model.columns.items() if role != "label" or reads_labels
        }
        self._options = replace(self._options, taught=taught)
        is_shared = is_learning and not getattr(self._arguments, "user", None)
        has_new_columns = is_shared and not named.items() <= model.columns.items()

        def hand_on(documents: list[Document]) -> None:
            nonlocal has_new_columns
            handle(documents)
            # Only now, or a misspelt name would be kept.
            if has_new_columns and any(type(each.content) is not bytes for each in documents):
                with open_classifier(self._arguments) as classifier:
                    classifier.set_columns(named)
                has_new_columns = False

        is_kind_open = reads_labels and self.has_pipe and model.settings is None
        return Holdback(hand_on, lambda: is_kind_open and self._reader.has_label_lists)

    def _stats(self, config: Config) -> Stats | None:
        """Return None if there is no Redis at hand, which a sender to a broker does without."""
        from streamnb.connection import socket_path
        from streamnb.store import read_stats

        if not config.queue_url or self._purpose != "classifying":
            return read_stats(config)
        if config.redis_url or socket_path(config.data_dir).exists():
            try:
                return read_stats(config)
            except Unavailable as error:
                self._console.note(f"The model's own columns are not known. {error}")
        return None

    def _has_multi_label(self, path: str) -> bool:
        reader = Reader([path], replace(self._options, keys=False))
        for count, item in enumerate(reader):
            if isinstance(item, Document) and needs_multi_label(item):
                return True
            if count >= BATCH_DOCUMENTS and not reader.has_label_lists:
                break
        return False

    def _label_cure(self, document: Document) -> str:
        flag = "To give one," if self._purpose == "evaluating" else "Pass --label, or"
        if isinstance(document.content, bytes):
            return f"{flag} list the mail in an index."
        return f"{flag} fill in a `label` column (--label-column names another)."

    def _note_passed_over(self, reader: Reader) -> None:
        if junk := sorted(reader.junk.passed_over):
            if len(junk) > MOST_LISTED:
                junk[MOST_LISTED:] = [f"and {len(junk) - MOST_LISTED:,} more"]
            gmail = " For Gmail's spam, pass --label spam." if reader.junk.gmail_spam else ""
            self._console.note(
                f"Passed over junk and trash, which may not be {', '.join(self._options.labels)}: "
                f"{', '.join(junk)}. To learn a mailbox, name it as a PATH.{gmail}"
            )
        for origin, has_junk in reader.junk.only_junk.items():
            cure = "To learn another folder, name it as a PATH: for a Maildir's inbox, cur and new."
            if has_junk:
                self._console.note(f"Took only the junk of {origin}. {cure}")
            else:
                self._console.fail(f"{origin}: A whole mailbox, with no Junk folder. {cure}")
        if reader.junk.not_junk:
            self._console.note(
                f"Passed over {plural(reader.junk.not_junk, 'mail')} that Gmail does not mark as "
                "spam. If the whole file is spam, rename it Spam.mbox."
            )
        if reader.deleted:
            self._console.note(f"Passed over {plural(reader.deleted, 'mail')} marked as deleted.")


def _is_pipe(path: str) -> bool:
    is_kept = os.path.isfile(path) or os.path.isdir(path)
    return path == "-" or (os.path.exists(path) and not is_kept)


def within_limits(documents: Iterable[Document], console: Console) -> Iterator[Document]:
    """Yield the documents that pass their check, and report the others."""
    for document in documents:
        try:
            document.check()
        except InvalidDocument as error:
            console.fail(f"{document.origin}: {error}")
        else:
            yield document


def user_of(arguments: Namespace) -> str | None:
    user: str | None = arguments.user
    # An unset variable in a script must not turn one user's report into everyone's.
    if user is not None and not user.strip():
        raise InvalidSettings("--user is blank. Name a user, or leave it out for the shared model.")
    return user


def for_user(documents: list[Document], user: str | None) -> list[Document]:
    return [replace(document, user=user) for document in documents] if user else documents
