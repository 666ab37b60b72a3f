"""A model's sender lists. They are one value, which each process keeps a copy of."""

import secrets
from collections.abc import Callable

import msgspec

from streamnb.store.interface import Change, Fetched, SenderLists, Wanted
from streamnb.store.keys import SENDERS
from streamnb.store.state import ModelState
from streamnb.values.senders import ListedSender

_FIELD = "entries"


class SenderCache:
    """Asks Redis only when the model's state says that the lists have changed."""

    def __init__(self) -> None:
        self._copy: tuple[str, SenderLists] = "", {}

    def get(self, state: ModelState, fetch: Callable[[ModelState, Wanted], Fetched]) -> SenderLists:
        """If `fetch` finds nothing, as while Redis is away, the last copy serves."""
        if not state.senders_stamp:
            return {}
        if state.senders_stamp != self._copy[0]:
            lists = fetch_senders(lambda wanted: fetch(state, wanted))
            self._copy = (state.senders_stamp, lists) if lists else self._copy
        return self._copy[1]


def fetch_senders(fetch: Callable[[Wanted], Fetched]) -> SenderLists:
    (encoded,) = fetch({SENDERS: [_FIELD]})[SENDERS]
    entries = msgspec.json.decode(encoded or b"[]", type=list[ListedSender])
    return {(entry.user, entry.sender): entry for entry in entries}


def senders_change(state: ModelState, lists: SenderLists) -> Change:
    """Return the commit that replaces the lists."""
    encoded = msgspec.json.encode(list(lists.values())) if lists else None
    stamp = secrets.token_hex(8) if lists else ""
    return Change(
        msgspec.structs.replace(state, senders_stamp=stamp), hashes={SENDERS: {_FIELD: encoded}}
    )
