"""The operations that edit a model: its classes, and its sender lists."""

import asyncio
from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamnb.classifier import Classifier, LiveModel
from streamnb.values.class_change import ClassChange
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings
from streamnb.values.senders import ListedSender
from streamnb.values.stats import Stats
from streamnb.web.messages import Label
from streamnb.web.requests import read_json, read_query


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
    def __init__(self, model: LiveModel, config: Config) -> None:
        self._model, self._config = model, config
        self._lock = asyncio.Lock()  # So that waiting requests do not take up the loop's threads.

    async def relabel(self, request: Request) -> ClassChange:
        """Rename a class, or merge it into an existing one."""
        asked = await read_json(request, self._config, Relabel)
        return await self._change(lambda writer: writer.relabel(asked.old, asked.new))

    async def retire(self, request: Request) -> ClassChange:
        """Remove a class and all that it learned. This cannot be undone."""
        asked = await read_json(request, self._config, OneLabel)
        return await self._change(lambda writer: writer.retire(asked.label))

    async def reuse(self, request: Request) -> Stats:
        """Let lessons under a renamed, merged or retired label start a class again."""
        asked = await read_json(request, self._config, OneLabel)
        await self._change(lambda writer: writer.reuse(asked.label))
        return self._model.stats()

    async def senders(self, request: Request) -> list[ListedSender]:
        """Give the entries of the allow and block lists."""
        user = read_query(request, SenderQuery).user
        return await self._change(lambda writer: writer.senders(user))

    async def add_senders(self, request: Request) -> list[ListedSender]:
        """Allow or block some senders, and give the entries that are new."""
        entries = await read_json(request, self._config, list[ListedSender])
        return await self._change(lambda writer: writer.edit_senders(entries))

    async def remove_senders(self, request: Request) -> list[ListedSender]:
        """Take some senders off their lists, and give the entries that were there."""
        entries = await read_json(request, self._config, list[ListedSender])
        return await self._change(lambda writer: writer.edit_senders(entries, remove=True))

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
