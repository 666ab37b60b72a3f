"""Read just a batch's words from Redis."""

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.connection.limits import spans
from streamnb.store import journal
from streamnb.store.commands import pack, pack_hash_command, pack_words
from streamnb.store.interface import View
from streamnb.store.keys import VECTOR_SUMS, Keys, word_counters
from streamnb.store.state import ModelState, parse_state
from streamnb.store.table import WordTable
from streamnb.store.vector_sums import parse_sums
from streamnb.store.wire import Wire, as_dict


def read_directly(wire: Wire, keys: Keys, state: ModelState | None, words: Words) -> View | None:
    """Return the model as it was at one instant; None if there is no model.

    `state` is the last one seen, and tells which hashes to read. This takes one round trip unless
    the model changes. It uses no transaction, which would hold Redis for the whole batch.
    """
    text = words.text()
    rows = np.arange(text.size, dtype=np.int32)
    chunks = [rows[span] for span in spans(text.size)]
    packed = [(chunk, pack_words(text.take(chunk), rows[: len(chunk)])) for chunk in chunks]
    read_state = pack("HGETALL", keys.model)
    while state:
        table = WordTable(text.size)
        hashes = _hash_names(keys, state)
        reads = [(counter, *chunk) for counter in hashes for chunk in packed]
        commands = [
            pack_hash_command("HMGET", hashes[counter], len(chunk), arguments)
            for counter, chunk, arguments in reads
        ]
        if sums := _sums_key(keys, state):
            commands.append(pack("HGETALL", sums))
        first, *replies, last = wire.send([read_state, *commands, read_state])
        state = parse_state(as_dict(first), state)
        if state is None or _hash_names(keys, state) != hashes or _sums_key(keys, state) != sums:
            continue
        if sums:
            table.vector_sums.update(parse_sums(replies.pop()))
        for (counter, chunk, _), reply in zip(reads, replies, strict=True):
            table.load(state, words.hashes[chunk], counter, reply)
        if first != last:
            last, entries = wire.send(journal.read_commands(keys, state))
            since, state = state, parse_state(as_dict(last))
            if state is None or not journal.replay(table, since, entries, state):
                continue
        return state, table
    return None


def _sums_key(keys: Keys, state: ModelState) -> str | None:
    return keys.hash(state, VECTOR_SUMS) if state.settings.encoder else None


def _hash_names(keys: Keys, state: ModelState) -> dict[int, str]:
    return {counter: keys.counter(state, counter) for counter in word_counters(state)}
