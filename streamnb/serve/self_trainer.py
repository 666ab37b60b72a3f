"""Learning from the model's own confident verdicts, in batches, away from the event loop."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from streamnb.classifier.live import LiveModel
from streamnb.monitoring import Meter
from streamnb.processes.batcher import Batcher
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import Unavailable
from streamnb.values.lesson import Lesson
from streamnb.values.verdict import Verdict

log = logging.getLogger("streamnb.serve")

_BATCH_SECONDS = 1.0
_MAX_WAITING = 100
_FAILURE = "Self-training failed:"


class SelfTrainer:
    """No one is promised these lessons, so those that do not fit, or fail, are dropped."""

    def __init__(self, model: LiveModel, config: Config, meter: Meter) -> None:
        self._model, self._meter, self._least = model, meter, config.self_train_probability
        self._batcher = Batcher(self._teach, _BATCH_SECONDS, _MAX_WAITING, log, _FAILURE)

    def offer(self, document: Document, verdict: Verdict) -> None:
        if label := self._confident_label(verdict):
            self._batcher.offer((document, label), document.size)

    def close(self) -> None:
        self._batcher.close()

    def _confident_label(self, verdict: Verdict) -> str | None:
        """A list speaks of the sender. Its verdict says nothing of the words."""
        label = verdict.label
        is_sure = verdict.outcome == "sure" and verdict.labels is None and not verdict.listed
        return label if label and is_sure and verdict.probabilities[label] >= self._least else None

    def _teach(self, batch: list[tuple[Document, str]]) -> None:
        lessons = []
        with suppress(Unavailable):  # The model logs that itself.
            for document, label in batch:
                shared = replace(document, labels=(label,), user=None)
                # One user's corrections must not reach everyone by this road.
                if document.user and label != self._confident_label(
                    self._model.classify(shared, remember=False)
                ):
                    continue
                lessons.append(Lesson(shared, automatic=True, source="self-training"))
            if lessons:
                self._meter.lessons(self._model.teach(lessons))
