"""Innocent words around a pitch do not get it past the filter."""

import copy
import math
import random

import pytest

from streamnb import Classifier, Document

HAM, SPAM = ([f"{stem}{a}{b}" for a in "abcdefghij" for b in "klmnopqrst"] for stem in ("ho", "sp"))


def words(vocabulary, count, chance):
    return " ".join(chance.choices(vocabulary, k=count))


def mail(*texts):
    return b"From: a@example.org\nSubject: hello\n\n" + "\n".join(texts).encode()


@pytest.fixture
def chance():
    return random.Random(0)


@pytest.fixture(params=[("ham", "spam"), ("spam", "ham")], ids=["ham first", "spam first"])
def model(request, chance):
    model, vocabularies = Classifier.scratch(), {"ham": HAM, "spam": SPAM}
    model.learn_many(
        Document(mail(words(vocabularies[label], 40, chance)), labels=(label,))
        for label in request.param * 60
    )
    return model


@pytest.mark.parametrize(("before", "after"), [(1000, 0), (0, 1000), (500, 500), (20_000, 0)])
def test_padded_spam_is_caught(model, chance, before, after):
    pitch = words(SPAM, 130, chance)
    verdict = model.classify(mail(words(HAM, before, chance), pitch, words(HAM, after, chance)))
    assert (verdict.label, verdict.outcome) == ("spam", "sure")


def test_a_long_innocent_mail_with_a_few_spammy_words_is_ham(model, chance):
    text = words(HAM, 900, chance), words(SPAM, 5, chance), words(HAM, 900, chance)
    assert model.classify(mail(*text)).label == "ham"


def test_an_innocent_passage_never_rescues_spam(model, chance):
    assert model.classify(mail(words(SPAM, 900, chance), words(HAM, 200, chance))).label == "spam"


def test_the_explanation_of_a_passage_adds_up(model, chance):
    verdict = model.classify(mail(words(HAM, 1000, chance), words(SPAM, 130, chance)), explain=999)
    (explanation,) = verdict.explanations
    contributions = dict(explanation.contributions)
    assert "(one passage)" in contributions
    odds = math.log(verdict.probabilities["spam"] / verdict.probabilities["ham"])
    assert sum(contributions.values()) == pytest.approx(odds)


def test_teaching_a_mail_as_ham_overrules_its_passage_until_it_is_unlearned(model, chance):
    quoting = mail(words(HAM, 1000, chance), words(SPAM, 130, chance))
    model.learn(quoting, "ham")
    assert model.classify(quoting).label == "ham"
    model.unlearn(quoting)
    assert model.classify(quoting).label == "spam"


def test_a_verdict_does_not_depend_on_the_rest_of_the_batch(model, chance):
    mails = [
        mail(*(words(chance.choice((HAM, SPAM)), chance.randrange(400), chance) for _ in range(4)))
        for _ in range(40)
    ]
    together = [verdict.probabilities["spam"] for verdict in model.classify_many(mails)]
    assert together == pytest.approx([model.classify(m).probabilities["spam"] for m in mails])


def test_learning_padded_spam_corrects_the_pitch_and_not_the_padding(model, chance, monkeypatch):
    padding = [word + ending for word in HAM for ending in "uvwx"]
    model.learn_many([mail(words(padding, 200, chance)) for _ in range(30)], "ham")

    padded = mail(" ".join(padding), " ".join(SPAM[:50]))
    unaware = copy.deepcopy(model)
    model.learn(padded, "spam")
    monkeypatch.setattr("streamnb.classifier.change.padded_class", lambda *_: -1)
    unaware.learn(padded, "spam")
    ours, theirs = (each.classify(mail(*padding[::4])).probabilities for each in (model, unaware))
    assert ours["spam"] < theirs["spam"] / 5
    assert model.classify(padded).label == "spam"
