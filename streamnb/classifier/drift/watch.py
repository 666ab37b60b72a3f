"""Notice that lessons keep giving one class documents that are typical of another."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamnb.classifier.forecasts import Forecasts
from streamnb.classifier.plan import Plan
from streamnb.store.state import Contradiction, ModelState, Progress, Watch
from streamnb.values.document import label_key

# Corrections give way after a lesson or two, so the counts' evidence is what shows a stale class.
# Where nothing changed, the chance that it is so far against a label falls off like this.
_LEAST_AGAINST, _CHANCE_AT_ZERO, _FALL = 0.3, 0.3, 3.0
# People slip, too. This is the least rate for a pair of classes, by verdict of the first.
_LEAST_SLIP_RATE = 0.002
_SLIP = 0.9  # A lesson with this much against it counts as one.
_UNEVEN = 1.5  # They go to some classes more than to others.
_SLIP_MEMORY = 3000  # Lessons.
# The log-odds that start a drift, that do so while another is under way, and that keep one going.
# Shuffled corpora reach 13.
_ENOUGH, _AMID_OTHERS, _STILL = 15.0, 10.0, 5.0
_FEWEST_CONTRADICTIONS, _FEWEST_DOCUMENTS = 3, 20
# Lessons are a fair sample of the verdicts if this share of them confirms a confident one.
_FAIR, _CONFIDENT = 0.3, 0.9
# The lessons of a folder come in a run, which says nothing of how often they occur.
_MOST_IN_A_ROW = 2
_MOST_KEPT, _MOST_OF_A_PAIR = 96, 10
# A drift is over after this many verdicts of the old class with no such mistake.
_QUIET = 60
_MAIL_CLASSES = {"ham", "spam"}


class Sign(NamedTuple):
    """The recent contradictions of one drift, and the share of the old class that they suggest.

    `cause` is the source of the latest one's lesson.
    """

    contradictions: Sequence[Contradiction]
    share: float
    cause: str


def follows_drift(state: ModelState, labels: Sequence[str]) -> bool:
    settings = state.settings
    is_spam_filter = len(labels) <= 2 and {*map(label_key, labels)} <= _MAIL_CLASSES
    return (
        settings.follow_drift
        and state.keeps_corrections
        and not (settings.multi_label or is_spam_filter)
    )


def watched(
    state: ModelState, plan: Plan, forecasts: Forecasts, count_verdicts: Callable[[], int]
) -> tuple[Watch, list[Sign]]:
    """Return the watch after a batch that left this state, and the drifts that it showed."""
    lessons, start = len(forecasts.labels), state.watch.progress
    is_confident = np.exp(forecasts.scores).sum(axis=1) < 1 / _CONFIDENT
    confirmed = np.cumsum(is_confident & forecasts.is_right) + start.confirmed
    against = -forecasts.evidence[np.arange(lessons), forecasts.labels]
    old = np.where(against > _LEAST_AGAINST, forecasts.evidence.argmax(axis=1), forecasts.verdicts)
    rows = np.flatnonzero(old != forecasts.labels).tolist()
    verdicts = count_verdicts() if rows else start.verdicts
    # The rate of slips as each lesson found it, and at the end.
    memory, per_lesson = (
        min(start.lessons, _SLIP_MEMORY),
        max((verdicts - start.verdicts) / lessons, 1),
    )
    slips = state.watch.slip_rate * memory + np.cumsum(against > _SLIP) / per_lesson
    slip_rates = slips / (memory + np.arange(1, lessons + 1))
    watcher = _Watcher(state, plan, forecasts, verdicts)
    for row in rows:
        before = Progress(start.lessons + row, int(confirmed[row]), start.verdicts)
        watcher.add(row, int(old[row]), float(against[row]), float(slip_rates[row]), before)
    end = Progress(start.lessons + lessons, int(confirmed[-1]), verdicts)
    watch = Watch(end, float(slip_rates[-1]), tuple(watcher.kept), tuple(sorted(watcher.moving)))
    return watch, list(watcher.signs.values())


def without_contradictions(watch: Watch) -> Watch:
    return replace(watch, contradictions=(), moving=())


class _Watcher:
    """Takes a batch's contradictions in order. The model has given `verdicts` by now."""

    def __init__(self, state: ModelState, plan: Plan, forecasts: Forecasts, verdicts: int) -> None:
        self._state, self._plan, self._forecasts, self._verdicts = state, plan, forecasts, verdicts
        self.kept = list(state.watch.contradictions)
        self.moving = set(state.watch.moving)
        self.signs: dict[tuple[int, int], Sign] = {}

    def add(self, row: int, old: int, against: float, slip_rate: float, before: Progress) -> None:
        """Take one of the forecasts, whose lesson looked like the class in the column `old`."""
        state, new = self._state, int(self._forecasts.labels[row])
        pair = state.class_ids[old], state.class_ids[new]
        recent = [each for each in self.kept if each.old == pair[0] and each.new == pair[1]]
        now = Progress(before.lessons + 1, before.confirmed, self._verdicts)
        is_open = bool(recent) and recent[-1].is_followed
        if self._forecasts.runs[row] > _MOST_IN_A_ROW and not _are_only_mistakes(recent, now):
            if is_open or now.verdicts - before.verdicts < 2 * len(self._forecasts.labels):
                return
            recent = []  # Reports of mistakes may begin here, in a run that other lessons began.
        share = state.class_documents[old] / max(state.documents, 1)
        followed = [each for each in recent if each.is_followed]
        if not followed or (_exposure(followed[-1].before, now, 1, share) or 0) > _QUIET:
            self.moving.discard(pair)
            if is_open:
                self._keep(pair, recent := [])
                is_open = False
        if not (is_open or (against > _LEAST_AGAINST and self._may_drift(old, new))):
            return
        place = int(self._forecasts.places[row])
        old_next, serial = (self._plan.next_serial(state.labels[n], place) for n in (old, new))
        if is_open and any(it.is_followed and (it.new, it.old) == pair for it in self.kept):
            old_next = recent[0].old_next  # In a swap, what came since is from the other class.
        chance = _chance(against, slip_rate, len(state.labels))
        recent = [*recent, Contradiction(*pair, old_next, serial, chance, before)]
        del recent[:-_MOST_OF_A_PAIR]
        is_amid_others = any(each.is_followed for each in self.kept)
        enough = _STILL if is_open else _AMID_OTHERS if is_amid_others else _ENOUGH
        for first, each in enumerate(recent):
            exposure = _exposure(each.before, now, len(recent) - first, share)
            if exposure and _log_odds(recent[first:], exposure) > enough:
                recent = [each._replace(is_followed=True) for each in recent[first:]]
                self.signs[pair] = Sign(recent, len(recent) / exposure, self._plan.source_of(place))
                break
        self._keep(pair, recent)

    def _may_drift(self, old: int, new: int) -> bool:
        labels = {label_key(self._state.labels[each]) for each in (old, new)}
        return labels != _MAIL_CLASSES and self._state.class_documents[old] >= _FEWEST_DOCUMENTS

    def _keep(self, pair: tuple[int, int], recent: Sequence[Contradiction]) -> None:
        others = [each for each in self.kept if each.old != pair[0] or each.new != pair[1]]
        self.kept = [*others, *recent][-_MOST_KEPT:]


def _exposure(start: Progress, end: Progress, count: int, share: float) -> float | None:
    """Return about how many verdicts of a class it took to get some contradictions, if known."""
    lessons, confirmed, verdicts = (b - a for a, b in zip(start, end, strict=True))
    if confirmed < _FAIR * lessons:
        # Perhaps only mistakes are reported, so all depends on how many verdicts were given.
        if verdicts < lessons / 2:
            return None
        lessons = max(lessons, verdicts)
    return count + (lessons - count) * share


def _chance(against: float, slip_rate: float, classes: int) -> float:
    """Return how likely such a contradiction of one pair is, where nothing has changed."""
    usual_slips = _CHANCE_AT_ZERO * math.exp(-_FALL * _SLIP)
    # Where classes are hard to tell apart, the whole curve lies higher.
    hardness = max(slip_rate / usual_slips / math.sqrt(classes - 1), 1)
    slips = _LEAST_SLIP_RATE + _UNEVEN * slip_rate / (classes - 1)
    return round(min(hardness * _CHANCE_AT_ZERO * math.exp(-_FALL * against) + slips, 1), 4)


def _log_odds(recent: Sequence[Contradiction], exposure: float) -> float:
    """Return the log-odds that a share of the class has drifted, against that none has."""
    if len(recent) < _FEWEST_CONTRADICTIONS:
        return 0.0
    share = len(recent) / (exposure + 1)
    odds = sum(math.log(1 - share + share / each.chance) for each in recent)
    return odds + (exposure - len(recent)) * math.log(1 - share)


def _are_only_mistakes(recent: Sequence[Contradiction], now: Progress) -> bool:
    """Whether a run of one label was picked from many verdicts, and so is not a folder."""
    if not recent or recent[-1].before.confirmed != now.confirmed:
        return False
    start = recent[0].before
    return now.verdicts - start.verdicts >= 2 * (now.lessons - start.lessons)
