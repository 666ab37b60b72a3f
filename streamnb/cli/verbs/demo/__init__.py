"""The verb `demo`: learn, classify, correct and route through real queues, on a temporary Redis."""

import time
from argparse import Namespace
from contextlib import closing

from msgspec.structs import replace

from streamnb.cli.arguments import config_of, flags
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, plural
from streamnb.cli.inputs import Inputs, within_limits
from streamnb.cli.verbs.demo.sample import sample_mail
from streamnb.cli.verbs.demo.sandbox import WORKERS, Sandbox, temporary_sandbox
from streamnb.cli.verbs.demo.tickets import show_routing
from streamnb.store import read_stats
from streamnb.values.document import Document, batched
from streamnb.values.errors import InvalidDocument
from streamnb.values.verdict import Verdict

_MAX_DOCUMENTS = 20_000
_MAX_BYTES = 200 * 1024 * 1024


def add_demo_flags(verb: Verb) -> None:
    flags.add_input(verb, "?")


def run_demo(arguments: Namespace, console: Console) -> None:
    config = config_of(arguments)
    to_learn, to_classify = _halves(arguments, console) if arguments.path else sample_mail()
    console.say(f"Starting a temporary Redis and {WORKERS} workers. The first run compiles them.")
    with temporary_sandbox(config) as sandbox:
        started = time.perf_counter()
        sandbox.learn(to_learn)
        seconds = time.perf_counter() - started
        stats = read_stats(sandbox.client.config)
        kind = "document" if arguments.path else "made-up mail"
        console.say()
        console.say(f"Learned {_timed(stats.documents, kind, seconds)}.")
        for letter in sandbox.client.queues.dead_letters():
            console.fail(f"{to_learn[int(letter.id)].name}: {letter.reason}")

        started = time.perf_counter()
        verdicts = sandbox.classify(to_classify)
        console.say(f"Got {_timed(len(verdicts), 'verdict', time.perf_counter() - started)}.")
        if all(verdict.label is None for verdict in verdicts):
            raise InvalidDocument(f"The corpus is too small. {verdicts[0].reason}")
        pairs = list(zip(to_classify, verdicts, strict=True))
        mistakes = [(d, verdict) for d, verdict in pairs if not _is_right(d, verdict)]
        accuracy = 1 - len(mistakes) / len(verdicts)
        console.say(f"Accuracy on those: {accuracy:.2%}, with {plural(len(mistakes), 'mistake')}.")
        console.say()
        _correct(sandbox, mistakes or [min(pairs, key=lambda pair: _belief(*pair))], console)
        if not arguments.path:
            console.say()
            show_routing(sandbox, console)
    console.say()
    console.say("The workers and the temporary Redis are gone. Next: `streamnb learn --help`.")


def _halves(arguments: Namespace, console: Console) -> tuple[list[Document], list[Document]]:
    """Return every other document to learn, and the rest to classify."""
    with closing(Inputs("evaluating", arguments, console).documents([arguments.path])) as read:
        stream = within_limits(read, console)
        documents = next(batched(stream, lambda d: d.size, _MAX_DOCUMENTS, _MAX_BYTES), [])
        if next(stream, None):
            console.note(f"The demo takes only the first {len(documents):,} documents.")
    if len(documents) < 2:
        raise InvalidDocument("The demo needs a labelled corpus. Give no PATH to use its own.")
    # A corpus whose two labels take turns would otherwise have one class in each half.
    halves: tuple[list[Document], list[Document]] = ([], [])
    turns: dict[object, int] = {}
    for document in documents:
        turns[document.labels] = turn = turns.get(document.labels, -1) + 1
        halves[turn % 2].append(document)
    if not halves[1]:
        raise InvalidDocument("The demo needs several documents with each label.")
    return halves


def _correct(sandbox: Sandbox, mistakes: list[tuple[Document, Verdict]], console: Console) -> None:
    """Teach the first of these documents, and classify them all again."""
    documents = [document for document, _ in mistakes]
    first, before = mistakes[0]
    console.say(f"Correcting {first.name}, which is {_truth(first)}:")
    sandbox.learn([replace(first, labels=(_truth(first),))])
    after = sandbox.classify(documents)
    console.say(f"  before: {_describe(first, before)}")
    console.say(f"  after:  {_describe(first, after[0])}")
    if mended := sum(map(_is_right, documents[1:], after[1:], strict=True)):
        console.say(f"That also put right {mended:,} of the other {len(mistakes) - 1:,}.")


def _truth(document: Document) -> str:
    return document.labels[0] if document.labels else ""


def _is_right(document: Document, verdict: Verdict) -> bool:
    return verdict.label == _truth(document)


def _belief(document: Document, verdict: Verdict) -> float:
    return verdict.probabilities.get(_truth(document), 0)


def _describe(document: Document, verdict: Verdict) -> str:
    belief = _belief(document, verdict)
    return f"{verdict.label or '-'} ({verdict.outcome}), P({_truth(document)}) = {belief:.4f}"


def _timed(count: int, noun: str, seconds: float) -> str:
    return f"{plural(count, noun)} in {seconds:.2f} s: {count / seconds:,.0f} a second"
