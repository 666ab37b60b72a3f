"""How to evaluate, checked before any document is read."""

from typing import get_args

from msgspec import Struct

from streamnb.evaluation.report import Method, Teach
from streamnb.values.errors import InvalidSettings
from streamnb.values.handwritten import HandRules
from streamnb.values.limits import MAX_SELECTED_FEATURES


class Options(Struct, frozen=True, kw_only=True):
    """See `evaluate`."""

    has_test: bool
    folds: int | None
    seed: int
    teach: Teach
    rules: HandRules
    best: int | None
    beta: float
    positive: str | None
    false_positive_rate: float | None
    curves: bool

    @property
    def method(self) -> Method:
        return "test set" if self.has_test else "folds" if self.folds else "in order"

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise InvalidSettings(problem)

    def _problem(self) -> str | None:
        if self.folds is not None and self.has_test:
            return "Give a test set or folds, not both."
        if self.folds is not None and self.folds < 2:
            return f"Cross-validation needs 2 or more folds, not {self.folds}."
        if self.seed < 0:
            return f"The seed must be 0 or more, not {self.seed}."
        if self.teach not in get_args(Teach):
            return f"Teach `all` or `errors`, not {self.teach!r}."
        if self.best is not None and self.method == "in order":
            return "The best features are chosen after training, so give a test set or folds."
        if self.best is not None and not 1 <= self.best <= MAX_SELECTED_FEATURES:
            return f"The number of best features must be from 1 to {MAX_SELECTED_FEATURES:,}."
        if not 0 <= self.beta <= 1000:
            return f"Beta must be from 0 to 1,000, not {self.beta}."
        if (rate := self.false_positive_rate) is not None and not 0 <= rate < 1:
            return f"A false-positive rate is a share below 1, such as 0.001 for 0.1%, not {rate}."
        return None
