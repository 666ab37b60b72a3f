"""Read just a batch's words from Redis."""

import numpy as np

from streamnb.arrays.bags import Words
from streamnb.arrays.counts import Counts
from streamnb.store import journal
from streamnb.store.commands import pack, pack_hash_command, pack_words
from streamnb.store.head import Head, parse_head
from streamnb.store.keys import Keys, word_columns
from streamnb.store.table import Table
from streamnb.store.wire import Wire, as_dict

_WORDS_PER_COMMAND = 10_000


def read_directly(
    wire: Wire, keys: Keys, head: Head | None, words: Words
) -> tuple[Head, Counts] | None:
    """Return the model as it was at one instant; None if there is no model.

    `head` is the last one seen, and tells which hashes to read. This takes one round trip unless
    the model changes. It uses no transaction, which would hold Redis for the whole batch.
    """
    text = words.text()
    rows = np.arange(text.size, dtype=np.int32)
    chunks = [rows[at : at + _WORDS_PER_COMMAND] for at in range(0, text.size, _WORDS_PER_COMMAND)]
    packed = [(chunk, pack_words(text.take(chunk), rows[: len(chunk)])) for chunk in chunks]
    read_head = pack("HGETALL", keys.model)
    while head:
        table = Table(text.size)
        hashes = _hash_names(keys, head)
        reads = [(column, *chunk) for column in hashes for chunk in packed]
        commands = [
            pack_hash_command("HMGET", hashes[column], len(chunk), arguments)
            for column, chunk, arguments in reads
        ]
        first, *replies, last = wire.send([read_head, *commands, read_head])
        head = parse_head(as_dict(first))
        if head is None or _hash_names(keys, head) != hashes:
            continue
        for (column, chunk, _), reply in zip(reads, replies, strict=True):
            table.load(words.hashes[chunk], column, reply)
        if as_dict(first) != as_dict(last):
            last, entries = wire.send(journal.read_commands(keys, head))
            since, head = head, parse_head(as_dict(last))
            if head is None or not journal.replay(table, since, entries, head):
                continue
        return head, table.counts(head, words.hashes)
    return None


def _hash_names(keys: Keys, head: Head) -> dict[int, str]:
    return {column: keys.column(head, column) for column in word_columns(head)}
