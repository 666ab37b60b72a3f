import base64
from contextlib import closing

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Client, Document, Verdict
from streamnb.connection import connect
from streamnb.review.keeper import Keeper
from streamnb.review.preview import Preview, preview_of
from streamnb.review.recent import recent_lessons
from streamnb.review.review_list import ReviewList
from streamnb.upkeep.models import delete_model
from streamnb.worker.loop import Worker
from tests.serve.helpers import HAM, SPAM
from tests.servers import wait_for
from tests.web.helpers import DISGUISED, unsure_mail

UNSURE = Verdict(None, "a", "unsure", {"a": 0.5, "b": 0.5})


@pytest.fixture
def keep(config):
    """Offer documents to a keeper with some settings, and return the list."""

    def keep(documents, **settings):
        with closing(Keeper(replace(config, **settings))) as keeper:
            keeper.offer(documents, [UNSURE] * len(documents))
        return ReviewList(client, config)

    with connect(config) as client:
        yield keep


def texts(review_list):
    return [each.preview.text for each in review_list.oldest(100)[1]]


def test_an_oversized_mail_is_judged_by_its_start_and_not_kept(model, site_config, start):
    small = start(site_config.redis_url, review=True, max_mail_bytes=5000, max_buffered_bytes=9000)
    rest = b"\n" * 5000 + HAM * 5000
    for path in ("/v1/classify", "/v1/explain"):
        assert small.ok(path, SPAM + rest) == small.ok(path, SPAM)
    assert small.ok("/v1/classify", unsure_mail() + rest)["outcome"] == "unsure"
    assert b"unsure;" in small.process_mail(unsure_mail() + rest)[:500]
    small.stop()
    with connect(site_config) as client:
        assert texts(ReviewList(client, site_config)) == []


def test_every_front_keeps_its_unsure_mail_and_a_label_learns_that_very_mail(
    site, model, site_config
):
    unsure = [unsure_mail(number) for number in range(4)]
    site.ok("/v1/explain", unsure_mail(9))
    for mail in (SPAM, unsure[0], unsure[0]):
        site.ok("/v1/classify", mail)
    site.process_mail(unsure[1], "User: ann")
    site.milter_mail(unsure[2], "<b@example.org>")
    with Client(config=site_config) as client:
        client.send_many([HAM, unsure[3]])
    Worker(replace(site_config, review=True), drain=True).run()

    for each in site.wait_for_review(4):
        assert site.ok(f"/v1/review/{each['name']}", {"labels": ["ham"]})["status"] == "learned"
        assert site.ask(f"/v1/review/{each['name']}", {"labels": ["ham"]}).status == 404
    assert site.ok("/v1/review")["waiting"] == 0
    assert [each.status for each in model.unlearn_many(unsure)] == ["unlearned"] * 4


def test_a_refused_label_leaves_the_message_waiting(site, model):
    site.ok("/v1/classify", {"text": "unheard of"})
    path = f"/v1/review/{site.wait_for_review(1)[0]['name']}"
    assert site.ask(path, {"labels": ["spam", "ham"]}).status == 422
    assert [site.ok(path, method="DELETE")["count"] for _ in range(2)] == [1, 0]
    assert model.stats().documents == 60


def test_nothing_is_kept_unasked(keep, shared_server):
    keep([Document("private")])
    assert shared_server.client.keys() == []


def test_the_list_is_bounded_in_count_and_bytes(keep):
    documents = [Document(f"text {number}") for number in range(5)]
    keep(documents[:2], review=True, review_messages=3)
    kept = keep(documents[2:], review=True, review_messages=3)
    assert texts(kept) == ["text 0", "text 1", "text 2"]
    kept.clear()
    documents = [Document(letter * size) for letter, size in zip("abc", (300, 300, 1), strict=True)]
    assert texts(keep(documents, review=True, review_bytes=1400)) == ["a" * 300, "c"]


def test_an_old_message_leaves_redis_with_no_process_running(keep, shared_server):
    stored = shared_server.client.info("stats")["expired_keys"]
    keep([Document("private")], review=True, review_retention=0.1)
    wait_for(lambda: shared_server.client.info("stats")["expired_keys"] > stored)
    wait_for(lambda: shared_server.client.keys() == [])


def test_a_kept_document_comes_back_whole_and_goes_with_its_model(keep, config, shared_server):
    document = Document({"word": 2}, "7", title="A title", numbers={"price": 9.5})
    kept = keep([document], review=True)
    [unsure] = kept.oldest(1)[1]
    assert replace(kept.document(unsure.name), key=None, origin=None) == document
    delete_model(config)
    assert shared_server.client.keys() == []


def test_a_preview_is_the_decoded_text_that_a_reader_sees():
    html = base64.b64encode(b'<p>Caf&eacute; <span style="display:none">hidden</span></p>')
    mail = (
        b"From: =?utf-8?q?Zo=C3=AB?= <z@example.net>\nSubject: =?utf-8?q?=C3=9Cber?=\n"
        b"Content-Type: text/html\nContent-Transfer-Encoding: base64\n\n" + html
    )
    assert preview_of(Document(mail), 99) == Preview("Zoë <z@example.net>", "Über", "Café", False)
    assert preview_of(Document("abc"), 2) == Preview("", "", "ab", True)


def test_recent_lessons_are_the_newest_and_outlast_the_journal(config):
    with Classifier(config=config) as classifier, connect(config) as client:
        assert recent_lessons(client, "default") == []
        classifier.learn_many([Document("a", str(number)) for number in range(200)], "x")
        for number in range(200, 220):
            classifier.learn("b", "y", id=str(number))
        newest = [str(number) for number in range(219, 169, -1)]
        assert [each.id for each in recent_lessons(client, "default")] == newest
        classifier.unlearn(id="219")
        client.delete("streamnb:{default}:journal")
        assert [each.id for each in recent_lessons(client, "default")] == newest[1:]


def test_undo_spares_a_lesson_that_was_given_since(site, model):
    model.learn(SPAM, "ham")
    stale = site.ok("/v1/recent")[0]
    model.learn(SPAM, "spam")
    assert site.ask("/v1/recent/undo", stale).status == 404
    model.learn(Document(HAM, user="ann"), "spam")
    receipts = [site.ok("/v1/recent/undo", lesson) for lesson in site.ok("/v1/recent")[:2]]
    assert [receipt["status"] for receipt in receipts] == ["unlearned", "relabelled"]
    assert model.stats().classes["ham"].documents == 31


def test_undo_returns_a_message_to_its_place_and_the_earlier_lesson_stands(site, model):
    messages = [{"text": f"unheard {number}", "id": number} for number in range(2)]
    site.ok("/v1/classify", messages)
    waiting = site.wait_for_review(2)
    model.learn("unheard 0", "ham", id="0")
    for _ in range(2):
        site.ok(f"/v1/review/{waiting[0]['name']}", {"labels": ["spam"]})
        lesson = site.ok("/v1/recent")[0]
        assert lesson["message"] == "unheard 0"
        assert site.ok("/v1/recent/undo", lesson)["status"] == "relabelled"
        assert site.ok("/v1/review")["messages"] == waiting
    assert model.stats().classes["ham"].documents == 31


def test_a_message_whose_id_is_taken_is_learned_under_another(site, model):
    model.learn("the first", "ham", id="7")
    site.ok("/v1/classify", {"text": "unheard of", "id": "7"})
    receipt = site.ok(f"/v1/review/{site.wait_for_review(1)[0]['name']}", {"labels": ["spam"]})
    assert "new id" in receipt["reason"]
    assert [each.documents for each in model.stats().classes.values()] == [31, 31]
    site.ok("/v1/recent/undo", site.ok("/v1/recent")[0])
    assert site.ok("/v1/review")["waiting"] == 1


@pytest.mark.parametrize(("size", "left"), [(1, 50), (200_000, 6)])
def test_labelled_messages_are_bounded_and_go_with_the_model(config, shared_server, size, left):
    ids = [str(number) for number in range(52)]
    with connect(config) as client:
        kept = ReviewList(client, replace(config, review_bytes=1_100_000))
        for id in ids:
            kept.add(Document("a" * size, id), UNSURE)
            kept.set_aside(kept.oldest(1).messages[0].name, id)
        assert list(map(bool, kept.labelled(ids))) == [False] * (52 - left) + [True] * left
        assert all(client.pttl(key) > 0 for key in client.scan_iter())
    delete_model(config)
    assert shared_server.client.keys() == []


def test_a_preview_has_attachments_and_link_targets():
    preview = preview_of(Document(DISGUISED), 99)
    assert preview.attachments == (("bill\u202efdp.exe", "application/zip"),)
    assert preview.links == (("bank.example", "https://evil.example/x?a=1&b=2"),)
