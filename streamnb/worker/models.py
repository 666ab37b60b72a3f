"""The classifiers that a worker has open: its own model's, and a few that messages named."""

import logging
import time
from collections.abc import Callable

from msgspec.structs import replace

from streamnb.classifier import Classifier
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable

log = logging.getLogger("streamnb.worker")

MAX_OTHER_MODELS = 4
_REFIT_SECONDS = 30


class Models:
    """Opens classifiers on demand, and remembers which of them may need a refit."""

    def __init__(self, config: Config, open_classifier: Callable[..., Classifier]) -> None:
        self._config = config
        self._open = open_classifier
        self.own, self.own_name = open_classifier(config=config), config.model
        self._others: dict[str, Classifier] = {}  # The least recently used comes first.
        # A worker before us may have died between unlearning and refitting.
        self._taught = {config.model}
        self._refitted = time.monotonic()

    def get(self, name: str) -> Classifier:
        """Return a model's classifier, closing the least recently used if too many are open."""
        if name == self.own_name:
            return self.own
        if name not in self._others:
            if len(self._others) >= MAX_OTHER_MODELS:
                oldest = next(iter(self._others))
                self._refit(oldest)
                self._others.pop(oldest).close()
            self._others[name] = self._open(config=replace(self._config, model=name))
        self._others[name] = self._others.pop(name)  # Moves it to the end.
        return self._others[name]

    def get_to_teach(self, name: str) -> Classifier:
        """Return a model's classifier, and look for a due refit later."""
        classifier = self.get(name)
        if not self._taught:
            self._refitted = time.monotonic()
        self._taught.add(name)
        return classifier

    def refit(self, more_to_learn: bool) -> None:
        """Refit where that is due: once the lessons end, or now and then while they go on."""
        if not more_to_learn or time.monotonic() - self._refitted >= _REFIT_SECONDS:
            for name in list(self._taught):
                self._refit(name)
            self._refitted = time.monotonic()

    def close(self) -> None:
        for classifier in (self.own, *self._others.values()):
            classifier.close()

    def _refit(self, name: str) -> None:
        if name not in self._taught:
            return
        try:
            self._others.get(name, self.own).refit_if_due()
        except Unavailable:
            raise
        except StreamnbError as error:
            log.warning("Cannot refit model %r: %s", name, error)
        self._taught.remove(name)
