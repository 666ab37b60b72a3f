"""The verbs `learn` and `unlearn`."""

from argparse import Namespace
from contextlib import closing

from streamnb.cli.arguments import config_of, flags, open_classifier
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console
from streamnb.cli.inputs import Inputs
from streamnb.values.document import Document
from streamnb.values.settings import Settings


def add_learn_flags(verb: Verb) -> None:
    flags.add_json(verb, "a receipt per document")
    flags.add_label(verb, "the label of them all, in place of their own")
    flags.add_reporting(verb)
    flags.add_source(verb)
    meaning = "a document that is learned or remembered, such as one in `history`; repeatable"
    verb.add_argument("--id", action="append", default=[], help=meaning)
    flags.add_input(verb, "*")
    verb.refuse(lambda given: not (given.paths or given.id), "give a PATH or --id")
    verb.refuse(lambda given: given.id and not given.label, "--id needs --label")


def run_learn(arguments: Namespace, console: Console) -> None:
    from streamnb.cli.downloads import Downloads
    from streamnb.cli.teacher import Teacher

    inputs = Inputs("learning", arguments, console)
    settings: Settings | None = None
    is_first = True

    def teach(documents: list[Document]) -> None:
        nonlocal settings, is_first
        is_new = is_first and classifier.stats().settings is None
        multi_label, is_first = is_new and inputs.is_multi_label(documents), False
        teacher.teach(documents, multi_label)
        downloads.note(documents)
        if multi_label:
            console.note(
                "Made a multi-label model, since a document may have several labels or none."
            )
        settings = settings or classifier.stats().settings
        inputs.note_mail_read_as_text(settings, documents)

    def is_learned(origin: str, _: object) -> bool:
        identity = downloads.identity_of(origin)
        if is_same := downloads.is_learned(identity, arguments.label):
            teacher.count_unchanged(1)
        return is_same

    config = config_of(arguments)
    with (
        open_classifier(arguments) as classifier,
        closing(Downloads(classifier, config, console)) as downloads,
    ):
        # These would teach, or print, more than the shared model knows of the mail itself.
        if arguments.label and not (arguments.user or arguments.forwarded or arguments.json):
            inputs.imap.skips = is_learned
        # Unless it is given, a report's source is its user.
        source = (arguments.source or "") if arguments.user else inputs.source()
        teacher = Teacher(classifier, console, arguments, source=source)
        teacher.teach([Document(None, known, tuple(arguments.label)) for known in arguments.id])
        inputs.in_batches(teach)
        teacher.say_who_learned()
        teacher.say_what_is_forgotten()
    teacher.sum_up()


def add_unlearn_flags(verb: Verb) -> None:
    flags.add_json(verb, "a receipt per document")
    verb.add_argument("--id", action="append", default=[], help="a document's id; repeatable")
    flags.add_reporting(verb)
    flags.add_input(verb, "*")
    verb.refuse(lambda given: not (given.paths or given.id), "give a PATH or --id")


def run_unlearn(arguments: Namespace, console: Console) -> None:
    from streamnb.cli.teacher import Teacher

    with open_classifier(arguments) as classifier:
        teacher = Teacher(classifier, console, arguments, unlearn=True)
        teacher.teach([Document(None, id=known) for known in arguments.id])
        Inputs("unlearning", arguments, console).in_batches(teacher.teach)
    teacher.sum_up()
