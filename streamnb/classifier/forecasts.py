"""What the model made of each lesson just before it learned it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.classifier.plan import Plan
from streamnb.classifier.precedence import IdentifiedLesson
from streamnb.classifier.relabel.names import FormerLabels
from streamnb.rules.steps import Steps
from streamnb.store.interface import Comparison
from streamnb.store.state import ModelState
from streamnb.values.document import label_key


class Forecasts(NamedTuple):
    """Each array has a row for each of a batch's fresh lessons.

    Attributes:
        places, runs: See `plan.Fresh`.
        labels, verdicts: The column that was taught, and the one that scored best.
        scores: By class, less the best one. A class that had no documents has minus infinity.
        evidence: The same for the counts' part of the scores, without the corrections.
            It and `familiarity` are empty unless they were noted in full.
    """

    places: Array
    runs: Array
    labels: Array
    verdicts: Array
    scores: Array
    evidence: Array
    familiarity: Array

    @property
    def is_right(self) -> Array:
        return np.asarray(self.labels == self.verdicts)


def with_forecasts(steps: Steps, state: ModelState, lessons: int, in_full: bool) -> Steps:
    """Return steps that also note the forecasts for the first few documents, if the rule can."""
    if not state.keeps_corrections or state.settings.multi_label:
        return steps
    scores = np.full((lessons, steps.labels.shape[1]), -np.inf)
    if not in_full:
        return steps._replace(forecasts=scores)
    return steps._replace(forecasts=scores, evidence=scores.copy(), familiarity=np.zeros(lessons))


def forecasts_of(plan: Plan, steps: Steps) -> Forecasts | None:
    """Return what the steps noted; None if nothing."""
    if not (plan.fresh and len(steps.forecasts)):
        return None
    places, runs = np.array(plan.fresh).T
    scores = steps.forecasts[places]
    best = scores.max(axis=1)
    is_noted = best > -np.inf  # With fewer than two classes, nothing is scored.
    places, runs = places[is_noted], runs[is_noted]
    if not len(places):
        return None
    scores, evidence, familiarity = scores[is_noted], steps.evidence, steps.familiarity
    if len(evidence):
        evidence, familiarity = evidence[places], familiarity[places]
        evidence -= evidence.max(axis=1, keepdims=True)
    labels, verdicts = steps.labels[places].argmax(axis=1), scores.argmax(axis=1)
    scores -= best[is_noted, None]
    return Forecasts(places, runs, labels, verdicts, scores, evidence, familiarity)


def comparisons(
    state: ModelState, lessons: Sequence[IdentifiedLesson], plan: Plan, forecasts: Forecasts | None
) -> list[Comparison]:
    """Return whether each lesson agrees with its remembered verdict, or else with its forecast."""
    if state.settings.multi_label:
        return []
    agreed: dict[int, bool] = {}
    if forecasts:
        agreed.update(zip(forecasts.places.tolist(), forecasts.is_right.tolist(), strict=True))
    labels, former = plan.classes.labels, FormerLabels(state.class_changes)
    for place in plan.borrowed:
        recalled = lessons[place].recalled
        if recalled and recalled.label and not lessons[place].lesson.automatic:
            given, taught = former.current(recalled.label) or "", labels[plan.columns[place][0]]
            agreed[place] = label_key(given) == label_key(taught)
    return [(labels[plan.columns[place][0]], each) for place, each in agreed.items()]
