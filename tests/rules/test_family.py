"""The textbook rules against scikit-learn, and the worked examples that need their options."""

import math
import re
from pydoc_data.topics import topics

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB

from streamnb import Classifier, Document, InvalidDocument
from tests.models import topical_texts

NAMES = ["assignment", "compound", "formatstrings", "import", "types"]
PARAGRAPHS = [(p, name) for name in NAMES for p in re.split(r"\n\n+", topics[name]) if p.isascii()]
(TRAIN, LABELS), (TEST, _) = (zip(*PARAGRAPHS[half::2], strict=True) for half in (0, 1))
VECTORIZER = CountVectorizer(token_pattern=r"\w+").fit(TRAIN)
PRIORS = [0.5, 0.2, 0.1, 0.1, 0.1]
PEERS = [
    ({}, MultinomialNB()),
    ({"alpha": 0.01}, MultinomialNB(alpha=0.01)),
    ({"smoothing": "m-estimate"}, MultinomialNB()),
    ({"m": 50}, MultinomialNB(alpha=50 / len(VECTORIZER.vocabulary_))),
    ({"priors": "uniform"}, MultinomialNB(fit_prior=False)),
    ({"priors": "Assignment:0.5, compound:0.2"}, MultinomialNB(class_prior=PRIORS)),
    ({"rule": "bernoulli"}, BernoulliNB()),
    ({"rule": "bernoulli", "m": 0.2}, BernoulliNB(alpha=0.1)),
    ({"rule": "complement"}, ComplementNB()),
]


def table(verdicts, labels):
    return [[verdict.probabilities[str(label)] for label in labels] for verdict in verdicts]


def learn_and_take_back(classifier, documents, labels):
    """Learn some strangers, a new class among them, move some, and unlearn them all."""
    receipts = classifier.learn_many(documents, labels)
    classifier.learn(documents[0], labels[-1], id=receipts[0].id)
    classifier.unlearn_many(ids=[receipt.id for receipt in receipts])


@pytest.mark.parametrize(("settings", "peer"), PEERS, ids=str)
def test_each_rule_matches_scikit_learn_also_after_unlearning(redis_url, settings, peer):
    expected = peer.fit(VECTORIZER.transform(TRAIN), LABELS).predict_proba(
        VECTORIZER.transform(TEST)
    )
    classifier = Classifier(redis_url=redis_url, preset="textbook", **settings)
    classifier.learn_many(TRAIN, LABELS)
    before = classifier.classify_many(TEST)
    assert len(TEST) > 200
    np.testing.assert_allclose(table(before, NAMES), expected, 0, 1e-9)
    learn_and_take_back(classifier, TEST[:40], ["import"] * 30 + ["other"] * 10)
    assert Classifier(redis_url=redis_url).classify_many(TEST) == before


@pytest.mark.parametrize(("settings", "peer"), [PEERS[0], PEERS[-3], PEERS[-1]], ids=str)
def test_a_multi_label_model_is_a_yes_or_no_for_each_label(redis_url, settings, peer):
    tags = ["class", "name", "object"]
    has_tag = np.array([[tag in text for tag in tags] for text in TRAIN])
    peer = OneVsRestClassifier(peer).fit(VECTORIZER.transform(TRAIN), has_tag)
    expected = peer.predict_proba(VECTORIZER.transform(TEST))
    classifier = Classifier(redis_url=redis_url, preset="textbook", multi_label=True, **settings)
    for at in range(0, len(TRAIN), 20):
        texts = TRAIN[at : at + 20]
        classifier.learn_many(texts, [[tag for tag in tags if tag in text] for text in texts])
    learn_and_take_back(classifier, TEST[:3], [["name", "other"], [], ["class"]])
    verdicts = Classifier(redis_url=redis_url).classify_many(TEST)
    np.testing.assert_allclose(table(verdicts, tags), expected, 0, 1e-9)
    for verdict in verdicts:
        assert verdict.labels == [tag for tag in tags if verdict.probabilities[tag] > 0.5]


def test_the_symptoms_example(redis_url):
    classifier = Classifier(redis_url=redis_url, preset="textbook", rule="bernoulli", alpha=0)
    populations = {
        "well": (1800, 180, 180, 18),
        "cold": (100, 90, 80, 70),
        "allergy": (100, 90, 70, 40),
    }
    for label, (size, *cases) in populations.items():
        symptoms = dict(zip(("sneeze", "cough", "fever"), cases, strict=True))
        people = [{name: int(n < most) for name, most in symptoms.items()} for n in range(size)]
        classifier.learn_many(people, label)
    expected = {"well": 0.230769, "cold": 0.279720, "allergy": 0.489510}
    assert classifier.classify("sneeze cough").probabilities == pytest.approx(expected, abs=1e-6)


def test_unsmoothed_bernoulli_copes_with_a_word_that_a_class_always_has():
    classifier = Classifier.scratch("textbook", rule="bernoulli", alpha=0)
    classifier.learn_many(["a b", "a", "b", "a"], ["x", "x", "y", "y"])
    assert classifier.classify("a").probabilities == pytest.approx({"x": 2 / 3, "y": 1 / 3})
    assert classifier.classify("b").probabilities == {"x": 0, "y": 1}


def test_fixed_priors_that_leave_nothing_for_a_class_refuse_it():
    classifier = Classifier.scratch("textbook", priors={"ham": 0.9, "spam": 0.1})
    with pytest.raises(InvalidDocument, match="leave nothing"):
        classifier.learn("text", "news")


def wines(text=""):
    data = load_wine()
    numbers = [dict(zip(data.feature_names, row, strict=True)) for row in data.data]
    return data, [Document(text, numbers=each) for each in numbers]


def test_numbers_alone_match_scikit_learn_also_after_unlearning(redis_url):
    data, documents = wines()
    classifier = Classifier(redis_url=redis_url, preset="textbook")
    classifier.learn_many(documents[::2], data.target[::2])
    before = classifier.classify_many(documents)
    expected = GaussianNB().fit(data.data[::2], data.target[::2]).predict_proba(data.data)
    np.testing.assert_allclose(table(before, range(3)), expected, 0, 1e-9)
    outliers = [Document(numbers={"alcohol": 1e30, "new": 0.1}), *documents[1:9:2]]
    learn_and_take_back(classifier, outliers, [0, 1, 1, 2, 7])
    assert Classifier(redis_url=redis_url).classify_many(documents) == before


def test_numbers_beside_words_add_their_log_likelihoods():
    data, documents = wines()
    texts = TRAIN[: len(documents)]
    both = [
        Document(text, numbers=each.numbers) for text, each in zip(texts, documents, strict=True)
    ]
    classifier = Classifier.scratch("textbook")
    classifier.learn_many(both, data.target)
    counts = CountVectorizer(token_pattern=r"\w+").fit_transform(texts)
    words = MultinomialNB(fit_prior=False).fit(counts, data.target).predict_proba(counts)
    joint = words * GaussianNB().fit(data.data, data.target).predict_proba(data.data)
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(table(classifier.classify_many(both), range(3)), expected, 0, 1e-9)


def test_missing_constant_and_far_out_numbers_give_finite_probabilities():
    classifier = Classifier.scratch("textbook")
    rows = [{"size": 1, "same": 5, "rare": 1}, {"size": 2, "same": 5}, {"size": 9, "same": 5}]
    classifier.learn_many([Document(numbers=row) for row in rows], ["small", "small", "large"])
    for numbers in ({}, {"same": 7, "rare": 3, "unknown": 1}):
        assert classifier.classify(Document(numbers=numbers)).probabilities[
            "small"
        ] == pytest.approx(2 / 3)
    assert classifier.classify(Document(numbers={"size": 1e100})).probabilities["small"] == 1
    with pytest.raises(InvalidDocument, match="size"):
        classifier.classify(Document(numbers={"size": math.nan}))


@pytest.mark.parametrize("multi_label", [False, True])
def test_by_default_a_number_that_one_class_never_varied_does_not_drown_the_words(multi_label):
    classifier = Classifier.scratch("text", multi_label=multi_label)
    texts, labels = zip(*topical_texts(60), strict=True)
    classifier.learn_many([Document(text, numbers={"files": 0}) for text in texts], labels)
    classifier.learn(Document("rare", numbers={"files": 1}), "spam")

    def errors(numbers):
        return sum(
            classifier.classify(Document(text, numbers=numbers)).label != label
            for text, label in topical_texts(200, seed=5)
        )

    assert errors({"files": 0}) <= errors(None) + 5
    assert classifier.classify(Document("", numbers={"files": 1})).label == "spam"
