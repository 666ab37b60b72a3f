"""All write policy: making the model, cutting lessons into commits, retrying, and upkeep."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any

from msgspec.structs import replace

from streamnb.classifier import repair, selection
from streamnb.classifier.batching import (
    MOST_LESSONS,
    Sizer,
    dense_size,
    rehearsal_batches,
    written_size,
)
from streamnb.classifier.calibration import calibrated, first_calibration, is_calibrated
from streamnb.classifier.change import LessonFeatures, rehearsal_of, result_of
from streamnb.classifier.drift.moves import Owners, move_of, with_moves
from streamnb.classifier.drift.sorter import drifted, older_serials, pair_of
from streamnb.classifier.drift.watch import Sign, follows_drift, watched
from streamnb.classifier.forecasts import Forecasts, comparisons
from streamnb.classifier.plan import Plan
from streamnb.classifier.precedence import IdentifiedLesson, identify
from streamnb.classifier.predictor import Predictor
from streamnb.classifier.prune import Pruner, is_time_to_measure
from streamnb.classifier.recall import as_feature_counts, with_remembered
from streamnb.classifier.relabel.corrections import rehearsals_after
from streamnb.classifier.relabel.edit import change_class
from streamnb.classifier.relabel.names import FormerLabels, changed_priors
from streamnb.classifier.relabel.requests import existing, reused
from streamnb.classifier.reports import Report
from streamnb.classifier.senders import edit_lists
from streamnb.classifier.teachers import Allowance
from streamnb.classifier.users import as_report, shared_lesson
from streamnb.connection import Moving, retry
from streamnb.encoders import pinned
from streamnb.rules import rule_of
from streamnb.rules.steps import REHEARSE, REHEARSE_AS_NEW
from streamnb.rules.usefulness import Method
from streamnb.store.identities import fetch_standing
from streamnb.store.interface import Change, Conflict, Store, Transaction, Unconfirmed
from streamnb.store.lease import give_up_if_late
from streamnb.store.ledger import Slot
from streamnb.store.state import ModelState
from streamnb.store.tally import fetch_verdicts
from streamnb.values.class_change import ClassChange
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, StreamnbError, Unavailable, UnusableEncoder
from streamnb.values.handwritten import HandRules
from streamnb.values.lesson import CAPPED, DRIFT, Lesson, Receipt
from streamnb.values.senders import ListedSender
from streamnb.values.settings import (
    CHANGEABLE,
    PRESETS,
    Settings,
    changed_settings,
    is_made_from,
    settings_for,
)

_CONFIRM_SECONDS, _MOST_CONFLICTS = 30, 20
_MOVED = f"Following newer lessons, moved %s from %r to %r, with the source {DRIFT}."

log = logging.getLogger("streamnb")


class _TooLarge(Conflict):
    """The commit would hold Redis up. The sizer knows, and its next batch is smaller."""


class Learner:
    """Every change to a model goes through one. It serves one thread at a time."""

    def __init__(self, store: Store, predictor: Predictor, config: Config) -> None:
        self._store, self._predictor, self._config = store, predictor, config
        self._chosen: Settings | None = None  # To make the model from, should it be deleted.
        self._sizer = Sizer()
        self._should_measure = False
        self._wrong_lessons = 0  # Retracted in this call, and yet to be made up for.
        self._signs: list[Sign] = []
        self._owners = Owners(store)

    def migrate(self) -> None:
        """Bring a model of an older format up to date. Until then it is read as if it were."""

        def commit(transaction: Transaction) -> None:
            if transaction.state and transaction.state.is_outdated:
                transaction.commit(Change(transaction.state))

        # We may have no right to write. And any other fault is for the call that meets it to raise.
        with suppress(StreamnbError):
            if (state := self._store.state()) and state.is_outdated:
                self._write(commit, freeing=True)

    def teach(self, lessons: Sequence[Lesson]) -> list[Receipt]:
        reports = [as_report(lesson, self._config) for lesson in lessons]
        identified = with_remembered(self._store, identify(reports))
        shared = [
            None if isinstance(each, Receipt) else shared_lesson(each, self._config)
            for each in identified
        ]
        taught = iter(self._teach_shared(list(filter(None, shared))))
        receipts = []
        for each, is_shared in zip(identified, shared, strict=True):
            if isinstance(each, Receipt):
                receipts.append(each)
            elif each.lesson.document.user is None:
                receipts.append(next(taught))
            else:
                # Reports come last, to add only what the shared lessons left to do.
                receipts.append(self._report(each, next(taught) if is_shared else None))
        return receipts

    def create(self, settings: Settings) -> None:
        """Create the model, unless it exists with these very settings."""
        self._predictor.use(settings)  # Refuses a bad pattern.
        state = self._update(lambda state: _created(state, settings))
        # A program may still name fixed priors by labels that have changed since.
        followed = reduce(changed_priors, state.class_changes, settings)
        if not any(is_made_from(state.settings, each) for each in (settings, followed)):
            raise InvalidSettings(
                "The model already exists with other settings. Use another model name."
            )
        self._chosen = settings

    def change_settings(self, changes: Mapping[str, Any]) -> Settings:
        if fixed := [name for name in changes if name not in CHANGEABLE]:
            raise InvalidSettings(
                f"{fixed[0]} cannot change once a model exists; only {', '.join(CHANGEABLE)} can."
            )

        def changed(state: ModelState | None) -> ModelState:
            if state is None or state.provisional:
                raise InvalidSettings("There is no such model yet. Create it with these settings.")
            settings = changed_settings(state.settings, changes)
            if "encoder" in changes:  # Its files may move. The digest sees that they are the same.
                if not state.settings.encoder:
                    raise InvalidSettings("A model made without an encoder cannot get one.")
                settings = pinned(settings)
            return replace(state, settings=settings)

        # Lowering the budget must work while Redis is full.
        state = self._update(changed, freeing=True)
        if self._store.remembered and changes.keys() & {"remember", "remember_budget"}:
            self._store.remembered.trim(state)
        return state.settings

    def set_rules(self, rules: HandRules) -> None:
        def with_rules(state: ModelState | None) -> ModelState:
            # Rules can come before any document has shown which preset suits. Mail's reads text.
            state = _created(state, PRESETS["mail"], provisional=True)
            named = (*state.labels, *rules.classes, *(rule.label for rule in rules.rules))
            has_one_class = len({label.casefold() for label in named}) == 1
            if rules.rules and has_one_class and not state.settings.multi_label:
                raise InvalidSettings(
                    "The rules know only one class. "
                    'Name the others, as in classes = ["ham", "spam"].'
                )
            return replace(state, handwritten=FormerLabels(state.class_changes).rules(rules))

        self._update(with_rules)

    def set_columns(self, columns: dict[str, tuple[str, ...]]) -> None:
        def with_columns(state: ModelState | None) -> ModelState:
            state = _created(state, PRESETS["mail"], provisional=True)
            return replace(state, columns=state.columns | columns)

        self._update(with_columns)

    def edit_senders(self, entries: Sequence[ListedSender], remove: bool) -> list[ListedSender]:
        def edit(transaction: Transaction) -> list[ListedSender]:
            state = _created(transaction.state, PRESETS["mail"], provisional=True)
            return edit_lists(transaction, state, entries, remove)

        return self._write(edit)

    def restrict(self, size: int | None, method: Method) -> int:
        return self._write(partial(selection.restrict, self._store, size=size, method=method))

    def change_class(self, old: str, new: str | None) -> ClassChange:
        change, is_new = self._write(partial(change_class, self._store, old=old, new=new))
        if is_new:
            with suppress(Unavailable):  # An error now would hide that the change was made.
                self._rehearse(partial(rehearsals_after, change), REHEARSE)
        return change

    def reuse(self, label: str) -> None:
        self._update(lambda state: reused(existing(state), label))

    def prune(self) -> None:
        pruner = Pruner(self._store)
        while pruner.is_needed() and self._write(pruner.step, freeing=True):
            pass

    def _teach_shared(self, lessons: Sequence[IdentifiedLesson]) -> list[Receipt]:
        receipts: list[Receipt] = []
        while rest := lessons[len(receipts) : len(receipts) + MOST_LESSONS]:
            receipts += _until_committed(partial(self._commit_batch, rest))
            # An error now would hide that the lessons were learned. Later ones make up for it.
            with suppress(Unavailable):
                self._follow_drift()
                self._keep_to_budget()
        with suppress(Unavailable):
            self._repair()
        return receipts

    def _commit_batch(self, lessons: Sequence[IdentifiedLesson]) -> list[Receipt]:
        """Commit as many lessons as keep the commit short, and return their receipts."""
        batch = self._sizer.batch_of(lessons)
        # Before taking the lease, so that other writers need not wait for it.
        features = None
        with suppress(UnusableEncoder):  # The model may name another by now.
            if featurizer := self._predictor.featurizer:
                features = LessonFeatures(featurizer, batch)
        with self._store.writing() as transaction:
            state = self._model_for(lessons, transaction)
            standing = fetch_standing(transaction, state, [known.identity for known in batch])
            allowance = Allowance(transaction, batch, standing, self._config.shared_teacher_cap)
            if (fitting := allowance.fitting()) < len(batch):
                if not fitting:
                    return allowance.refusals()
                batch, features = batch[:fitting], None
            if not (features and features.settings == state.settings):
                features = LessonFeatures(self._predictor.use(state.settings), batch)
            plan = Plan(state, batch, standing, transaction.now)
            if not plan.records:
                transaction.check()
                return plan.receipts
            is_too_large = partial(self._sizer.is_too_large, state.settings, len(batch))
            if is_too_large(dense_size(plan, features)):
                raise _TooLarge
            in_full = is_calibrated(state.settings) or follows_drift(state, plan.classes.labels)
            change, wrong, forecasts = result_of(plan, features, state, transaction, in_full)
            if is_too_large(written_size(plan, change.updates), change.updates.fields()):
                raise _TooLarge
            changed, signs = _with_calibration_and_drift(change.state, plan, forecasts, transaction)
            transaction.commit(allowance.spend(replace(change, state=changed), plan.receipts))
            allowance.log_who_reached_it()
            self._wrong_lessons += wrong
            self._signs += signs
            self._store.count_lessons(state, comparisons(state, batch, plan, forecasts))
            self._should_measure |= is_time_to_measure(state, transaction.state or state)
            return plan.receipts

    def _report(self, known: IdentifiedLesson, shared: Receipt | None) -> Receipt:
        """Teach a user's own corrections. `shared` is what the report did to the shared model."""

        def carry_out(transaction: Transaction) -> Receipt:
            state = self._model_for([known], transaction)
            if isinstance(whole := as_feature_counts(known, state, transaction), Receipt):
                return whole

            def teach(lesson: IdentifiedLesson) -> Receipt:
                report = Report(transaction, state, self._predictor, lesson)
                receipt = report.carry_out()
                if receipt.changed and report.comparison and not shared:
                    self._store.count_lessons(state, [report.comparison])
                return receipt

            return FormerLabels(state.class_changes).teach(whole, state.settings.multi_label, teach)

        # The shared lesson decides, so that a report is never refused and yet learned.
        if shared and shared.status == "refused":
            return shared
        personal = self._write(carry_out)
        if shared and shared.reason == CAPPED:
            return replace(personal, reason=CAPPED)
        return shared if shared and (shared.changed or not personal.changed) else personal

    def _model_for(
        self, lessons: Sequence[IdentifiedLesson], transaction: Transaction
    ) -> ModelState:
        """Return the model's state. If there is none yet, make one that suits the lessons."""
        if (state := transaction.state) and not state.provisional:
            return state
        learned = [
            known.lesson for known in lessons if not (known.lesson.unlearn or known.lesson.is_bare)
        ]
        settings = self._chosen or settings_for(
            (lesson.document for lesson in learned),
            multi_label=any(lesson.multi_label for lesson in learned),
        )
        if (created := _created(state, settings, provisional=not learned)) != state:
            transaction.commit(Change(created), more=True)
        return transaction.state or created

    def _keep_to_budget(self) -> None:
        if self._should_measure:
            self._should_measure = False
            self.prune()

    def _follow_drift(self) -> None:
        while self._signs:
            sign, state = self._signs.pop(0), self._store.state()
            if not (state and (pair := pair_of(state, sign))):
                continue
            moved = 0
            for serials in older_serials(state, sign):
                for slots in rehearsal_batches(self._write(partial(drifted, sign, serials)), state):
                    moved += self._write(partial(self._move, sign, slots))
            if moved:
                log.warning(_MOVED, f"{moved:,} document{'s' * (moved > 1)}", *pair)

    def _move(self, sign: Sign, slots: list[Slot], transaction: Transaction) -> int:
        if not ((state := transaction.state) and (pair := pair_of(state, sign))):
            return 0
        if standing := self._owners.records(transaction, slots):
            moves = [move_of(identity, pair[1], sign.cause) for identity in standing]
            features = LessonFeatures(self._predictor.use(state.settings), moves)
            plan = Plan(state, moves, standing, transaction.now)
            change = result_of(plan, features, state, transaction).change
            changed = with_moves(change.state, plan.moved, transaction.now)
            transaction.commit(replace(change, state=changed))
        return len(standing)

    def _repair(self) -> None:
        wrong, self._wrong_lessons = self._wrong_lessons, 0
        if wrong:
            self._rehearse(partial(repair.rehearsals_for, suspects=wrong), REHEARSE_AS_NEW)

    def _rehearse(self, choose: Callable[[ModelState], list[Slot]], action: int) -> None:
        def commit(slots: list[Slot], transaction: Transaction) -> None:
            # Another writer may have replaced the model, with one of another rule.
            if (state := transaction.state) and state.keeps_corrections:
                change = rehearsal_of(slots, state, transaction, action)
                if change.updates.words.size:
                    transaction.commit(change)

        if (state := self._store.state()) and state.keeps_corrections:
            for slots in rehearsal_batches(choose(state), state):
                self._write(partial(commit, slots))

    def _update(
        self, change: Callable[[ModelState | None], ModelState], freeing: bool = False
    ) -> ModelState:
        """Change the state alone. Where it is as wanted already, reading it is all we do."""

        def commit(transaction: Transaction) -> ModelState:
            if (changed := change(transaction.state)) != transaction.state:
                transaction.commit(Change(changed))
            return changed

        state = self._store.state()
        return state if state and change(state) == state else self._write(commit, freeing)

    def _write[T](self, work: Callable[[Transaction], T], freeing: bool = False) -> T:
        def attempt() -> T:
            with self._store.writing(freeing) as transaction:
                return work(transaction)

        return _until_committed(attempt)


def _with_calibration_and_drift(
    state: ModelState, plan: Plan, forecasts: Forecasts | None, transaction: Transaction
) -> tuple[ModelState, list[Sign]]:
    """Return the state with what a batch showed of the model's verdicts, and any drifts."""
    signs: list[Sign] = []
    if plan.moved:
        state = with_moves(state, plan.moved, transaction.now)
    if forecasts and is_calibrated(state.settings):
        state = replace(state, calibration=calibrated(state.calibration, forecasts))
    if forecasts and follows_drift(state, state.labels):
        watch, signs = watched(state, plan, forecasts, partial(fetch_verdicts, transaction))
        state = replace(state, watch=watch)
    return state, signs


def _until_committed[T](attempt: Callable[[], T]) -> T:
    """Repeat an attempt that other writers got ahead of."""
    started, conflicts = time.monotonic(), 0
    while True:
        try:
            try:
                return attempt()
            except Unconfirmed, Moving:
                # Only we can repeat it safely: a text with no id would get a new one in a new call.
                return retry(attempt, _CONFIRM_SECONDS)
        except _TooLarge:
            pass
        except Conflict:
            # A long wait for the lease does not show that our turn will never come.
            if (conflicts := conflicts + 1) >= _MOST_CONFLICTS:
                give_up_if_late(started)


def _created(state: ModelState | None, settings: Settings, provisional: bool = False) -> ModelState:
    """Return the state once a model exists. A provisional one gives way to one that is not."""
    if state and state.provisional <= provisional:
        return state
    return replace(
        state or ModelState(settings),
        settings=pinned(settings),
        provisional=provisional,
        calibration=first_calibration(settings),
        keeps_corrections=rule_of(settings).keeps_corrections,
    )
