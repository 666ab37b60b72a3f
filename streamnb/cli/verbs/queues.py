"""The verbs on queues: `send`, `results` and `dead`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from itertools import batched

from streamnb.cli.arguments import config_of, flags
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, plural
from streamnb.cli.inputs import BATCH_DOCUMENTS, Inputs
from streamnb.queues import QueueName, open_queues
from streamnb.queues.encoder import encode_document, encode_lesson
from streamnb.queues.interface import Fields
from streamnb.queues.messages import Detail
from streamnb.store import read_stats
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.lesson import Lesson
from streamnb.values.settings import Settings


def add_send_flags(verb: Verb) -> None:
    lesson = verb.add_mutually_exclusive_group()
    flags.add_label(lesson, "have them learned under this label")
    lesson.add_argument("--learn", action="store_true", help="have them learned under their own")
    flags.add_source(verb)
    flags.add_detail(verb)
    flags.add_input(verb, "+")
    verb.refuse(
        lambda given: (
            (given.learn or given.label)
            and (given.explain or given.perplexity or given.top_probabilities)
        ),
        "a lesson gets no verdict, so no --explain, --perplexity or --top-probabilities",
    )
    verb.refuse(
        lambda given: given.source and not (given.learn or given.label),
        "--source goes with --learn or --label",
    )


def run_send(arguments: Namespace, console: Console) -> None:
    to_learn = bool(arguments.learn or arguments.label)
    queue: QueueName = "learn" if to_learn else "classify"
    inputs = Inputs("learning" if to_learn else "classifying", arguments, console)
    config = config_of(arguments)
    detail = Detail(arguments.explain, arguments.perplexity, arguments.top_probabilities)
    queued, source = 0, inputs.source()
    settings: Settings | None = None
    is_first, multi_label = True, False

    def messages(documents: list[Document]) -> Iterator[Fields]:
        for document in documents:
            try:
                if to_learn:
                    yield encode_lesson(Lesson(document, source=source, multi_label=multi_label))
                else:
                    yield encode_document(document, detail=detail)
            except InvalidDocument as error:
                console.fail(f"{document.origin}: {error}")

    def send_batch(documents: list[Document]) -> None:
        nonlocal queued, settings, is_first, multi_label
        if to_learn and is_first:
            settings, is_first = read_stats(config).settings, False
            multi_label = settings is None and inputs.is_multi_label(documents)
        inputs.note_mail_read_as_text(settings, documents)
        for _ in queues.send(queue, messages(documents)):
            queued += 1

    with closing(open_queues(config)) as queues:
        try:
            inputs.in_batches(send_batch)
        finally:
            # Above all after a failure, the sender needs to know how far it got.
            console.say(f"Queued {plural(queued, 'document')} to {queue}.")


def add_results_flags(verb: Verb) -> None:
    flags.add_json(verb, "each verdict")
    verb.add_argument("--follow", action="store_true", help="then wait for more")


def run_results(arguments: Namespace, console: Console) -> None:
    with closing(open_queues(config_of(arguments))) as queues:
        # When following, the next verdict may be hours away.
        size = 1 if arguments.follow else BATCH_DOCUMENTS
        for verdicts in batched(queues.verdicts(arguments.follow), size, strict=False):
            console.verdicts(verdicts)


def add_dead_flags(verb: Verb) -> None:
    flags.add_json(verb, "each dead letter")
    verb.add_argument("letters", nargs="*", metavar="LETTER", help="these only, by first column")
    add = verb.add_mutually_exclusive_group().add_argument
    add("--retry", action="store_true", help="queue them again")
    add("--discard", action="store_true", help="delete them")


def run_dead(arguments: Namespace, console: Console) -> None:
    chosen = set(arguments.letters)
    with closing(open_queues(config_of(arguments))) as queues:
        letters = [d for d in queues.dead_letters() if not chosen or d.letter in chosen]
        for unknown in sorted(chosen - {d.letter for d in letters}):
            console.fail(f"There is no dead letter {unknown}. `streamnb dead` lists them.")
        if arguments.retry:
            for lost in (d for d in letters if not d.retryable):
                console.fail(f"The message of {lost.letter} is gone. Send {lost.id} again.")
            letters = [d for d in letters if d.retryable]
        console.listing(letters, ((d.letter, d.queue, d.id, d.reason) for d in letters))
        names = [d.letter for d in letters]
        if arguments.retry:
            console.say(f"Queued {plural(queues.retry_dead(names), 'dead letter')} again.")
        elif arguments.discard:
            console.say(f"Discarded {plural(queues.discard_dead(names), 'dead letter')}.")
