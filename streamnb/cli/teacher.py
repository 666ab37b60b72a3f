"""What `learn` and `unlearn` share: giving lessons, and reporting on them."""

from argparse import Namespace
from collections import Counter

from streamnb.classifier import Classifier
from streamnb.classifier.users import teaches_everyone
from streamnb.cli.arguments import config_of
from streamnb.cli.console import Console, RepeatedFault, plural
from streamnb.cli.inputs import for_user, user_of
from streamnb.features.forwarded import attached_mails
from streamnb.readers.mail import without_lead
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import CAPPED, FORMER_LABEL, MAYBE_FORGOTTEN, Lesson

_NO_TEXT = "If the rows have a text under another name, give that to --text-column."


class Teacher:
    """Gives lessons, and reports on them."""

    def __init__(
        self,
        classifier: Classifier,
        console: Console,
        arguments: Namespace,
        unlearn: bool = False,
        source: str = "",
    ) -> None:
        self._classifier, self._console = classifier, console
        self._unlearn, self._source = unlearn, source
        self._config, self._forwarded = config_of(arguments), arguments.forwarded
        self._user = user_of(arguments)
        self._statuses: Counter[str] = Counter()
        self._doubtful = 0
        # A file whose text column has another name looks like nothing but unknown ids.
        self._unknown_ids = RepeatedFault(console, f"had only an unknown id. {_NO_TEXT}")

    def teach(self, documents: list[Document], multi_label: bool = False) -> None:
        if self._forwarded:
            documents = _attached(documents, self._console)
        documents = for_user(documents, self._user)
        lessons = [
            Lesson(document, self._unlearn, source=self._source, multi_label=multi_label)
            for document in documents
        ]
        receipts = self._classifier.teach(lessons)
        self._statuses.update(receipt.status for receipt in receipts)
        self._console.objects(receipts)
        for document, receipt in zip(documents, receipts, strict=True):
            if receipt.reason == MAYBE_FORGOTTEN:
                self._doubtful += 1
            elif receipt.reason and receipt.reason.endswith((FORMER_LABEL, CAPPED)):
                self._console.note_once(receipt.reason)
            elif receipt.status == "refused" and document.content is None and not self._unlearn:
                self._unknown_ids.fail(f"{document.origin or document.id}: {receipt.reason}")
            # Going through a file again is routine, so the summary alone tells of it.
            elif receipt.reason and not (receipt.status == "unchanged" and document.origin):
                report = self._console.fail if receipt.status == "refused" else self._console.note
                report(f"{document.origin or document.id}: {receipt.reason}")

    def count_unchanged(self, count: int) -> None:
        """Count documents that needed no lesson."""
        self._statuses += Counter(unchanged=count)

    def say_who_learned(self) -> None:
        if self._user is None or teaches_everyone(self._user, self._config):
            return
        self._console.note(f"For {self._user} alone, who is not one of shared_teachers.")
        if (verdict := self._classifier.classify("", remember=False)).outcome == "untrained":
            self._console.note(
                "Personal corrections decide nothing until the shared model is trained, so also "
                f"learn without --user. {verdict.reason}"
            )

    def say_what_is_forgotten(self) -> None:
        if forgotten := self._classifier.stats().forgotten:
            self._console.note(
                f"The model has forgotten the identities of {plural(forgotten, 'document')}, so "
                "learning those again counts them twice. To keep more, raise memory_budget."
            )
        if self._doubtful:
            self._console.fail(f"Probably counted twice: {plural(self._doubtful, 'document')}.")

    def sum_up(self) -> None:
        self._unknown_ids.sum_up()
        counts = ", ".join(f"{count:,} {status}" for status, count in self._statuses.most_common())
        self._console.say(f"{plural(self._statuses.total(), 'document')}{counts and ': '}{counts}.")


def _attached(reports: list[Document], console: Console) -> list[Document]:
    """Return the mails attached to reports, under the reports' labels."""
    mails = []
    for report in reports:
        if report.content is None:  # Only an id.
            mails.append(report)
            continue
        try:
            if not isinstance(report.content, bytes):
                raise InvalidDocument("It is not a mail, so nothing is attached to it.")
            for number, mail in enumerate(attached_mails(report.content), 1):
                origin = f"{report.name}[{number}]"
                mails.append(Document(without_lead(mail), labels=report.labels, origin=origin))
        except InvalidDocument as error:
            console.fail(f"{report.name}: {error}")
    return mails
