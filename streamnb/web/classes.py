"""The operations that edit a model: its classes, and its sender lists."""

import asyncio
from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.exceptions import HTTPException

from streamnb.classifier import Classifier, LiveModel
from streamnb.values.class_change import ClassChange
from streamnb.values.errors import InvalidSettings
from streamnb.values.senders import ListedSender
from streamnb.values.stats import Stats
from streamnb.web.messages import Label


class Relabel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A class, and its new name or the class to merge it into."""

    old: Label
    new: Label


class OneLabel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A class."""

    label: Label


class SenderQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    user: Annotated[str | None, msgspec.Meta(description="Only this user's entries.")] = None


class ClassApi:
    def __init__(self, model: LiveModel) -> None:
        self._model = model
        self._lock = asyncio.Lock()  # So that waiting requests do not take up the loop's threads.

    async def relabel(self, body: Relabel) -> ClassChange:
        """Rename a class, or merge it into an existing one."""
        return await self._change(lambda writer: writer.relabel(body.old, body.new))

    async def retire(self, body: OneLabel) -> ClassChange:
        """Remove a class and all that it learned. This cannot be undone."""
        return await self._change(lambda writer: writer.retire(body.label))

    async def reuse(self, body: OneLabel) -> Stats:
        """Let lessons under a renamed, merged or retired label start a class again."""
        await self._change(lambda writer: writer.reuse(body.label))
        return self._model.stats()

    async def senders(self, query: SenderQuery) -> list[ListedSender]:
        """Give the entries of the allow and block lists."""
        return await self._change(lambda writer: writer.senders(query.user))

    async def add_senders(self, body: list[ListedSender]) -> list[ListedSender]:
        """Allow or block some senders, and give the entries that are new."""
        return await self._change(lambda writer: writer.edit_senders(body))

    async def remove_senders(self, body: list[ListedSender]) -> list[ListedSender]:
        """Take some senders off their lists, and give the entries that were there."""
        return await self._change(lambda writer: writer.edit_senders(body, remove=True))

    async def _change[T](self, use: Callable[[Classifier], T]) -> T:
        def change() -> T:
            result = use(self._model.writer)
            self._model.catch_up()
            return result

        try:
            async with self._lock:
                return await asyncio.to_thread(change)
        except InvalidSettings as error:
            raise HTTPException(422, str(error)) from None
