"""The Classifier."""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence, Sized
from datetime import datetime
from functools import partial
from typing import Any, Self

from streamnb.classifier import selection
from streamnb.classifier.commits import SharedCommits
from streamnb.classifier.history import find_remembered
from streamnb.classifier.inputs import Input, document_of, label_of, labelled
from streamnb.classifier.learner import Learner
from streamnb.classifier.predictor import Predictor
from streamnb.classifier.recorder import record
from streamnb.classifier.scorer import matcher_for
from streamnb.classifier.senders import as_stored
from streamnb.classifier.undo import find_taught, retraction_of
from streamnb.classifier.users import user_named
from streamnb.classifier.verdicts import with_likeliest
from streamnb.classifier.warmup import load_kernels
from streamnb.encoders import encoder_of
from streamnb.readers.document_buffer import read_ahead
from streamnb.readers.objects import documents_of, is_frame, values_of
from streamnb.rules.usefulness import Method
from streamnb.store.interface import Store
from streamnb.store.redis_store import RedisStore
from streamnb.store.scratch import ScratchStore
from streamnb.store.state import stats_of
from streamnb.values.class_change import ClassChange
from streamnb.values.config import Config, load_config
from streamnb.values.document import batched, id_text, unchecked_size
from streamnb.values.errors import InvalidSettings
from streamnb.values.handwritten import HandRules, read_rules
from streamnb.values.lesson import Lesson, Receipt, Refused, Taught
from streamnb.values.remembered import Remembered
from streamnb.values.senders import ListedSender
from streamnb.values.settings import PRESETS, Settings, make_settings
from streamnb.values.stats import Stats
from streamnb.values.trends import Trends
from streamnb.values.verdict import Verdict

# How old a view of the model may serve a single document. Asking Redis would double its time.
_FRESH_SECONDS = 0.05
_BATCH_BYTES = 16 * 1024 * 1024
_BATCH_LESSONS = 10_000


class Classifier:
    """A model in Redis. Any number of threads and processes may use one model at once.

    A document is raw mail (bytes), plain text (str), feature counts (a mapping), or a Document.
    The methods named `*_many` also take a DataFrame.

    Args:
        model: The model's name. It and `redis_url` default to the STREAMNB_* variables, then the
            settings file, then "default" on the embedded Redis.
        preset: Create the model from this preset, with any `settings` changed. Without one, the
            first learn picks `mail` or `text`.
        config: All the process's settings, in place of `model` and `redis_url`.
    """

    _has_kernels = _has_model = False

    def __init__(
        self,
        model: str | None = None,
        redis_url: str | None = None,
        *,
        preset: str | None = None,
        config: Config | None = None,
        **settings: Any,
    ) -> None:
        wanted = _wanted(preset, settings)
        config = config or load_config(model=model, redis_url=redis_url)
        self._open(RedisStore(config), config, wanted)

    @classmethod
    def scratch(cls, preset: str | None = None, **settings: Any) -> Self:
        """Return a classifier whose model lives only in this object, and needs no Redis."""
        return cls._over(ScratchStore(), Config(), _wanted(preset, settings))

    @classmethod
    def _over(cls, store: Store, config: Config, settings: Settings | None = None) -> Self:
        classifier = cls.__new__(cls)
        classifier._open(store, config, settings)
        return classifier

    def create(self, settings: Settings) -> None:
        """Create the model, unless it exists with these very settings."""
        with self._lock:
            self._learner.create(settings)

    def learn(
        self, document: Input | None = None, label: Any = None, *, id: str | int | None = None
    ) -> Receipt:
        """Learn a document. If it is already learned under another label, it moves.

        Its id is enough if it is learned already, or its verdict is remembered.
        """
        return self._teach_strictly([Lesson(document_of(document, label, id))])[0]

    def learn_many(
        self, documents: Iterable[Input], labels: Iterable[Any] | str | None = None
    ) -> list[Receipt]:
        """Learn documents under a label each, one label for all, or their own labels."""
        documents = self._by_own_columns(documents)
        given, multi_label = labelled(documents, labels), False
        # Asking waits for the lock, and so would keep every call from sharing a commit.
        self._has_model = self._has_model or self.stats().settings is not None
        if not self._has_model and isinstance(documents, Sized):  # A generator may never end.
            multi_label, given = read_ahead(given)
        return self._teach_strictly(Lesson(each, multi_label=multi_label) for each in given)

    def unlearn(self, document: Input | None = None, *, id: str | int | None = None) -> Receipt:
        """Take back a mail, or any document by its id."""
        return self._teach_strictly([Lesson(document_of(document, id=id), unlearn=True)])[0]

    def unlearn_many(
        self, documents: Iterable[Input] = (), *, ids: Iterable[str | int] = ()
    ) -> list[Receipt]:
        """Take back mails, and any documents by their ids."""
        every = (
            *map(document_of, documents_of(self._by_own_columns(documents))),
            *(document_of(None, id=id) for id in documents_of(values_of(ids))),
        )
        return self._teach_strictly(Lesson(document, unlearn=True) for document in every)

    def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        """Carry out lessons in order. A bad one gets a `refused` receipt, and the rest go on."""
        return self._commits.teach(lessons)

    def classify(
        self,
        document: Input,
        *,
        explain: int = 0,
        perplexity: bool = False,
        top_probabilities: int | None = None,
        remember: bool = True,
    ) -> Verdict:
        """Classify a document. Other processes' learning shows within 100 ms.

        Args:
            explain: Add the features that decided it: this many, or 15 for True.
            perplexity: Add how well each class, as a language model, predicts it.
            top_probabilities: Give only this many probabilities, the highest first.
            remember: False makes it a trial, which `history` and `trends` leave out.
        """
        record = self._record if remember else None
        verdicts = self._predictor([document], _FRESH_SECONDS, explain, perplexity, record)
        return with_likeliest(verdicts, top_probabilities)[0]

    def classify_many(
        self,
        documents: Iterable[Input],
        *,
        explain: int = 0,
        perplexity: bool = False,
        top_probabilities: int | None = None,
        remember: bool = True,
    ) -> list[Verdict]:
        """Classify documents, with all that was learned before this call."""
        record = self._record if remember else None
        verdicts = self._predictor(self._by_own_columns(documents), 0, explain, perplexity, record)
        return with_likeliest(verdicts, top_probabilities)

    def history(
        self,
        *,
        id: str | int | None = None,
        message_id: str | None = None,
        queue_id: str | None = None,
        user: str | None = None,
        since: datetime | None = None,
    ) -> Iterator[Remembered]:
        """Yield the remembered verdicts that pass every filter, oldest first."""
        user = user and user_named(user, self._config)
        found = find_remembered(self._store, id_text(id), message_id, queue_id, user, since)
        while True:
            with self._lock:  # Not held between them, since the caller may stop at any one.
                each = next(found, None)
            if each is None:
                return
            yield each

    def best_features(
        self, size: int = 20, method: Method = "mutual-information"
    ) -> dict[str, list[tuple[str, float]]]:
        """Return the features that speak most for each class, with their scores."""
        with self._lock:
            return selection.best_features(self._store, size, method)

    def restrict(self, size: int | None, method: Method = "mutual-information") -> int:
        """Score with only the best features; None lifts that. Return how many are now in use.

        Every feature is still counted, so nothing is lost.
        """
        with self._lock:
            return self._learner.restrict(size, method)

    def load_rules(self, rules: HandRules | str | os.PathLike[str]) -> None:
        """Replace the model's handwritten rules with these, or with a file's."""
        rules = rules if isinstance(rules, HandRules) else read_rules(rules)
        matcher_for(rules.rules)  # Refuses a bad pattern.
        with self._lock:
            self._learner.set_rules(rules)

    def rules(self) -> HandRules:
        with self._lock:
            state = self._store.state()
        return state.handwritten if state else HandRules()

    def set_columns(self, columns: dict[str, tuple[str, ...]]) -> None:
        """Name some roles' columns, for the command line to read where its flags name none."""
        with self._lock:
            self._learner.set_columns(columns)

    def allow(self, sender: str, *, user: str | None = None, unauthenticated: bool = False) -> None:
        """Take an address's or a domain's mail for ham, if `trusted_authserv` vouches for it."""
        self.edit_senders([ListedSender(sender, "allow", user, unauthenticated)])

    def block(self, sender: str, *, user: str | None = None) -> None:
        """Take an address's or a domain's mail for spam."""
        self.edit_senders([ListedSender(sender, "block", user)])

    def edit_senders(
        self, entries: Iterable[ListedSender], *, remove: bool = False
    ) -> list[ListedSender]:
        """Add entries to the sender lists, or remove them, at once. Return those that changed."""
        stored = [as_stored(entry, self._config) for entry in entries]
        with self._lock:
            return self._learner.edit_senders(stored, remove)

    def senders(self, user: str | None = None) -> list[ListedSender]:
        """Return the entries of one user's sender lists, or of all lists, the site's first."""
        user = user and user_named(user, self._config)
        with self._lock:
            state = self._store.state()
            entries = self._store.senders(state).values() if state else ()
        wanted = (entry for entry in entries if user in (None, entry.user))
        return sorted(wanted, key=lambda entry: (entry.user or "", entry.sender))

    def change(self, **settings: Any) -> Settings:
        """Change settings that no stored count depends on, such as `threshold`."""
        with self._lock:
            return self._learner.change_settings(settings)

    def prune(self) -> None:
        """Bring the model within its memory budget now. Learning does this as it goes."""
        with self._lock:
            self._learner.prune()

    def taught(
        self,
        *,
        source: str | None = None,
        user: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[Taught]:
        """List the learned documents that pass every filter, oldest first: a dry run of `undo`."""
        user = user and user_named(user, self._config)
        with self._lock:
            found = set(find_taught(self._store, source, user, since, until))
        return sorted(found, key=lambda each: (each.submitted, each.id))

    def undo(self, taught: Iterable[Taught]) -> list[Receipt]:
        """Take back what `taught` listed, for the lessons before, unless taught anew since."""
        return self._teach_strictly(map(retraction_of, taught))

    def relabel(self, old: Any, new: Any) -> ClassChange:
        """Rename a class, or merge it into an existing one. Later lessons under `old` follow."""
        return self._change_class(label_of(old), label_of(new))

    def retire(self, label: Any) -> ClassChange:
        """Remove a class and all that it learned. Later lessons under it are turned away."""
        return self._change_class(label_of(label), None)

    def reuse(self, label: Any) -> None:
        """Let lessons under a renamed, merged or retired label start a class of that name again."""
        with self._lock:
            self._learner.reuse(label_of(label))

    def stats(self) -> Stats:
        with self._lock:
            return stats_of(self._store.state())

    def trends(self) -> Trends:
        """Return all processes' verdicts, and their agreement with lessons, by hour and by day."""
        with self._lock:
            return self._store.trends()

    def warm_up(self, seconds: float | None = None) -> bool:
        """Load kernels and encoder, and the mirror for about that long. Return whether all is.

        Without this call, they load bit by bit as they are needed.
        """
        with self._lock:
            state = self._store.state()
            if state and state.settings.encoder:
                encoder_of(state.settings)
            if not self._has_kernels:
                load_kernels(state.settings if state else PRESETS["mail"])
                self._has_kernels = True
            return self._store.warm_up(math.inf if seconds is None else seconds)

    def close(self) -> None:
        with self._lock:
            self._store.close()

    def __getstate__(self) -> tuple[Store, Config]:
        """A scratch model is pickled whole; one in Redis, as where to find it."""
        with self._lock:
            return self._store, self._config

    def __setstate__(self, state: tuple[Store, Config]) -> None:
        self._open(*state, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, store: Store, config: Config, settings: Settings | None) -> None:
        self._store, self._config, self._lock = store, config, threading.RLock()
        is_scratch = isinstance(store, ScratchStore)
        self._predictor = Predictor(store, config, self._lock, None if is_scratch else config.model)
        self._record = partial(record, store.remembered)
        self._learner = Learner(store, self._predictor, config)
        self._commits = SharedCommits(partial(_teach_now, self._learner, self._lock))
        self._learner.migrate()
        if settings:
            self.create(settings)

    def _change_class(self, old: str, new: str | None) -> ClassChange:
        with self._lock:
            self.warm_up(0)  # Loading kernels later could outlast the writer's lease.
            return self._learner.change_class(old, new)

    def _by_own_columns(self, documents: Iterable[Input]) -> Iterable[Input]:
        """Read a DataFrame as a file would be, by the columns that the model was taught from."""
        return documents_of(documents, self.stats().columns) if is_frame(documents) else documents

    def _teach_strictly(self, lessons: Iterable[Lesson]) -> list[Receipt]:
        receipts = []
        for batch in batched(lessons, _size_of, _BATCH_LESSONS, _BATCH_BYTES):
            receipts += self.teach(batch)
        return unless_any_refused(receipts)


def _teach_now(learner: Learner, lock: threading.RLock, lessons: Sequence[Lesson]) -> list[Receipt]:
    """As a method it would make a cycle, which would keep a dropped classifier's mirror alive."""
    with lock:
        return learner.teach(lessons)


def unless_any_refused(receipts: list[Receipt]) -> list[Receipt]:
    if any(receipt.status == "refused" for receipt in receipts):
        raise Refused(receipts)
    return receipts


def _wanted(preset: str | None, settings: dict[str, Any]) -> Settings | None:
    if settings and not preset:
        raise InvalidSettings(f"Name a preset to go with {', '.join(settings)}.")
    return make_settings(preset, settings) if preset else None


def _size_of(lesson: Lesson) -> int:
    return unchecked_size(lesson.document)
