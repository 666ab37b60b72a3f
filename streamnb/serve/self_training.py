"""Learning from the model's own confident verdicts, in batches, away from the event loop."""

import logging
import threading

from msgspec.structs import replace

from streamnb.classifier.live import LiveModel
from streamnb.monitoring import Meter
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import StreamnbError, Unavailable
from streamnb.values.lesson import Lesson
from streamnb.values.verdict import Verdict

log = logging.getLogger("streamnb.serve")

_BATCH_SECONDS = 1.0
_MAX_WAITING = 100
_MAX_WAITING_BYTES = 8 * 2**20


class SelfTrainer:
    """No one is promised these lessons, so those that do not fit, or fail, are dropped."""

    def __init__(self, model: LiveModel, config: Config, meter: Meter) -> None:
        self._meter = meter
        self._model, self._least = model, config.self_train_probability
        self._waiting: list[Document] = []
        self._waiting_bytes = 0
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="streamnb-self-train", daemon=True)
        self._thread.start()

    def offer(self, document: Document, verdict: Verdict) -> None:
        if not (label := self._confident_label(verdict)):
            return
        with self._lock:
            size = self._waiting_bytes + document.size
            if len(self._waiting) < _MAX_WAITING and size <= _MAX_WAITING_BYTES:
                self._waiting.append(replace(document, labels=(label,)))
                self._waiting_bytes = size

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _confident_label(self, verdict: Verdict) -> str | None:
        label = verdict.label
        is_sure = verdict.outcome == "sure" and verdict.labels is None
        return label if label and is_sure and verdict.probabilities[label] >= self._least else None

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.wait(_BATCH_SECONDS)
            with self._lock:
                batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
            try:
                self._teach(batch)
            except Unavailable:
                pass
            except StreamnbError as error:
                log.warning("Self-training failed: %s", error)

    def _teach(self, batch: list[Document]) -> None:
        lessons = []
        for document in batch:
            shared = replace(document, user=None)
            # One user's corrections must not reach everyone by this road.
            if not document.user or document.labels == (
                self._confident_label(self._model.classify(shared)),
            ):
                lessons.append(Lesson(shared, automatic=True, source="self-training"))
        if lessons:
            self._meter.lessons(self._model.teach(lessons))
