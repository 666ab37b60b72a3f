"""The classifiers that a worker has open: its own model's, and those that messages named."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import replace

from streamnb.classifier import Classifier
from streamnb.store.redis_store import RedisStore, read_together, write_tallies
from streamnb.values.config import Config

MAX_OTHER_MODELS = 2000
MAX_OTHER_BYTES = 512 * 2**20
_ALWAYS_KEPT = 4  # However large they are.
# A tally costs as much to write as several verdicts do to give.
_TALLIES_PER_SECOND = 100


class Models:
    """Opens classifiers on demand, and closes the least recently used when there are too many."""

    def __init__(self, config: Config, open_classifier: Callable[..., Classifier]) -> None:
        self._config = config
        self._open = open_classifier
        self.own, self.own_name = open_classifier(config=config), config.model
        self._others: dict[str, Classifier] = {}  # The least recently used comes first.
        self._measured_at = self._tallied_at = -math.inf

    def get(self, name: str) -> Classifier:
        if name == self.own_name:
            return self.own
        classifier = self._others.pop(name, None)
        if classifier is None:
            self.tidy()
            if len(self._others) >= MAX_OTHER_MODELS:
                self._close_oldest()
            classifier = self._open(config=replace(self._config, model=name))
            _store_of(classifier).put_off_tally()
        self._others[name] = classifier
        return classifier

    def read_together(self, names: Collection[str]) -> AbstractContextManager[None]:
        """For a batch that has been claimed: spare its models a round trip each."""
        if len(names) < 2:
            return nullcontext()
        opened = (self.own if name == self.own_name else self._others.get(name) for name in names)
        return read_together([_store_of(each) for each in opened if each])

    def tidy(self) -> None:
        """Keep the others within their memory, and write their tallies, if it is time to."""
        now = time.monotonic()
        if now - self._measured_at < 1:
            return
        self._measured_at = now
        stores = list(map(_store_of, self._others.values()))
        if now - self._tallied_at >= len(stores) / _TALLIES_PER_SECOND:
            self._tallied_at = now
            write_tallies(stores)
        excess = sum(store.mirror_bytes for store in stores) - MAX_OTHER_BYTES
        for store in stores[:-_ALWAYS_KEPT]:
            if excess > 0:
                excess -= store.mirror_bytes
                self._close_oldest()

    def close(self) -> None:
        write_tallies(list(map(_store_of, self._others.values())))
        for classifier in (self.own, *self._others.values()):
            classifier.close()

    def _close_oldest(self) -> None:
        self._others.pop(next(iter(self._others))).close()


def _store_of(classifier: Classifier) -> RedisStore:
    store = classifier._store
    assert isinstance(store, RedisStore)
    return store
