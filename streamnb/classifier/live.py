"""The model as a server uses it."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

from msgspec.structs import replace

from streamnb.classifier.classifier import Classifier
from streamnb.classifier.commits import SharedCommits
from streamnb.classifier.inputs import Input, batch_of
from streamnb.classifier.predictor import Predictor
from streamnb.classifier.recorder import BackgroundRecorder
from streamnb.classifier.users import with_users_named
from streamnb.classifier.verdicts import NOTHING_LEARNED, with_likeliest, without_scores
from streamnb.classifier.warmup import load_kernels
from streamnb.encoders import BackgroundLoader
from streamnb.store.live import LiveStore
from streamnb.store.redis_store import RedisStore
from streamnb.store.state import stats_of
from streamnb.values.config import Config
from streamnb.values.errors import Unavailable
from streamnb.values.lesson import Lesson, Receipt
from streamnb.values.settings import PRESETS, Settings
from streamnb.values.stats import Stats
from streamnb.values.verdict import Verdict


class LiveModel:
    """Classifies without waiting for Redis, and starts while Redis is down. Make it after a fork.

    It sees its own lessons at once, and other processes' within 100 ms.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._store = LiveStore(config)
        self._loader = BackgroundLoader()
        self._predictor = Predictor(
            self._store, config, self._store.table_lock, config.model, self._loader
        )
        self._recorder = BackgroundRecorder(config)
        self._writing = threading.Lock()
        self._writer: Classifier | None = None
        self._commits = SharedCommits(self._teach_now)

    @property
    def settings(self) -> Settings | None:
        state = self._store.last_state
        return state.settings if state else None

    @property
    def is_connected(self) -> bool:
        return self._store.problem is None

    @property
    def is_loaded(self) -> bool:
        """Whether the model has been read whole. That stays so while Redis is away.

        Asking also starts to load an encoder that is lacking.
        """
        return self._has_encoder(0) and self._store.is_ready.is_set()

    @property
    def writer(self) -> Classifier:
        """The same model for all other uses. Its calls block, and raise while Redis is down."""
        with self._writing:
            if self._writer is None:
                config = replace(self._config, mirror=False)  # It borrows ours.
                self._writer = Classifier._over(RedisStore(config, self._store.counts_at), config)
            return self._writer

    def stats(self) -> Stats:
        """Return the counters as last seen."""
        return stats_of(self._store.last_state)

    def warm_up(self, seconds: float) -> bool:
        """Load the kernels, then wait that long for mirror and encoder. Return `is_loaded`."""
        self._store.update()
        load_kernels(self.settings or PRESETS["mail"])
        deadline = time.monotonic() + seconds
        is_ready = self._store.is_ready.wait(seconds)
        return self._has_encoder(max(deadline - time.monotonic(), 0)) and is_ready

    def classify(self, document: Input, *detail: Any, **options: Any) -> Verdict:
        return self.classify_many([document], *detail, **options)[0]

    def classify_many(
        self,
        documents: Sequence[Input],
        explain: int = 0,
        perplexity: bool = False,
        top_probabilities: int | None = None,
        *,
        remember: bool = True,
        is_whole: bool = True,
        queue_id: str | None = None,
    ) -> list[Verdict]:
        """With no model at hand, the verdicts are `untrained` and say why.

        Without `is_whole` they are on a mail's start, which is remembered but cannot be learned.
        A `queue_id` is remembered in place of the one that the mail's header gives.
        """
        reason = self._store.problem or NOTHING_LEARNED
        if self._store.last_state:
            record = partial(self._recorder.record, is_whole, queue_id) if remember else None
            try:
                verdicts = self._predictor(documents, 0, explain, perplexity, record)
                return with_likeliest(verdicts, top_probabilities)
            except Unavailable as error:
                reason = str(error)
        batch = with_users_named(batch_of(documents), self._config)
        return without_scores(None, {}, reason, batch.names, batch.metadata, self._config.model)

    def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        """As `Classifier.teach`. It blocks, so call it from a thread."""
        return self._commits.teach(lessons)

    async def teach_in(self, thread: Executor, lessons: Sequence[Lesson]) -> list[Receipt]:
        """The same from an event loop."""
        return await self._commits.teach_in(thread, lessons)

    def catch_up(self) -> None:
        """Wait until verdicts follow the latest commit, even if the mirror must reload for that."""
        while not self._store.update():
            pass

    def close(self) -> None:
        self._recorder.close()
        self._store.close()
        if self._writer:
            self._writer.close()

    def _teach_now(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        if any(lesson.is_bare for lesson in lessons):
            self._recorder.flush()
        receipts = self.writer.teach(lessons)
        self._store.update()
        return receipts

    def _has_encoder(self, seconds: float) -> bool:
        settings = self.settings
        return not (settings and settings.encoder) or bool(self._loader.wait(settings, seconds))
