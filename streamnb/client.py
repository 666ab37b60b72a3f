"""Send documents to workers and wait for their verdicts. It loads no NumPy or Numba."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from msgspec.structs import replace

from streamnb.queues import QueueName, Queues, Rejection, Ticket, open_queues
from streamnb.queues.encoder import encode_document, encode_lesson
from streamnb.queues.interface import Fields
from streamnb.queues.messages import Detail
from streamnb.readers.objects import documents_of
from streamnb.values.config import Config, load_config
from streamnb.values.document import Content, Document
from streamnb.values.errors import InvalidDocument, StreamnbError, Unavailable
from streamnb.values.lesson import Lesson
from streamnb.values.verdict import Verdict


class VerdictTimeout(Unavailable, TimeoutError):
    """No verdict came in time. The message stays queued, and its ticket stays good."""


class Client:
    """The sending side of one model's queues. Threads may share it.

    Settings not given here come from STREAMNB_* variables and the settings file, unless `config`
    gives them all. A method's `model` sends through these queues to another model, and its
    `explain`, `perplexity` and `top_probabilities` are those of `Classifier.classify`.

    A method that sends many reads them as a stream. If it fails, its error's `tickets` are those
    of the documents that were queued: all that came before a bad one.

    Attributes:
        queues: Lists verdicts and dead letters, retries the latter, and gives the lag.
    """

    def __init__(
        self,
        model: str | None = None,
        redis_url: str | None = None,
        *,
        config: Config | None = None,
        **settings: Any,
    ) -> None:
        settings |= {"model": model, "redis_url": redis_url}
        if config is None:
            self.config = load_config(**settings)
        else:
            self.config = replace(config, **{k: v for k, v in settings.items() if v is not None})
        self.queues: Queues = open_queues(self.config)

    def send(
        self,
        document: Document | Content,
        *,
        model: str | None = None,
        explain: int = 0,
        perplexity: bool = False,
        top_probabilities: int | None = None,
    ) -> Ticket:
        """Queue a document to classify."""
        return self.send_many(
            [document],
            model=model,
            explain=explain,
            perplexity=perplexity,
            top_probabilities=top_probabilities,
        )[0]

    def send_many(
        self,
        documents: Iterable[Document | Content],
        *,
        model: str | None = None,
        explain: int = 0,
        perplexity: bool = False,
        top_probabilities: int | None = None,
    ) -> list[Ticket]:
        """Queue documents to classify; return their tickets in the same order."""
        documents = documents_of(documents)
        detail = Detail(explain, perplexity, top_probabilities)
        return self._send(
            "classify", documents, lambda d: encode_document(_document(d), model, detail)
        )

    def learn(
        self, document: Document | Content, label: str | Iterable[str] | None = None
    ) -> Ticket:
        """Queue a document to learn, under one label or several, or else its own labels.

        `Document(None, id=...)` names one that is learned, or whose verdict is remembered.
        """
        document = _document(document)
        if label is not None:
            is_one = isinstance(label, str | bytes) or not isinstance(label, Iterable)
            labels: Any = (label,) if is_one else tuple(label)
            document = replace(document, labels=labels)
        return self.teach([Lesson(document)])[0]

    def unlearn(self, document: Document | Content) -> Ticket:
        """Queue a document to unlearn. `Document(None, id=...)` names one by its id."""
        return self.teach([Lesson(_document(document), unlearn=True)])[0]

    def teach(
        self, lessons: Iterable[Lesson], *, model: str | None = None, multi_label: bool = False
    ) -> list[Ticket]:
        """Queue lessons. They get no verdict; one that is refused becomes a dead letter.

        With `multi_label`, a model that they create is multi-label, whatever the first ones have.
        """
        if multi_label:
            lessons = (replace(lesson, multi_label=True) for lesson in lessons)
        return self._send("learn", lessons, lambda lesson: encode_lesson(lesson, model))

    def wait(self, ticket: Ticket, timeout: float = 30) -> Verdict:
        """Return the verdict on a document sent to classify."""
        return self.wait_many([ticket], timeout)[0]

    def wait_many(self, tickets: Iterable[Ticket], timeout: float = 30) -> list[Verdict]:
        """Return the verdicts in the order of their tickets, within `timeout` seconds in all.

        Raises:
            InvalidDocument: A document became a dead letter. The other tickets stay good.
            VerdictTimeout: Not every verdict came in time.
        """
        tickets = list(tickets)
        if any(ticket.queue != "classify" for ticket in tickets):
            raise StreamnbError("A lesson gets no verdict. Wait only for documents to classify.")
        results = self.queues.results(tickets, timeout)
        verdicts = []
        for ticket in tickets:
            result = results.get(ticket.entry)
            if isinstance(result, Rejection):
                raise InvalidDocument(f"Message {ticket.entry} is a dead letter: {result.reason}")
            if result is not None:
                verdicts.append(result)
        if missing := len(tickets) - len(verdicts):
            raise VerdictTimeout(
                f"{missing:,} of {len(tickets):,} verdicts did not come within {timeout:g} s. "
                f"Check that `streamnb work` is running for model {self.config.model!r}."
            )
        return verdicts

    def classify(
        self,
        document: Document | Content,
        timeout: float = 30,
        *,
        model: str | None = None,
        explain: int = 0,
        perplexity: bool = False,
        top_probabilities: int | None = None,
    ) -> Verdict:
        """Send a document and wait for its verdict."""
        ticket = self.send(
            document,
            model=model,
            explain=explain,
            perplexity=perplexity,
            top_probabilities=top_probabilities,
        )
        return self.wait(ticket, timeout)

    def close(self) -> None:
        """Disconnect."""
        self.queues.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send[T](
        self, queue: QueueName, items: Iterable[T], encode: Callable[[T], Fields]
    ) -> list[Ticket]:
        tickets: list[Ticket] = []
        refused: list[InvalidDocument] = []

        def until_refused() -> Iterator[Fields]:
            try:
                yield from map(encode, items)
            except InvalidDocument as error:
                refused.append(error)

        try:
            for ticket in self.queues.send(queue, until_refused()):
                tickets.append(ticket)
            if refused:
                raise refused[0]
        except StreamnbError as error:
            error.tickets = tickets  # type: ignore[attr-defined]
            if tickets:
                error.args = (f"{error} The first {len(tickets):,} were queued.",)
            raise
        return tickets


def _document(document: Document | Content) -> Document:
    return document if isinstance(document, Document) else Document(document)
