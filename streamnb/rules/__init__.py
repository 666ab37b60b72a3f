"""Counts to scores. Pure: a rule sees one batch's arrays and the model's settings, and no more."""

from functools import cache
from importlib import import_module
from typing import Protocol, cast

from streamnb.arrays.bags import Bags
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.rules.counting import Steps
from streamnb.values.settings import Settings


class Rule(Protocol):
    """What each rule's module offers. The module is named as the setting `rule` is."""

    REHEARSES: bool
    """Whether the rule keeps corrections, and so needs rehearsals and refits."""

    def scores(self, bags: Bags, counts: Counts, settings: Settings) -> Array:
        """Return log P(class, document), up to a constant, by document and class.

        The caller ignores the columns of classes that have no documents.
        """

    def learn(self, bags: Bags, counts: Counts, steps: Steps) -> None:
        """Take the steps in order, changing `counts`."""


def rule_of(settings: Settings) -> Rule:
    return _load(settings.rule)


@cache
def _load(name: str) -> Rule:
    return cast(Rule, import_module(f"{__name__}.{name}"))
