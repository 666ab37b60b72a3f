"""The one public object: learn, unlearn and classify."""

from streamnb.classifier.classifier import Classifier
from streamnb.classifier.live import LiveModel

__all__ = ["Classifier", "LiveModel"]
