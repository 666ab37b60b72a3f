"""The one public object: learn, unlearn and classify."""

from streamnb.classifier.classifier import Classifier

__all__ = ["Classifier"]
