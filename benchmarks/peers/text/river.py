"""River's naive Bayes on a bag of words."""

from typing import Any

from river.feature_extraction import BagOfWords
from river.naive_bayes import MultinomialNB

from benchmarks.peers.text.interface import TextPeer


class River(TextPeer):
    """Its mini-batches, through pandas, learn more slowly and classify about as fast."""

    name, package = "River", "river"
    has_batches = False

    def learn(self, texts: list[str], labels: list[str]) -> None:
        # Called singly, since a pipeline adds work to each call.
        self._words: Any = BagOfWords()
        self._model: Any = MultinomialNB()
        for text, label in zip(texts, labels, strict=True):
            self._model.learn_one(self._words.transform_one(text), label)

    def classify(self, text: str) -> str:
        return str(self._model.predict_one(self._words.transform_one(text)))
