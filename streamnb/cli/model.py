"""Verbs that use a model directly: init, learn, unlearn and classify."""

from argparse import Namespace
from collections import Counter

from streamnb.classifier import Classifier
from streamnb.cli.arguments import config_of
from streamnb.cli.console import Console, plural
from streamnb.cli.inputs import in_batches, is_multi_label
from streamnb.cli.reports import for_user, unwrapped, user_of
from streamnb.cli.sources import source_of
from streamnb.values.document import Document
from streamnb.values.settings import make_settings, settings_for
from streamnb.values.users import lessons_for, outcome_of, teaches_everyone


def init(arguments: Namespace, console: Console) -> None:
    settings = make_settings(arguments.preset, dict(arguments.set))
    config = config_of(arguments)
    with Classifier(config=config) as classifier:
        classifier.create(settings)
    console.say(f"Model {config.model!r} is ready, with the {settings.preset} preset.")


def learn(arguments: Namespace, console: Console) -> None:
    is_first = True

    def teach(documents: list[Document]) -> None:
        nonlocal is_first
        is_new, is_first = is_first and classifier.stats().settings is None, False
        if is_new and is_multi_label(documents, arguments):
            classifier.create(settings_for(documents, changes={"multi_label": True}))
            console.note("Made a multi-label model, since a document has several labels or none.")
        teacher.teach(documents)

    with Classifier(config=config_of(arguments)) as classifier:
        teacher = _Teacher(classifier, console, arguments, unlearn=False)
        in_batches(arguments.paths, "learning", arguments, console, teach)
        classifier.refit_if_due()
        teacher.say_who_learned()
    teacher.sum_up()


def unlearn(arguments: Namespace, console: Console) -> None:
    with Classifier(config=config_of(arguments)) as classifier:
        teacher = _Teacher(classifier, console, arguments, unlearn=True)
        teacher.teach([Document(None, id=known) for known in arguments.id])
        in_batches(arguments.paths, "unlearning", arguments, console, teacher.teach)
        classifier.refit_if_due()
    teacher.sum_up()


def classify(arguments: Namespace, console: Console) -> None:
    is_first = True

    def print_verdicts(documents: list[Document]) -> None:
        nonlocal is_first
        lack_numbers, is_first = is_first and not any(d.numbers for d in documents), False
        if lack_numbers and (names := ",".join(classifier.stats().numbers)):
            console.note(f"The model also scores numbers. For a table: --number-columns {names}")
        verdicts = classifier.classify_many(
            for_user(documents, user), explain=arguments.explain, perplexity=arguments.perplexity
        )
        console.verdicts(verdicts)

    config = config_of(arguments)
    user = user_of(arguments, config)
    with Classifier(config=config) as classifier:
        in_batches(arguments.paths, "classifying", arguments, console, print_verdicts)


class _Teacher:
    """Gives lessons, and reports on them."""

    def __init__(
        self, classifier: Classifier, console: Console, arguments: Namespace, unlearn: bool
    ) -> None:
        self._classifier = classifier
        self._console = console
        self._unlearn = unlearn
        self._config, self._forwarded = config_of(arguments), arguments.forwarded
        self._user = user_of(arguments, self._config)
        self._source = "" if unlearn else source_of(arguments)
        self._statuses: Counter[str] = Counter()

    def teach(self, documents: list[Document]) -> None:
        if self._forwarded:
            documents = unwrapped(documents, self._console)
        reports = [
            lessons_for(d, self._unlearn, self._config, self._source)
            for d in for_user(documents, self._user)
        ]
        taught = iter(self._classifier.teach([lesson for each in reports for lesson in each]))
        receipts = [outcome_of([next(taught) for _ in each]) for each in reports]
        self._statuses.update(receipt.status for receipt in receipts)
        if self._console.json:
            self._console.objects(receipts)
        for document, receipt in zip(documents, receipts, strict=True):
            # Going through a file again is routine, so the summary alone tells of it.
            if receipt.reason and not (receipt.status == "unchanged" and document.origin):
                report = self._console.fail if receipt.status == "refused" else self._console.note
                report(f"{document.origin or document.id}: {receipt.reason}")

    def say_who_learned(self) -> None:
        if self._user is None or teaches_everyone(self._user, self._config):
            return
        self._console.note(f"For {self._user} alone, who is not one of shared_teachers.")
        if (verdict := self._classifier.classify("")).outcome == "untrained":
            self._console.note(
                "Personal corrections decide nothing until the shared model is trained, so also "
                f"learn without --user. {verdict.reason}"
            )

    def sum_up(self) -> None:
        counts = ", ".join(f"{count:,} {status}" for status, count in self._statuses.most_common())
        self._console.say(f"{plural(self._statuses.total(), 'document')}{counts and ': '}{counts}.")
