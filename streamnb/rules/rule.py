"""What a rule offers, and what the textbook rules have in common."""

from abc import ABC, abstractmethod

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.arrays.sparse import SparseCounts
from streamnb.rules.steps import Steps, count_steps
from streamnb.values.settings import Settings


class Rule(ABC):
    keeps_corrections = False
    """Whether it stores corrections beside the counts, and so needs rehearsal and repair."""
    uses_priors = True
    """Whether log(N_c/N) belongs in its scores. The caller adds that."""
    needs_histogram = False

    def scores(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        """Return log P(document | class), up to a constant, by document and class.

        The caller ignores the columns of classes that have no documents.
        """
        return self.finished(self.sums(bags, counts, settings), counts, settings)

    @abstractmethod
    def sums(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        """Return a row for each document. The rows for parts of its words add up to it."""

    def finished(self, sums: Array, counts: Counts, settings: Settings) -> Array:
        """Turn sums into scores. Of the counts, it reads none by word."""
        return sums

    @abstractmethod
    def parts(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        """Return what each entry of the bags adds to its document's scores, by entry and class."""

    def learn(self, bags: Bags, counts: SparseCounts, steps: Steps) -> None:
        """Take the steps in order, changing `counts`."""
        count_steps(bags, counts, steps)


def pseudocounts(settings: Settings, outcomes: int) -> tuple[float, float]:
    """Return what smoothing adds to a count, and to the total that it is divided by."""
    if settings.smoothing == "additive":
        return settings.alpha, settings.alpha * outcomes
    m = outcomes if settings.m is None else settings.m
    return m * (settings.p or 1 / max(outcomes, 1)), m
