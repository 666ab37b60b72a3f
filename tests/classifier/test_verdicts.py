import copy
import json
import math
import os
import pickle
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from scipy.special import softmax

from streamnb import Classifier, Document, Verdict
from streamnb.classifier.verdicts import Judge
from streamnb.values.settings import PRESETS
from tests.models import topical_texts
from tests.servers import wait_for

TEXTS, LABELS = zip(*topical_texts(200), strict=True)


def test_a_model_is_untrained_with_a_reason_until_it_has_enough():
    classifier = Classifier.scratch("text")

    def verdict(text):
        found = classifier.classify(text)
        assert (found.label is None) == (found.outcome == "untrained") == bool(found.reason)
        assert not found.probabilities or math.isclose(sum(found.probabilities.values()), 1)
        return found

    assert (verdict("red").outcome, verdict("red").probabilities) == ("untrained", {})
    classifier.learn_many(["red rose"] * 9, "flower")
    assert (verdict("red").outcome, verdict("red").probabilities) == ("untrained", {"flower": 1})
    classifier.learn_many(["blue whale"] * 4, "beast")
    assert verdict("red rose").outcome == "untrained"
    classifier.learn("blue whale", "beast")
    assert verdict("red rose").label == "flower"
    classifier.learn("grey granite", "rock")
    assert verdict("red rose").label == "flower"
    assert "1 of the 5" in verdict("grey granite").reason


def test_a_mail_filter_that_has_seen_only_ham_is_not_certain():
    classifier = Classifier.scratch("mail")
    classifier.learn_many([b"one"], "ham")
    assert classifier.classify(b"three").probabilities == {"ham": 0.75, "spam": 0.25}


def test_only_a_mail_of_which_nothing_can_be_read_is_never_sure():
    classifier = Classifier.scratch("mail")
    classifier.learn_many(TEXTS, LABELS)
    spam = max(TEXTS, key=lambda text: classifier.classify(text).probabilities["spam"]).encode()
    broken = b"Content-Transfer-Encoding: base64\n\n!" + spam
    *readable, verdict = classifier.classify_many([spam, broken, b"\0\1" + spam])
    assert {(each.label, each.outcome) for each in readable} == {("spam", "sure")}
    assert verdict.outcome == "unsure"
    assert "Nothing in the mail could be read" in verdict.reason


def test_a_verdict_brings_back_the_id_and_metadata_and_neither_is_a_feature():
    classifier = Classifier.scratch("text")
    classifier.learn_many(TEXTS, LABELS)
    verdict = classifier.classify(Document(TEXTS[0], id=TEXTS[1], metadata={"to": TEXTS[2]}))
    assert (verdict.id, verdict.metadata) == (TEXTS[1], {"to": TEXTS[2]})
    assert verdict.probabilities == classifier.classify(TEXTS[0]).probabilities


def test_a_verdict_does_not_depend_on_its_batch():
    classifier = Classifier.scratch("mail")
    classifier.learn_many(TEXTS, LABELS)
    documents = [TEXTS[0], b"", {"hamb": 2}, "x " * 3_000_000, TEXTS[1].encode(), "", *TEXTS]
    assert classifier.classify_many(documents) == list(map(classifier.classify, documents))
    assert classifier.classify_many([]) == []


def test_single_verdicts_come_to_see_what_others_learn(config):
    reader = Classifier(config=config, preset="text")
    assert reader.classify(TEXTS[0]).outcome == "untrained"
    Classifier(config=config).learn_many(TEXTS, LABELS)
    wait_for(lambda: reader.classify(TEXTS[0]).label == LABELS[0])


def test_a_process_with_another_hash_seed_and_locale_gives_equal_scores(config):
    classifier = Classifier(config=config)
    classifier.learn_many([f"İSTANBUL {text}" for text in TEXTS], LABELS)
    text = f"İSTANBUL {TEXTS[0]}"
    script = f"import streamnb; print(streamnb.Classifier().classify({text!a}).probabilities)"
    changes = {"STREAMNB_REDIS_URL": config.redis_url, "PYTHONHASHSEED": "7", "LC_ALL": "C"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | changes)
    assert (
        msgspec.json.decode(printed.replace(b"'", b'"')) == classifier.classify(text).probabilities
    )


@pytest.mark.parametrize(
    "use",
    [
        repr,
        pickle.dumps,
        msgspec.json.encode,
        msgspec.msgpack.encode,
        msgspec.to_builtins,
        msgspec.structs.asdict,
        lambda verdict: msgspec.structs.asdict(verdict)["probabilities"]["b"],
        lambda verdict: copy.deepcopy(msgspec.structs.asdict(verdict)),
        copy.deepcopy,
        lambda verdict: msgspec.structs.replace(verdict, id="other"),
        lambda verdict: json.dumps(verdict.probabilities),
    ],
)
def test_probabilities_that_are_not_built_yet_act_as_a_dict(use):
    judge = Judge(PRESETS["text"], ["a", "b", "c"], {}, None)
    (lazy,) = judge(np.array([[0, 0, -np.inf]]), [None], [None])
    built = Verdict(None, "a", "unsure", {"a": 0.5, "b": 0.5, "c": 0.0})
    if use is pickle.dumps:
        assert pickle.loads(use(lazy)) == built
    else:
        assert use(lazy) == use(built)
    assert lazy.probabilities is lazy.probabilities


def test_probabilities_are_the_softmax_of_the_scores_however_far_apart():
    scores = np.random.default_rng(0).normal(size=(200, 9)) * np.geomspace(1e-3, 1e3, 200)[:, None]
    verdicts = Judge(PRESETS["text"], list("abcdefghi"), {}, None)(scores, *[[None] * 200] * 2)
    found = np.array([list(each.probabilities.values()) for each in verdicts])
    assert found == pytest.approx(softmax(scores, axis=1), rel=1e-14, abs=1e-300)
