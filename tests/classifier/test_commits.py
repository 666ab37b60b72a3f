"""Calls that wait together share a commit, and each caller still gets only its own outcome."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb import AsyncClassifier, Classifier, Document, Lesson, Receipt, Refused, Unavailable
from streamnb.classifier.commits import SharedCommits
from tests.models import stored_counters, topical_texts


class Teacher:
    """Holds its first commit until it is released, and fails as a lesson's text tells it to."""

    def __init__(self):
        self.batches, self.has_begun, self.released = [], threading.Event(), threading.Event()
        self.faults = {}

    def __call__(self, lessons):
        self.has_begun.set()
        assert self.released.wait(30)
        self.batches.append([each.document for each in lessons])
        for lesson in lessons:
            if faults := self.faults.get(lesson.document.content):
                raise faults.pop()
        return [Receipt(each.document.content, "learned") for each in lessons]

    def texts(self):
        return ["".join(each.content for each in batch) for batch in self.batches]


def outcomes(teacher, texts, cancelled=""):
    """Give the other lessons while the first is being committed."""
    commits = SharedCommits(teacher)

    async def main():
        def start(text):
            return asyncio.create_task(commits.teach_in(threads, [Lesson(Document(text))]))

        tasks = {texts[0]: start(texts[0])}
        await asyncio.to_thread(teacher.has_begun.wait, 30)
        tasks |= {text: start(text) for text in texts[1:]}
        await asyncio.sleep(0)
        for text in cancelled:
            tasks[text].cancel()
            await asyncio.wait([tasks[text]])
        teacher.released.set()
        return await asyncio.gather(*tasks.values(), return_exceptions=True)

    with ThreadPoolExecutor(1) as threads:
        return [
            each[0].id if isinstance(each, list) else type(each) for each in asyncio.run(main())
        ]


def test_lessons_that_wait_together_are_taught_together_in_order():
    assert outcomes(teacher := Teacher(), "abcd") == list("abcd")
    assert teacher.texts() == ["a", "bcd"]


def test_one_caller_s_fault_is_its_own_and_the_repeat_has_the_same_identities():
    teacher = Teacher()
    teacher.faults["c"] = [TypeError(), TypeError()]
    assert outcomes(teacher, "abcd") == ["a", "b", TypeError, "d"]
    _, shared, *alone = teacher.batches
    assert [[each] for each in shared] == alone
    assert len({each.key for each in shared}) == 3


def test_an_outage_is_waited_for_once():
    teacher = Teacher()
    teacher.faults["c"] = [Unavailable("Down.")]
    assert outcomes(teacher, "abcd") == ["a", *3 * [Unavailable]]
    assert teacher.texts() == ["a", "bcd"]


def test_an_interrupted_leader_leaves_the_others_lessons_to_them():
    class Interrupt(BaseException):
        pass

    teacher = Teacher()
    teacher.faults["c"] = [Interrupt()]
    assert outcomes(teacher, "abcd") == ["a", Interrupt, "c", "d"]


def test_a_lesson_cancelled_while_it_waits_is_not_taught():
    assert outcomes(teacher := Teacher(), "abcd", "c") == ["a", "b", asyncio.CancelledError, "d"]
    assert teacher.texts() == ["a", "bd"]


def test_many_threads_get_their_own_receipts_and_exact_counters(config):
    examples = topical_texts(200, ("art", "law", "sea"))
    with Classifier("apart", config.redis_url, preset="text") as apart:
        apart.learn_many(*zip(*examples, strict=True))
    with Classifier(config=config, preset="text") as model, ThreadPoolExecutor(20) as threads:
        receipts = threads.map(lambda n: model.learn(*examples[n], id=n), range(len(examples)))
        assert [each.id for each in receipts] == list(map(str, range(len(examples))))
    assert stored_counters(config.redis_url) == stored_counters(config.redis_url, "apart")


def test_a_refusal_reaches_only_the_task_that_gave_the_lesson():
    async def main():
        model = AsyncClassifier(Classifier.scratch("text"))
        good, bad = await asyncio.gather(
            model.learn("a text", "a"), model.learn("", "a"), return_exceptions=True
        )
        assert isinstance(bad, Refused)
        assert (await model.unlearn(id=good.id)).status == "unlearned"
        with pytest.raises(Refused):
            await model.unlearn("a text")

    asyncio.run(main())
