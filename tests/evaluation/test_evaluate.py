from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from streamnb import Classifier, Document, InvalidDocument, InvalidSettings, evaluate
from streamnb.evaluation.methods import deal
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


@pytest.mark.parametrize("how", [{}, {"folds": 3}, {"test": DOCUMENTS[:50]}])
def test_a_bad_document_is_reported_once_and_changes_nothing(how):
    bad = [Document("x"), Document(3, labels=("ham",)), Document("x", labels=("ham", "spam"))]
    problems, changes = [], {"multi_label": False}
    report = evaluate(bad + DOCUMENTS, changes=changes, on_problem=problems.append, **how)
    assert len(problems) == 3
    assert report == evaluate(DOCUMENTS, **how)


def test_the_rates_are_those_of_the_sure_verdicts():
    verdicts = []
    rates = evaluate(DOCUMENTS, on_verdict=verdicts.append).at_threshold
    flagged = Counter(
        (document.labels[0], (verdict.label, verdict.outcome) == ("spam", "sure"))
        for document, verdict in zip(DOCUMENTS, verdicts, strict=True)
    )
    assert rates.false_positives == flagged["ham", True]
    assert rates.false_negatives == flagged["spam", False] > 0
    untrained = Counter(
        d.labels[0] for d, v in zip(DOCUMENTS, verdicts, strict=True) if v.outcome == "untrained"
    )
    assert untrained == {"ham": rates.untrained_negatives, "spam": rates.untrained_positives}


@pytest.mark.parametrize("rate", [0.02, 0.9])
def test_setting_the_threshold_that_was_found_gives_its_rates(rate):
    noisy = [Document(text, labels=(label,)) for text, label in topical_texts(400, signal=0.05)]
    found = evaluate(noisy, false_positive_rate=rate).at_wanted_rate
    assert 0 < found.false_positive_rate <= rate
    assert evaluate(noisy, changes={"threshold": repr(found.threshold)}).at_threshold == found


def test_teaching_errors_learns_only_what_was_wrong_or_not_sure():
    classifier, expected, verdicts = Classifier.scratch("text"), [], []
    for document in DOCUMENTS:
        expected.append(verdict := classifier.classify(document))
        if (verdict.label, verdict.outcome) != (document.labels[0], "sure"):
            classifier.learn(document)
    report = evaluate(DOCUMENTS, teach="errors", on_verdict=verdicts.append)
    assert verdicts == expected
    assert report.learned == classifier.stats().documents < 200
    assert evaluate(DOCUMENTS, DOCUMENTS[:5], teach="errors").learned == report.learned


def test_the_best_features_are_chosen_after_training():
    classifier, verdicts = Classifier.scratch("text"), []
    classifier.learn_many(DOCUMENTS[:150])
    classifier.restrict(3)
    evaluate(DOCUMENTS[:150], DOCUMENTS[150:], best=3, on_verdict=verdicts.append)
    assert verdicts == classifier.classify_many(DOCUMENTS[150:])


def test_each_fold_is_scored_by_a_model_of_the_others():
    report, dealt = evaluate(iter(DOCUMENTS), folds=3, seed=7), deal(DOCUMENTS, 3, 7)
    for fold in range(3):
        train, test = (
            [each for each, at in zip(DOCUMENTS, dealt, strict=True) if (at == fold) == held]
            for held in (False, True)
        )
        alone = evaluate(train, test)
        assert report.folds["accuracy"].values[fold] == pytest.approx(alone.accuracy)
        assert report.folds["roc_area"].values[fold] == alone.roc_area
    assert (report.documents, report.learned) == (200, 400)
    assert deal(DOCUMENTS, 3, 8).tolist() != dealt.tolist()


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from("abc"), min_size=1), st.integers(2, 5), st.integers(0, 9))
def test_folds_are_even_overall_and_in_each_class(labels, folds, seed):
    dealt = deal([Document(labels=(label,)) for label in labels], folds, seed)
    for wanted in ("a", "b", "c", "abc"):
        sizes = Counter(at for at, label in zip(dealt, labels, strict=True) if label in wanted)
        counts = [sizes[fold] for fold in range(folds)]
        assert max(counts) - min(counts) <= 1


@pytest.mark.parametrize("how", [{}, {"folds": 2}, {"test": DOCUMENTS[:50]}])
def test_drawing_curves_changes_no_figure(how):
    report = evaluate(DOCUMENTS, curves=True, **how)
    assert replace(report, curves=None) == evaluate(DOCUMENTS, **how)
    assert report.curves.learning[-1][0] == (100 if "folds" in how else 200)
    assert report.curves.learning[-1][1] < report.curves.learning[0][1]


def test_a_multi_label_model_is_marked_by_all_its_labels():
    documents = [
        Document(" ".join(labels), labels=labels) for labels in [("oil",), ("oil", "gas"), ("tin",)]
    ]
    report = evaluate(documents * 20, [*documents, Document("tin", labels=("tin", "gas"))])
    assert (report.errors, report.confusion, report.roc_area) == (1, None, None)
    assert (report.micro.precision, report.classes["gas"].recall) == (1, 0.5)


def test_mail_with_classes_of_its_own_gains_no_spam_class():
    mails = [Document(b"Subject: " + label.encode(), labels=(label,)) for label in ["ham", "junk"]]
    assert list(evaluate(mails * 5).classes) == ["ham", "junk"]


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": 201}, "cannot fill"),
        ({"folds": 2, "test": []}, "not both"),
        ({"best": 5}, "after training"),
        ({"beta": float("nan")}, "Beta"),
        ({"false_positive_rate": 5}, "below 1"),
        ({"positive": "junk"}, "ham, spam"),
        ({"teach": "some"}, "errors"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(how, cause):
    with pytest.raises(InvalidSettings, match=cause):
        evaluate(DOCUMENTS, **how)


def test_padded_labels_are_evaluated_as_the_model_takes_them():
    padded = [replace(each, labels=(f" {each.labels[0]} ",)) for each in DOCUMENTS]
    clean, found = (evaluate(each, teach="errors") for each in (DOCUMENTS, padded))
    assert found == clean


def test_the_roc_plot_passes_through_the_wanted_rate_despite_untrained_verdicts():
    rows = [("win a prize", "spam"), ("lunch at noon", "ham")] * 20
    documents = [Document(text, labels=(label,)) for text, label in rows]
    report = evaluate(documents, false_positive_rate=1e-4, curves=True)
    assert report.at_wanted_rate.untrained_positives > 1
    assert report.curves.roc["spam"][0] == 1 - report.at_wanted_rate.false_negative_rate
