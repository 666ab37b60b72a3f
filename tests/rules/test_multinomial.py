import math

import pytest

from streamnb import Classifier

REVIEWS = {
    "just plain boring": "neg",
    "entirely predictable and lacks energy": "neg",
    "no surprises and very few laughs": "neg",
    "very powerful": "pos",
    "the most fun film of the summer": "pos",
}


def trained(redis_url, examples, **settings):
    classifier = Classifier(redis_url=redis_url, preset="textbook", **settings)
    classifier.learn_many(examples.keys(), examples.values())
    return classifier


@pytest.mark.parametrize(("unknown_words", "expected"), [("drop", 0.650541), ("smooth", 0.613572)])
def test_the_reviews_example(redis_url, unknown_words, expected):
    classifier = trained(redis_url, REVIEWS, unknown_words=unknown_words)
    stats = classifier.stats()
    assert (stats.documents, stats.vocabulary) == (5, 20)
    assert (stats.classes["neg"].tokens, stats.classes["pos"].tokens) == (14, 9)
    verdict = classifier.classify("predictable with no fun")
    assert (verdict.label, verdict.outcome) == ("neg", "sure")
    assert verdict.probabilities["neg"] == pytest.approx(expected, abs=1e-6)


def test_without_smoothing_an_impossible_document_is_unsure(redis_url):
    classifier = trained(redis_url, REVIEWS, alpha=0)
    verdict = classifier.classify("predictable with no fun")
    assert verdict.outcome == "unsure"
    assert verdict.probabilities == {"neg": 0.5, "pos": 0.5}
    assert classifier.classify("very fun").probabilities == {"neg": 0.0, "pos": 1.0}


def test_the_cities_example(redis_url):
    cities = {
        "Chinese Beijing Chinese": "c",
        "Chinese Chinese Shanghai": "c",
        "Chinese Macao": "c",
        "Tokyo Japan Chinese": "j",
    }
    verdict = trained(redis_url, cities).classify("Chinese Chinese Chinese Tokyo Japan")
    assert verdict.probabilities["c"] == pytest.approx(0.689759, abs=1e-6)


def test_the_five_terms_example(redis_url):
    def terms(*counts):
        return {f"t{number}": count for number, count in enumerate(counts, 1)}

    classifier = Classifier(redis_url=redis_url, preset="textbook")
    classifier.learn_many([terms(5, 10, 7, 3, 4), terms(0, 0, 0, 0, 1), terms()], "yes")
    classifier.learn_many([terms(3, 2, 2), terms(0, 0, 0, 5, 3)], "no")
    verdict = classifier.classify(terms(1, 1, 0, 4, 2))
    assert verdict.probabilities["yes"] == pytest.approx(0.040016, abs=1e-6)


def test_a_very_long_document_gets_finite_probabilities(redis_url):
    verdict = trained(redis_url, REVIEWS).classify("very boring fun " * 200_000)
    assert math.fsum(verdict.probabilities.values()) == 1
