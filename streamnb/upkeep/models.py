"""List and delete models."""

from collections import defaultdict
from contextlib import closing
from functools import partial
from itertools import batched

from streamnb.connection import ask_redis, client_for, connect, retry, scan_keys
from streamnb.review.review_list import ReviewList
from streamnb.store.keys import Keys
from streamnb.store.state import stats_of
from streamnb.store.wire import Wire
from streamnb.upkeep.replacing import ANY_MODEL, KEYS_AT_A_TIME, replacing
from streamnb.upkeep.snapshot import read_state
from streamnb.values.config import Config
from streamnb.values.errors import IncompatibleFormat
from streamnb.values.stats import Stats


def list_models(config: Config) -> dict[str, Stats | None]:
    """Return every model's counters, by name. None is a model that this streamnb cannot read."""
    models: dict[str, Stats | None] = {}
    with connect(config) as client:
        for key in sorted(retry(lambda: scan_keys(client, Keys("*").model), 0)):
            keys = Keys(name := _tag_of(key))
            # The pattern also matches a hash whose label or user ends as a model's key does.
            if ":" in name or key != keys.model.encode():
                continue
            with closing(Wire(client_for(client, name))) as wire:
                try:
                    models[name] = stats_of(read_state(wire, keys))
                except IncompatibleFormat:
                    models[name] = None
    return dict(sorted(models.items()))


def exists(config: Config) -> bool:
    return _has_key(config, Keys(config.model).model)


def delete_model(config: Config) -> None:
    """Delete a model at one instant, with any leftovers and its review list. Its queues stay."""
    with replacing(config) as replacement:
        # An empty model stands in until the hashes are gone, or a new one could inherit them.
        stand_in = replacement.switch(replacement.empty, ANY_MODEL)
        assert stand_in
        replacement.sweep()
        replacement.remove(stand_in)
    with connect(config) as client:
        ReviewList(client, config).clear()


def delete_queues(config: Config) -> None:
    """Delete a model's waiting messages, verdicts and dead letters."""
    partitions = defaultdict(list)
    with connect(config) as client:
        for key in retry(lambda: scan_keys(client, Keys(f"{config.model}:*").prefix + ":*"), 0):
            partitions[_tag_of(key)].append(key)
        for tag, keys in partitions.items():
            with client_for(client, tag) as holder:
                for some in batched(keys, KEYS_AT_A_TIME, strict=False):
                    ask_redis(holder, partial(holder.unlink, *some))


def is_being_replaced(config: Config) -> bool:
    return _has_key(config, Keys(config.model).replacer)


def clear_leftovers(config: Config) -> None:
    """Delete what a dead import or delete left, unless one may still be running."""
    if not is_being_replaced(config):
        with replacing(config):  # Claiming a model sweeps it.
            pass


def _has_key(config: Config, key: str) -> bool:
    with connect(config) as client:
        return bool(ask_redis(client, partial(client.exists, key)))


def _tag_of(key: bytes) -> str:
    """Return what a key has in braces: its model's name, and for a queue the partition too."""
    return key.partition(b"{")[2].partition(b"}")[0].decode(errors="replace")
