"""A scikit-learn estimator."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from streamnb.adapters.classes import Classes
from streamnb.arrays.jit import Array
from streamnb.classifier import Classifier
from streamnb.classifier.inputs import several
from streamnb.values.document import Document
from streamnb.values.errors import InvalidSettings
from streamnb.values.settings import settings_for


class StreamNB(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """X is a list of texts or raw mails, a sparse matrix of counts, or a table of numbers.

    Args:
        preset: By default `text` or `mail` for those, and `textbook` for a matrix.
        settings: Changes to the preset.
        model: The name of a model in Redis. By default the model lives in this object.
    """

    def __init__(
        self,
        preset: str | None = None,
        settings: dict[str, Any] | None = None,
        model: str | None = None,
        redis_url: str | None = None,
    ) -> None:
        self.preset = preset
        self.settings = settings
        self.model = model
        self.redis_url = redis_url

    def fit(self, X: Any, y: Any) -> Self:
        return self._learn(X, y, (), afresh=True, must_be_empty=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn more. `classes` is optional, since a class can be added at any time."""
        afresh = not hasattr(self, "classes_")
        return self._learn(X, y, () if classes is None else classes, afresh, must_be_empty=False)

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        verdicts = self.classifier_.classify_many(self._documents(X, afresh=False))
        names = {self._classes.name(label).casefold(): n for n, label in enumerate(self.classes_)}
        table = np.zeros((len(verdicts), len(names)))
        for row, verdict in zip(table, verdicts, strict=True):
            for name, probability in verdict.probabilities.items():
                if (column := names.get(name.casefold())) is not None:
                    row[column] = probability
        # A shared model may know classes that this estimator was never shown.
        shares: Array = table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300)
        return shares

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _learn(self, X: Any, y: Any, classes: Any, afresh: bool, must_be_empty: bool) -> Self:
        documents, y = self._documents(X, afresh), column_or_1d(y, warn=True)
        check_classification_targets(y)
        if afresh:
            self.classifier_, self._classes = self._open(documents, must_be_empty), Classes()
        known = () if afresh else self.classes_
        self.classifier_.learn_many(documents, [self._classes.name(label) for label in y])
        self.classes_: Array = unique_labels(*(each for each in (y, classes, known) if len(each)))
        return self

    def _open(self, documents: Sequence[Any], must_be_empty: bool) -> Classifier:
        classifier = Classifier(self.model, self.redis_url) if self.model else Classifier.scratch()
        stats = classifier.stats()
        if must_be_empty and stats.documents:
            raise InvalidSettings(
                f"`fit` starts afresh, and model {self.model!r} has learned already. "
                "Use `partial_fit`, or leave `model` out for a private one."
            )
        if self.preset or self.settings or not stats.settings:
            is_raw = isinstance(documents[0], str | bytes)
            preset = self.preset or (None if is_raw else "textbook")
            first = [Document(documents[0])] if is_raw else []
            classifier.create(settings_for(first, preset, self.settings or {}))
        return classifier

    def _documents(self, X: Any, afresh: bool) -> list[Any]:
        if not sparse.issparse(X) and not hasattr(X, "columns") and hasattr(X, "__iter__"):
            X = X if hasattr(X, "__len__") else list(X)
            if isinstance(next(iter(X), None), str | bytes):
                return list(several(X))
        X = validate_data(self, X, reset=afresh, accept_sparse="csr", dtype=float)
        names = [str(name) for name in getattr(self, "feature_names_in_", range(X.shape[1]))]
        if not sparse.issparse(X):
            return [Document(numbers=dict(zip(names, row, strict=True))) for row in X.tolist()]
        X = X.tocoo().tocsr()  # Adds up repeated entries.
        features, counts = [names[column] for column in X.indices], X.data.tolist()
        rows = pairwise(X.indptr.tolist())
        return [dict(zip(features[a:b], counts[a:b], strict=True)) for a, b in rows]
