"""Measure a model's accuracy, on a scratch model in memory."""

from streamnb.evaluation.metrics import Report
from streamnb.evaluation.replay import evaluate

__all__ = ["Report", "evaluate"]
