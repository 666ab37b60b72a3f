"""A naive Bayes classifier that learns while it runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamnb.values.class_change import ClassChange
from streamnb.values.document import Document
from streamnb.values.errors import (
    IncompatibleFormat,
    InvalidDocument,
    InvalidSettings,
    QueueFull,
    StreamnbError,
    Unavailable,
    UnusableEncoder,
)
from streamnb.values.handwritten import HandRule, HandRules
from streamnb.values.lesson import Lesson, Receipt, Refused, Taught
from streamnb.values.remembered import Remembered
from streamnb.values.senders import ListedSender
from streamnb.values.table import as_table
from streamnb.values.verdict import Verdict

if TYPE_CHECKING:
    from streamnb.adapters.asyncio import AsyncClassifier, AsyncClient
    from streamnb.classifier import Classifier
    from streamnb.client import Client
    from streamnb.evaluation import evaluate
    from streamnb.readers.objects import read_rows
    from streamnb.upkeep import export_model, import_model

__all__ = [
    "AsyncClassifier",
    "AsyncClient",
    "ClassChange",
    "Classifier",
    "Client",
    "Document",
    "HandRule",
    "HandRules",
    "IncompatibleFormat",
    "InvalidDocument",
    "InvalidSettings",
    "Lesson",
    "ListedSender",
    "QueueFull",
    "Receipt",
    "Refused",
    "Remembered",
    "StreamnbError",
    "Taught",
    "Unavailable",
    "UnusableEncoder",
    "Verdict",
    "as_table",
    "evaluate",
    "export_model",
    "import_model",
    "read_rows",
]

# These load Numba or the Redis client, which takes longer than a whole `streamnb --help` may.
_LOADED_ON_USE = {
    "AsyncClassifier": "streamnb.adapters.asyncio",
    "AsyncClient": "streamnb.adapters.asyncio",
    "Classifier": "streamnb.classifier",
    "Client": "streamnb.client",
    "evaluate": "streamnb.evaluation",
    "export_model": "streamnb.upkeep",
    "import_model": "streamnb.upkeep",
    "read_rows": "streamnb.readers.objects",
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LOADED_ON_USE[name]), name)
