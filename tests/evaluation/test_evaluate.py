import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from streamnb import Classifier, Document, InvalidDocument
from streamnb.evaluation import evaluate
from streamnb.evaluation.metrics import roc_area
from tests.models import topical_texts

DOCUMENTS = [Document(text, labels=(label,)) for text, label in topical_texts(200)]


def test_each_document_is_scored_before_it_is_learned():
    classifier, expected, verdicts = Classifier.scratch("text"), [], []
    for document in DOCUMENTS:
        expected.append(classifier.classify(document))
        classifier.learn(document)
    report = evaluate(DOCUMENTS, on_verdict=verdicts.append)
    assert verdicts == expected
    assert report.documents == 200
    assert 0.8 < report.accuracy < 1


def test_duplicate_mails_each_count():
    mails = [Document(b"Subject: " + label.encode(), labels=(label,)) for label in "aab"]
    verdicts = []
    evaluate(mails, [Document(b"", labels=("a",))], "textbook", {}, verdicts.append)
    assert verdicts[0].probabilities["a"] == pytest.approx(2 / 3)


def test_a_document_without_a_label_is_named():
    with pytest.raises(InvalidDocument, match=r"posts\.csv:3"):
        evaluate([*DOCUMENTS[:2], Document("text", origin="posts.csv:3")])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5))))
def test_the_roc_area_matches_scikit_learn(pairs):
    positive, scores = map(np.array, zip((True, 1), (False, 2), *pairs, strict=True))
    assert roc_area(positive, scores) == pytest.approx(roc_auc_score(positive, scores), abs=1e-9)
