"""What every front of one process shares: scoring mail, and learning from reports."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor

from streamnb.classifier.inputs import as_scanned
from streamnb.classifier.live import LiveModel
from streamnb.classifier.users import teaches_everyone
from streamnb.monitoring import Meter
from streamnb.monitoring.watchdog import Watchdog
from streamnb.processes.throttle import Throttle, cause_of
from streamnb.protocols.scores import Score, score_of
from streamnb.review.keeper import Keeper
from streamnb.serve.mail_log import MailLog
from streamnb.serve.self_trainer import SelfTrainer
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.lesson import Lesson, Receipt
from streamnb.values.limits import MAX_USER_CHARACTERS

log = logging.getLogger("streamnb.serve")

_QUIET_SECONDS = 300
_PERSONAL_ONLY = (
    "Reports by named users change only their own verdicts, and only once the shared model is "
    "trained. To have some teach the shared model, name them in shared_teachers."
)


class Scanner:
    """Use it from the event loop only."""

    def __init__(
        self, model: LiveModel, config: Config, meter: Meter, keeper: Keeper, watchdog: Watchdog
    ) -> None:
        self.config, self.meter, self.watchdog = config, meter, watchdog
        self._model, self._keeper = model, keeper
        self._teaching = ThreadPoolExecutor(1, "streamnb-teach")
        self._self_trainer = SelfTrainer(model, config, meter) if config.self_train else None
        self.log = MailLog(config)
        self.warn = Throttle(log, _QUIET_SECONDS).warn
        self._warn_daily = Throttle(log, 24 * 3600).warn

    @property
    def is_ready(self) -> bool:
        return self._model.is_loaded

    def scan(
        self, mail: bytes, user: str | None, is_whole: bool, queue_id: str | None = None
    ) -> Score:
        """Never raises: a mail that cannot be scored must still be delivered."""
        started = time.monotonic()
        score = self._score(mail, user, is_whole, queue_id)
        self.meter.message(score.kind, time.monotonic() - started)
        return score

    def trial(self, mail: bytes, user: str) -> Score:
        """Return a mail's score for another user, and keep no trace of it."""
        return self._score(mail, user, False, None, remember=False)

    def skip(self, score: Score) -> Score:
        """Count a mail that passes without a scan."""
        self.meter.message(score.kind)
        return score

    def _score(
        self,
        mail: bytes,
        user: str | None,
        is_whole: bool,
        queue_id: str | None,
        remember: bool = True,
    ) -> Score:
        if not user or len(user) > MAX_USER_CHARACTERS or "\0" in user:
            user = None  # Such a user can have reported nothing.
        try:
            document = Document(as_scanned(mail), user=user)
            verdict = self._model.classify(
                document, is_whole=is_whole, queue_id=queue_id, remember=remember
            )
        except Exception as error:
            self.warn(f"Mail is passing unscanned: {cause_of(error)}", topic="failed")
            return Score("not-scanned", reason="The scanner failed. See its log.")
        settings = self._model.settings
        score = score_of(verdict, settings.threshold if settings else 1.0)
        if score.kind == "untrained":
            self.warn(f"Mail is passing unjudged. {score.reason}", topic="untrained")
            if not self._model.is_connected:  # Recipients need not learn where Redis is.
                return Score("untrained", reason="The model is out of reach. See the log.")
        elif not is_whole:
            pass  # A start has an identity of its own, so no report on the mail could correct it.
        elif score.kind == "unsure":
            self._keeper.offer([document], [verdict])
        elif self._self_trainer:
            self._self_trainer.offer(document, verdict)
        return score

    def report(self, mail: bytes, user: str | None, label: str | None) -> asyncio.Future[Receipt]:
        """Learn a mail, or with no label unlearn it, in another thread."""
        user = user or None
        if user and not teaches_everyone(user, self.config):
            self._warn_daily(_PERSONAL_ONLY)
        document = Document(as_scanned(mail), labels=(label,) if label else None, user=user)

        async def teach() -> Receipt:
            lesson = Lesson(document, unlearn=label is None)
            receipts = await self._model.teach_in(self._teaching, [lesson])
            self.meter.lessons(receipts)
            return receipts[0]

        return asyncio.create_task(teach())

    def close(self) -> None:
        self.log.close()
        self._teaching.shutdown(cancel_futures=True)
        if self._self_trainer:
            self._self_trainer.close()
