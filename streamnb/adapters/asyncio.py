"""The Classifier and the Client for asyncio. Each call runs in a thread, so the loop goes on."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from typing import Any, Concatenate, Self

from streamnb.classifier import Classifier
from streamnb.classifier.classifier import unless_any_refused
from streamnb.classifier.inputs import Input, document_of
from streamnb.client import Client
from streamnb.values.lesson import Lesson, Receipt


class _InThreads[T: (Classifier, Client)]:
    blocking: T
    """The object underneath, for the calls that have no awaitable form."""

    _kind: type[T]

    def __init__(self, blocking: T) -> None:
        if not isinstance(blocking, self._kind):
            raise TypeError(f"Make one with `await {type(self).__name__}.open(...)`.")
        self.blocking = blocking

    @classmethod
    async def open(cls, *arguments: Any, **options: Any) -> Self:
        """Take the arguments of the object underneath."""
        return cls(await asyncio.to_thread(cls._kind, *arguments, **options))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.to_thread(self.blocking.close)


def _awaitable[**P, R](
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> R:
        return await asyncio.to_thread(method, self.blocking, *arguments, **options)

    return call


class AsyncClassifier(_InThreads[Classifier]):
    """Make one with `await AsyncClassifier.open(...)`. A cancelled lesson may still be learned."""

    _kind = Classifier

    async def learn(
        self, document: Input | None = None, label: Any = None, *, id: str | int | None = None
    ) -> Receipt:
        """See `Classifier.learn`."""
        return unless_any_refused(await self.teach([Lesson(document_of(document, label, id))]))[0]

    async def unlearn(
        self, document: Input | None = None, *, id: str | int | None = None
    ) -> Receipt:
        """See `Classifier.unlearn`."""
        lesson = Lesson(document_of(document, id=id), unlearn=True)
        return unless_any_refused(await self.teach([lesson]))[0]

    async def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        """See `Classifier.teach`."""
        return await self.blocking._commits.teach_in(None, lessons)

    learn_many = _awaitable(Classifier.learn_many)
    unlearn_many = _awaitable(Classifier.unlearn_many)
    classify = _awaitable(Classifier.classify)
    classify_many = _awaitable(Classifier.classify_many)
    relabel = _awaitable(Classifier.relabel)
    retire = _awaitable(Classifier.retire)
    reuse = _awaitable(Classifier.reuse)
    allow = _awaitable(Classifier.allow)
    block = _awaitable(Classifier.block)
    edit_senders = _awaitable(Classifier.edit_senders)
    senders = _awaitable(Classifier.senders)
    stats = _awaitable(Classifier.stats)
    trends = _awaitable(Classifier.trends)
    warm_up = _awaitable(Classifier.warm_up)


class AsyncClient(_InThreads[Client]):
    """Make one with `await AsyncClient.open(...)`. Each wait takes a thread: prefer `wait_many`."""

    _kind = Client

    send = _awaitable(Client.send)
    send_many = _awaitable(Client.send_many)
    learn = _awaitable(Client.learn)
    unlearn = _awaitable(Client.unlearn)
    teach = _awaitable(Client.teach)
    wait = _awaitable(Client.wait)
    wait_many = _awaitable(Client.wait_many)
    classify = _awaitable(Client.classify)
