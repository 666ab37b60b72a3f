"""A scikit-learn estimator."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from streamnb.adapters.conversions import Classes, learnable
from streamnb.arrays.jit import Array
from streamnb.classifier import Classifier
from streamnb.readers.objects import read_rows
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.limits import MAX_NUMBERS
from streamnb.values.settings import settings_for


class StreamNB(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """X is a list of texts or raw mails, a sparse matrix of counts, or a table of numbers.

    Args:
        preset: By default `text` or `mail` for those, and `textbook` for a matrix.
        settings: Changes to the preset. A search can vary one as `settings__NAME`.
        model: The name of a model in Redis. By default the model lives in this object.
        columns: Read X, a DataFrame or a list of dicts, with these keywords of `read_rows`, such
            as {"text": ["subject", "body"], "categories": ["plan"]}.
    """

    def __init__(
        self,
        preset: str | None = None,
        settings: dict[str, Any] | None = None,
        model: str | None = None,
        redis_url: str | None = None,
        columns: dict[str, Any] | None = None,
    ) -> None:
        self.preset = preset
        self.settings = settings
        self.model = model
        self.redis_url = redis_url
        self.columns = columns

    def set_params(self, **params: Any) -> Self:
        changes = {
            name.removeprefix("settings__"): params.pop(name)
            for name in list(params)
            if name.startswith("settings__")
        }
        super().set_params(**params)
        if changes:
            self.settings = {**(self.settings or {}), **changes}
        return self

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
        labels = [self._classes.name(label) for label in y]
        self.classifier_.learn_many(list(map(learnable, documents)), labels)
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
            preset = self.preset or (None if is_raw or self.columns else "textbook")
            first = [Document(documents[0])] if is_raw else []
            # A grid made by `np.logspace` or `np.arange` holds NumPy's own numbers.
            changes = {
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in (self.settings or {}).items()
            }
            classifier.create(settings_for(first, preset, changes))
        return classifier

    def _documents(self, X: Any, afresh: bool) -> list[Any]:
        if isinstance(X, str | bytes):
            raise InvalidDocument("X must be a list of documents. Put a single one in a list.")
        if self.columns:
            # Without identities, since a row that is drawn twice must count twice.
            return [replace(each, id=None, key=None) for each in read_rows(X, **self.columns)]
        if not sparse.issparse(X) and hasattr(X, "__iter__"):
            X = X if hasattr(X, "__len__") else list(X)
            if texts := _texts_in(X):
                return texts
        X = validate_data(self, X, reset=afresh, accept_sparse="csr", dtype=float)
        names = [str(name) for name in getattr(self, "feature_names_in_", range(X.shape[1]))]
        if not sparse.issparse(X):
            if len(names) > MAX_NUMBERS:
                raise InvalidDocument(
                    f"A dense X is read as measurements, and may have {MAX_NUMBERS:,} columns, "
                    f"not {len(names):,}. Pass word counts as a sparse matrix."
                )
            return [Document(numbers=dict(zip(names, row, strict=True))) for row in X.tolist()]
        X = X.tocoo().tocsr()  # Adds up repeated entries.
        if (X.data < 0).any() or (X.data % 1).any():
            raise InvalidDocument(
                "A sparse X must hold whole counts from 0 up, so no TF-IDF. Pass the texts "
                "themselves, or use CountVectorizer or "
                "HashingVectorizer(norm=None, alternate_sign=False)."
            )
        features, counts = [names[column] for column in X.indices], X.data.tolist()
        rows = pairwise(X.indptr.tolist())
        return [dict(zip(features[a:b], counts[a:b], strict=True)) for a, b in rows]


def _texts_in(X: Any) -> list[Any]:
    """Return the texts or mails in a list, or in a table's only column. Numbers give none."""
    if getattr(X, "ndim", 1) != 2 and not hasattr(X, "columns"):
        return list(X) if isinstance(next(iter(X), None), str | bytes) else []
    if not any(isinstance(cell, str | bytes) for cell in np.asarray(X[:1]).flat):
        return []
    if X.shape[1] > 1:
        raise InvalidDocument(
            f"X has {X.shape[1]} columns, and some hold text. Pass the one column of texts, "
            "or name them, as in StreamNB(columns={'text': ['body'], 'categories': ['plan']})."
        )
    return list(np.asarray(X, dtype=object)[:, 0])
