"""The classes' strongest features. Finding them reads the whole vocabulary, so they are cached."""

from msgspec.structs import replace
from starlette.requests import Request

from streamnb.classifier import Classifier, LiveModel
from streamnb.values.config import Config
from streamnb.web.rested import Rested

Features = dict[str, list[tuple[str, float]]]

_PER_CLASS = 15


class FeatureApi:
    def __init__(self, model: LiveModel, config: Config) -> None:
        self._model, self._config = model, config
        self._cached: Rested[Features] = Rested({})

    async def features(self, request: Request) -> Features:
        """List each class's strongest features. The list lags behind a model that is learning."""
        stats = self._model.stats()
        return await self._cached(stats, self._scan) if stats.classes else {}

    def _scan(self) -> Features:
        # On a connection of its own: the model's writer would keep lessons waiting meanwhile.
        with Classifier(config=replace(self._config, mirror=False)) as classifier:
            return classifier.best_features(_PER_CLASS)
