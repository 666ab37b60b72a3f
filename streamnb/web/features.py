"""The classes' strongest features. Finding them reads the whole vocabulary, so they are cached."""

import asyncio
import time

from msgspec.structs import replace
from starlette.requests import Request

from streamnb.classifier import Classifier, LiveModel
from streamnb.values.config import Config
from streamnb.values.stats import Stats

Features = dict[str, list[tuple[str, float]]]

_PER_CLASS = 15
_REST_PER_SECOND_OF_WORK = 20


class FeatureApi:
    def __init__(self, model: LiveModel, config: Config) -> None:
        self._model, self._config = model, config
        self._found: Features = {}
        self._found_for: Stats | None = None
        self._rest_until = 0.0
        self._lock = asyncio.Lock()

    async def features(self, request: Request) -> Features:
        """List each class's strongest features. The list lags behind a model that is learning."""
        # A client that hangs up cannot stop a scan, so it must not free the lock for another.
        return await asyncio.shield(self._latest())

    async def _latest(self) -> Features:
        async with self._lock:
            stats, started = self._model.stats(), time.monotonic()
            has_rested = started >= self._rest_until or not self._found
            if stats != self._found_for and has_rested:
                self._found, self._found_for = await asyncio.to_thread(self._scan), stats
                now = time.monotonic()
                self._rest_until = now + _REST_PER_SECOND_OF_WORK * (now - started)
            return self._found

    def _scan(self) -> Features:
        # On a connection of its own: the model's writer would keep lessons waiting meanwhile.
        with Classifier(config=replace(self._config, mirror=False)) as classifier:
            return classifier.best_features(_PER_CLASS)
