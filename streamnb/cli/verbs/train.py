"""The verb `train`."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from operator import attrgetter

from msgspec.structs import replace

from streamnb.cli.arguments import config_of, flags, kinds, open_classifier
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, plural
from streamnb.cli.mixer import HAM, Mixer
from streamnb.cli.passwords import password_from
from streamnb.readers import Reader
from streamnb.readers.imap import UID_MARK, ImapAccess
from streamnb.readers.junk import Labels, Sorter
from streamnb.values.document import Document, batched
from streamnb.values.errors import InvalidDocument

_BATCH_MAILS, _BATCH_BYTES = 1000, 8 * 1024 * 1024
# What follows the mailbox in a mail's name.
_WITHIN_MAILBOX = re.compile(rf"(?:{UID_MARK}.*|/(?:cur|new)/[^/]+|#\d+|/[^/]+\.emlx?|/\d+\.?)$")


def add_train_flags(verb: Verb) -> None:
    add = verb.add_argument
    add("paths", nargs="+", metavar="PATH", help="a Maildir, mbox, folder of them, or IMAP URL")
    meaning = "another folder that holds spam; repeatable"
    add("--junk", action="append", default=[], metavar="NAME", help=meaning)
    meaning = "another folder to pass over, like Sent, Drafts and Trash; repeatable"
    add("--skip", action="append", default=[], metavar="NAME", help=meaning)
    add("--dry-run", action="store_true", help="only list what each mailbox would be learned as")
    meaning = "who or what teaches them, for `undo` (default: train)"
    add("--source", type=kinds.source, default="train", metavar="NAME", help=meaning)
    flags.add_imap(verb)
    verb.set_defaults(user=None, forwarded=False)


def run_train(arguments: Namespace, console: Console) -> None:
    if arguments.dry_run:
        _list(arguments, console)
    else:
        _train(arguments, console)


def _list(arguments: Namespace, console: Console) -> None:
    counts: Counter[tuple[str, str]] = Counter()

    def count(origin: str, labels: Labels) -> bool:
        counts[_WITHIN_MAILBOX.sub("", origin), ",".join(labels or HAM)] += 1
        return True

    sorter = Sorter(arguments.junk, arguments.skip)
    for mail in _mails(arguments, console, sorter, count):
        count(mail.origin or "", mail.labels)
    rows = [(mailbox, label, str(number)) for (mailbox, label), number in counts.items()]
    console.rows(sorted([*rows, *((each, "skipped", "-") for each in sorter.passed_over)]))


def _train(arguments: Namespace, console: Console) -> None:
    from streamnb.cli.downloads import Downloads, identities
    from streamnb.cli.teacher import Teacher

    def is_learned(origin: str, labels: Labels) -> bool:
        identity = downloads.identity_of(origin)
        if identity is None or not downloads.is_learned(identity, labels or HAM):
            return False
        mixer.add(identity, labels or HAM)
        return True

    config, sorter = config_of(arguments), Sorter(arguments.junk, arguments.skip)
    with (
        open_classifier(arguments) as classifier,
        closing(Downloads(classifier, config, console)) as downloads,
        closing(Mixer()) as mixer,
    ):
        teacher = Teacher(classifier, console, arguments, source=arguments.source)
        for batch in _in_batches(_mails(arguments, console, sorter, is_learned)):
            downloads.note(batch)
            for identity, mail in zip(identities(batch), batch, strict=True):
                labels = mail.labels or HAM
                if identity is None:
                    teacher.teach([mail])  # It says why the mail is refused.
                else:
                    is_new = not downloads.is_learned(identity, labels)
                    mixer.add(identity, labels, mail if is_new else None)
        _say_what_was_found(mixer, sorter, console)

        new = mixer.mixed()
        teacher.count_unchanged(len(mixer.labels) - len(mixer.disputed) - len(new))
        with console.progress("learning") as show:
            done = 0
            for batch in _in_batches(mixer.mails(new)):
                teacher.teach(batch)
                done += len(batch)
                show(done, done / len(new))
        teacher.say_what_is_forgotten()
    teacher.sum_up()


def _mails(
    arguments: Namespace, console: Console, sorter: Sorter, skips: Callable[[str, Labels], bool]
) -> Iterator[Document]:
    imap = ImapAccess(password_from(arguments.imap_password_file), skips)
    reader, others = Reader(arguments.paths, imap=imap, junk=sorter), 0
    with console.progress("reading") as show:
        for count, item in enumerate(reader):
            show(count, reader.fraction)
            if isinstance(item, InvalidDocument):
                console.fail(item)
            elif isinstance(item.content, bytes):
                yield replace(item, labels=item.labels or HAM)
            else:
                others += 1
    if others:
        console.note(f"Passed over what is not mail: {plural(others, 'document')}.")
    if reader.deleted:
        console.note(f"Passed over {plural(reader.deleted, 'mail')} marked as deleted.")


def _in_batches(mails: Iterable[Document]) -> Iterator[list[Document]]:
    return batched(mails, attrgetter("size"), _BATCH_MAILS, _BATCH_BYTES)


def _say_what_was_found(mixer: Mixer, sorter: Sorter, console: Console) -> None:
    if names := Counter(each.rpartition("/")[2] for each in sorter.passed_over):
        listed = ", ".join(f"{name} ({count:,})" for name, count in sorted(names.items()))
        console.note(f"Passed over these folders: {listed}.")
    if mixer.disputed:
        console.note(f"Passed over {plural(len(mixer.disputed), 'mail')} filed as ham and as spam.")
    found = Counter(labels for each, labels in mixer.labels.items() if each not in mixer.disputed)
    console.say(f"Found {found[HAM]:,} ham and {found['spam',]:,} spam.")
    if found[HAM] and not found["spam",]:
        console.note("If spam is kept in a folder with an unusual name, it needs --junk NAME.")
