"""What an evaluation finds. `msgspec.json.encode` gives the form in docs/evaluation.md."""

from typing import Literal

from msgspec import Struct

from streamnb.values.settings import Settings

Method = Literal["in order", "test set", "folds"]
Teach = Literal["all", "errors"]


class Figures(Struct, frozen=True):
    """Precision, recall and F-beta. A ratio of nothing is 0."""

    precision: float
    recall: float
    f_score: float


class ClassFigures(Figures, frozen=True):
    """One class against the rest. It has no ROC area if it holds no document, or all of them."""

    documents: int
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    roc_area: float | None


class Bin(Struct, frozen=True):
    """The forecasts from `low` to `high`: their mean, and the share of them that came true."""

    low: float
    high: float
    count: int
    predicted: float
    observed: float


class Calibration(Struct, frozen=True):
    """Whether probabilities can be taken at their word. `of` says which ones are in the bins."""

    of: str
    expected_error: float
    brier_score: float
    log_loss: float
    bins: list[Bin]


class Rates(Struct, frozen=True):
    """What comes of flagging the positive class where its probability is above `threshold`."""

    threshold: float
    negatives: int
    positives: int
    false_positives: int
    false_negatives: int
    false_positive_rate: float | None
    false_negative_rate: float | None
    untrained_negatives: int
    untrained_positives: int


class Spread(Struct, frozen=True):
    """One figure in each fold, with its mean and sample standard deviation."""

    mean: float
    deviation: float
    values: list[float]


class Curves(Struct, frozen=True):
    """What the plots are drawn from.

    Attributes:
        learning: Pairs of how many documents the model had met, and its error rate then.
        roc: For each class, the best recall within each of `false_positive_rates`.
    """

    learning: list[tuple[int, float]]
    false_positive_rates: list[float]
    roc: dict[str, list[float]]


class Report(Struct, frozen=True, kw_only=True):
    """How well the scored documents were classified.

    Attributes:
        errors: Documents whose likeliest class was not their own, whatever the outcome. For a
            multi-label model, those with any label too many or too few.
        roc_area: For two classes; else None.
        learned: How many documents were taught, summed over any folds.
        confusion: By true class and then likeliest class, in the order of `classes`. None for a
            multi-label model, where each of `classes` holds its own four counts.
        at_threshold: The positive class's rates at the model's own threshold.
        at_wanted_rate: Its rates at the lowest threshold that keeps to the wanted rate.
    """

    documents: int
    errors: int
    accuracy: float
    unsure: int
    untrained: int
    roc_area: float | None
    method: Method
    teach: Teach
    learned: int
    best: int | None
    rules: int
    settings: Settings
    beta: float
    micro: Figures
    macro: Figures
    macro_roc_area: float | None
    classes: dict[str, ClassFigures]
    confusion: list[list[int]] | None
    calibration: Calibration
    positive: str | None
    at_threshold: Rates | None
    wanted_rate: float | None
    at_wanted_rate: Rates | None
    folds: dict[str, Spread] | None
    curves: Curves | None
