"""The verb `classify`."""

from argparse import Namespace

from msgspec.structs import replace

from streamnb.cli.arguments import flags, open_classifier
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console
from streamnb.cli.inputs import Inputs, for_user, user_of, within_limits
from streamnb.protocols.scores import score_of
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.verdict import Verdict


def add_classify_flags(verb: Verb) -> None:
    flags.add_json(verb, "each verdict")
    flags.add_detail(verb)
    verb.add_argument(
        "--score", action="store_true", help="add the score that a mail's header gets"
    )
    flags.add_user(verb)
    flags.add_input(verb, "+")


def run_classify(arguments: Namespace, console: Console) -> None:
    from streamnb.classifier.verdicts import with_likeliest

    is_first = True

    def verdicts_on(documents: list[Document]) -> list[Verdict]:
        if arguments.score:
            documents = list(map(_as_scanned, documents))
        return classifier.classify_many(
            for_user(documents, user),
            explain=arguments.explain,
            perplexity=arguments.perplexity,
            top_probabilities=None if arguments.score else arguments.top_probabilities,
        )

    def print_verdicts(documents: list[Document]) -> None:
        nonlocal is_first
        may_lack_numbers = is_first and not any(document.numbers for document in documents)
        is_first = False
        if may_lack_numbers and (names := ",".join(classifier.stats().numbers)):
            console.note(f"The model also scores numbers. For a table: --number-columns {names}")
        try:
            verdicts = verdicts_on(documents)
        except InvalidDocument:  # It stops the whole batch, and does not say which one is bad.
            verdicts = verdicts_on(list(within_limits(documents, console)))
        points = None
        if arguments.score:
            settings = classifier.stats().settings
            points = [
                score_of(each, settings.threshold if settings else 1.0).points for each in verdicts
            ]
            verdicts = with_likeliest(verdicts, arguments.top_probabilities)
        console.verdicts(verdicts, points)

    user = user_of(arguments)
    with open_classifier(arguments) as classifier:
        Inputs("classifying", arguments, console).in_batches(print_verdicts)


def _as_scanned(document: Document) -> Document:
    from streamnb.classifier.inputs import as_scanned

    mail = document.content
    return replace(document, content=as_scanned(mail)) if isinstance(mail, bytes) else document
