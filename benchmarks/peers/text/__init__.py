"""The text classifiers that streamnb is measured beside. They need the `benchmarks` extra."""

from benchmarks.peers.text.interface import TextPeer
from benchmarks.peers.text.river import River
from benchmarks.peers.text.scikit_learn import BATCH_MODELS, ScikitLearn
from benchmarks.peers.text.vowpal_wabbit import VowpalWabbit

__all__ = ["BATCH_MODELS", "TEXT_PEERS", "TextPeer"]

TEXT_PEERS: list[type[TextPeer]] = [ScikitLearn, VowpalWabbit, River]
