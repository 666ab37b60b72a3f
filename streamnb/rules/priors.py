"""How likely each class is before we look at the document."""

import math
from collections.abc import Sequence

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.values.document import label_key
from streamnb.values.settings import Settings


def log_priors(
    settings: Settings, labels: Sequence[str], sizes: Array, documents: int, learned: bool
) -> Array:
    """Return log P(c), or its log-odds if multi-label. Learned priors count only if `learned`."""
    if settings.priors == "uniform" or (settings.priors == "learned" and not learned):
        return np.zeros(len(labels))
    shares = sizes / max(documents, 1)
    if isinstance(settings.priors, dict):
        fixed = _fixed(settings)
        others = sum(label.casefold() not in fixed for label in labels)
        rest = (
            shares
            if settings.multi_label
            else [_remainder(settings) / max(others, 1)] * len(labels)
        )
        shares = np.array(
            [fixed.get(label.casefold(), share) for label, share in zip(labels, rest, strict=True)]
        )
    with np.errstate(divide="ignore"):
        result: Array = np.log(shares) - (np.log1p(-shares) if settings.multi_label else 0)
    return result


def has_prior(settings: Settings, label: str) -> bool:
    """Whether fixed priors leave this class any chance."""
    if settings.multi_label or not isinstance(settings.priors, dict):
        return True
    return label_key(label) in _fixed(settings) or _remainder(settings) > 1e-6


def _fixed(settings: Settings) -> dict[str, float]:
    assert isinstance(settings.priors, dict)
    return {label.casefold(): share for label, share in settings.priors.items()}


def _remainder(settings: Settings) -> float:
    return max(1 - math.fsum(_fixed(settings).values()), 0)
