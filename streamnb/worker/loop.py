"""One worker's loop: claim a batch, commit its work, and only then acknowledge it."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from streamnb.classifier import Classifier
from streamnb.monitoring import Meter
from streamnb.monitoring.watchdog import Watchdog
from streamnb.processes.throttle import Throttle
from streamnb.queues import open_queues
from streamnb.queues.interface import Batch, Consumer, QueueName, Rejection, Result, Routed
from streamnb.review.keeper import Keeper
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable
from streamnb.values.verdict import Verdict
from streamnb.worker.events import EventDecoder, FeedbackDelay
from streamnb.worker.handler import Handler
from streamnb.worker.models import Models
from streamnb.worker.router import Router

log = logging.getLogger("streamnb.worker")

DRAIN_PATIENCE_SECONDS = 120.0
_IDLE_SECONDS = 0.5
_DRAIN_POLL_SECONDS = 0.05  # Nothing wakes a worker when another one finishes.
_PAUSE_SECONDS = 0.25
_WRITE_PAUSE_SECONDS = 1.0
_WARM_UP_SECONDS = 0.05
_FIRST_WARM_UP_SECONDS = 0.4
_QUIET_SECONDS = 60
_STUCK_SECONDS = 600


class Worker:
    """Works on one model's queues. It keeps nothing that another worker would miss.

    With `drain` it learns every lesson before it classifies, and ends once all is settled.
    With `is_watched`, a batch that outlasts `batch_timeout` ends the whole process.
    """

    def __init__(
        self,
        config: Config,
        drain: bool = False,
        open_classifier: Callable[..., Classifier] = Classifier,
        meter: Meter | None = None,
        is_watched: bool = False,
    ) -> None:
        self._drain, self._batch_timeout = drain, config.batch_timeout
        self._meter = meter or Meter()
        self._stopping = False
        self._order: list[QueueName] = ["learn", "classify"]
        self._writes_resume = 0.0
        self._failing_since: float | None = None
        self._warn = Throttle(log, _QUIET_SECONDS).warn
        with ExitStack() as stack:
            queues = stack.enter_context(closing(open_queues(config)))
            self._models = stack.enter_context(closing(Models(config, open_classifier)))
            # Compiling may take longer than a claim lasts.
            self._models.own.warm_up(_FIRST_WARM_UP_SECONDS)
            keeper = stack.enter_context(closing(Keeper(config)))
            self._consumer = queues.consumer()
            self._handler = Handler(self._models, self._meter, keeper, EventDecoder(config))
            self._router, self._delay = Router(config), FeedbackDelay(queues, config)
            heartbeat = Heartbeat(self._consumer, config.reclaim_after)
            self._heartbeat = stack.enter_context(closing(heartbeat))
            self._watchdog = None
            if is_watched:
                watchdog = Watchdog(config, "worker", self._meter)
                self._watchdog = stack.enter_context(closing(watchdog))
            self._resources = stack.pop_all()

    def stop(self) -> None:
        """End after the batch in hand. A signal handler or another thread may call this."""
        self._stopping = True

    def run(self) -> None:
        with closing(self):
            self.work()

    def work(self) -> None:
        """Work until stopped or drained, riding out the times when Redis is away."""
        while not self._stopping:
            self._meter.tick(max(_STUCK_SECONDS, self._batch_timeout))
            try:
                self._step()
            except Unavailable as error:
                # The next claim hands back whatever we hold.
                self._endure(error)
                time.sleep(_PAUSE_SECONDS)
        self._stopping = False

    def close(self) -> None:
        # Others will reclaim what we cannot hand back.
        with self._resources, suppress(StreamnbError):
            self._consumer.close()

    def _step(self) -> None:
        self._models.tidy()
        may_write = time.monotonic() >= self._writes_resume
        order = [queue for queue in self._order if may_write or queue != "learn"]
        batch = self._consumer.claim(order, learn_first=self._drain)
        if batch.queue is None:
            self._idle(batch, may_write)
            return
        started = time.monotonic()
        with self._heartbeat.holding(batch.queue):
            # The other queue goes first next time, so that neither starves.
            if batch.queue == "learn":
                self._order = ["classify", "learn"]
                self._learn(batch)
            else:
                self._order = ["learn", "classify"]
                with self._watched():
                    results = self._handler.classify(batch.deliveries)
                self._settle(batch, self._router.route(batch.deliveries, results, self._consumer))
        self._meter.took(time.monotonic() - started)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """Settling is left out: a broker that is slow to answer is no message's fault."""
        if self._watchdog:
            self._watchdog.allow(self._batch_timeout)
        try:
            yield
        finally:
            if self._watchdog:
                self._watchdog.rest()

    def _learn(self, batch: Batch) -> None:
        try:
            with self._watched():
                results = self._handler.learn(batch.deliveries, self._consumer)
        except Unavailable as error:
            self._put_off_writes(error)
            return
        if self._delay.applies(batch.deliveries, results):
            self._writes_resume = time.monotonic() + _WRITE_PAUSE_SECONDS
            return
        self._settle(batch, results)

    def _settle(self, batch: Batch, results: list[Result]) -> None:
        self._consumer.settle(batch, results)
        self._failing_since = None
        verdicts = [each.outcome for each in results if type(each) is Verdict]
        verdicts += [each.verdict.outcome for each in results if type(each) is Routed]
        self._meter.messages(Counter(verdicts))
        if len(verdicts) < len(results):
            self._meter.dead_letters(sum(type(each) is Rejection for each in results))

    def _idle(self, batch: Batch, may_write: bool) -> None:
        if may_write:
            self._failing_since = None
            if self._drain and batch.drained:
                self.stop()
                return
        if self._models.own.warm_up(_WARM_UP_SECONDS):
            self._consumer.wait(_DRAIN_POLL_SECONDS if self._drain else _IDLE_SECONDS)

    def _put_off_writes(self, error: Unavailable) -> None:
        # A Redis that is out of memory still lets us classify, which also makes room.
        self._writes_resume = time.monotonic() + _WRITE_PAUSE_SECONDS
        self._endure(error)

    def _endure(self, error: Unavailable) -> None:
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        # A drain is a step in someone's script, and must not hang it for ever.
        if self._drain and now - self._failing_since >= DRAIN_PATIENCE_SECONDS:
            raise StreamnbError(f"{error} The unfinished messages stay queued.")
        self._warn(f"{error} The worker keeps trying.")


class Heartbeat:
    """A thread that keeps a slow batch from being taken for a dead worker's."""

    def __init__(self, consumer: Consumer, reclaim_after: float) -> None:
        self._consumer = consumer
        self._interval = reclaim_after / 5
        self._held: tuple[QueueName, float] | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._beat, name="streamnb-heartbeat", daemon=True).start()

    @contextmanager
    def holding(self, queue: QueueName) -> Iterator[None]:
        """Keep the batch claimed from this queue for the length of the block."""
        self._held = queue, time.monotonic()
        try:
            yield
        finally:
            self._held = None

    def close(self) -> None:
        self._closed.set()

    def _beat(self) -> None:
        while not self._closed.wait(self._interval):
            held = self._held
            if held and self._interval <= time.monotonic() - held[1]:
                with suppress(StreamnbError):  # The worker will meet the same error itself.
                    self._consumer.keep_alive(held[0])
