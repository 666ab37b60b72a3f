"""The daily cap on a shared teacher."""

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Document, Lesson
from streamnb.classifier import teachers
from streamnb.values.lesson import CAPPED


@pytest.fixture
def report(config):
    """Report some mails, each time as another process would."""

    def report(user, numbers, label="spam"):
        mails = (b"Subject: word%d\n\nSome text." % number for number in numbers)
        lessons = [Lesson(Document(mail, labels=(label,), user=user)) for mail in mails]
        with Classifier(config=replace(config, shared_teachers="*", shared_teacher_cap=3)) as model:
            is_capped = [each.reason == CAPPED for each in model.teach(lessons)]
            return is_capped, {name: it.documents for name, it in model.stats().classes.items()}

    return report


def test_past_the_cap_reports_are_only_personal(report, config, caplog):
    assert report("ann", [0, 0, 1]) == ([False] * 3, {"spam": 2})
    assert not caplog.messages
    assert report("Ann", [1, 2, 3, 4]) == ([False, False, True, True], {"spam": 3})
    assert report("ann", [5]) == ([True], {"spam": 3})
    assert report("bob", [6]) == ([False], {"spam": 4})
    assert report(None, range(10, 15)) == ([False] * 5, {"spam": 9})
    assert [line[:37] for line in caplog.messages] == ["ann has reached shared_teacher_cap, 3"]
    with Classifier(config=config) as model:
        assert sum(each.user == "ann" for each in model.taught()) == 6


def test_at_the_cap_a_teacher_may_correct_only_her_own_lessons_of_today(report):
    report("ann", range(3))
    report("bob", [3])
    assert report("ann", range(4), "ham") == ([False] * 3 + [True], {"ham": 3, "spam": 1})


def test_each_day_starts_afresh(report, monkeypatch):
    report("ann", range(4))
    monkeypatch.setattr(teachers, "_DAY", teachers._DAY // 2)  # So today has another number.
    assert report("ann", range(3, 7)) == ([False] * 3 + [True], {"spam": 6})
