"""Whether a model has learned enough to give verdicts."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamnb.values.settings import Settings
from streamnb.values.verdict import Verdict

NOTHING_LEARNED = "Nothing has been learned yet."
_OTHER_MAIL_CLASS = {"ham": "spam", "spam": "ham"}


def shortfall(settings: Settings, sizes: Mapping[str, int], documents: int) -> str | None:
    """Return why the model as a whole is untrained, if it is."""
    least = max(settings.min_documents, 1)
    if not sizes:
        return NOTHING_LEARNED
    if settings.multi_label:
        return (
            f"It has learned {documents} of the {least} documents needed."
            if documents < least
            else None
        )
    if (ready := sum(size >= least for size in sizes.values())) < 2:
        so_far = "only one has" if ready else "none has yet"
        return f"Two classes must each have learned {least} or more documents, and {so_far}."
    return None


def unready_labels(settings: Settings, sizes: Mapping[str, int]) -> dict[str, str]:
    """Return why each class that is too small cannot yet be a verdict."""
    least = 0 if settings.multi_label else settings.min_documents
    return {
        label: f"Its likeliest class has {size} of the {least} documents needed."
        for label, size in sizes.items()
        if size < least
    }


def without_scores(
    settings: Settings | None,
    sizes: Mapping[str, int],
    reason: str,
    names: Sequence[str | None],
    metadata: Sequence[Any],
) -> list[Verdict]:
    """Return the verdicts of a model that has no two things to choose between."""
    probabilities = dict.fromkeys(sizes, 1.0)
    for label, size in sizes.items():
        if settings and settings.features == "mail" and label in _OTHER_MAIL_CLASS:
            # A mail filter knows that the other class exists: give it half a document.
            unseen = 0.5 / (size + 1)
            probabilities = dict(
                sorted({label: 1 - unseen, _OTHER_MAIL_CLASS[label]: unseen}.items())
            )
    multi_label = settings and settings.multi_label
    return [
        Verdict(
            name, None, "untrained", dict(probabilities), reason, extra, [] if multi_label else None
        )
        for name, extra in zip(names, metadata, strict=True)
    ]
