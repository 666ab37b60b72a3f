import json
import signal


def test_queued_documents_get_the_verdicts_that_classify_gives(streamnb):
    streamnb("init --preset textbook")
    assert streamnb("send --learn reviews.csv") == (0, "Queued 5 documents to learn.\n", "")
    assert streamnb("send --label pos a.txt", {"a.txt": "great fun"}).status == 0
    assert streamnb("send reviews.csv").out == "Queued 5 documents to classify.\n"
    lag = streamnb("stats --json").objects[0]["queues"]
    assert (lag["learn"]["unread"], lag["classify"]["unread"]) == (6, 5)
    assert streamnb("work --drain") == (0, "", "")
    assert streamnb("stats --json").objects[0]["documents"] == 6
    assert len(streamnb("results --json").objects) == 5
    assert streamnb("results") == streamnb("classify reviews.csv")


def test_a_document_that_no_queue_takes_costs_only_itself(streamnb):
    rows = [{"text": "a"}, {"text": "b", "metadata": "x" * 2_000_000}, {"text": "c"}]
    result = streamnb("send a.jsonl", {"a.jsonl": "\n".join(map(json.dumps, rows))})
    assert (result.status, result.out) == (1, "Queued 2 documents to classify.\n")
    assert result.err.startswith("streamnb: a.jsonl:2: ")


def test_a_sender_facing_a_full_queue_says_how_far_it_got(streamnb, monkeypatch):
    monkeypatch.setenv("STREAMNB_QUEUE_CAPACITY", "2")
    monkeypatch.setenv("STREAMNB_SEND_TIMEOUT", "0")
    result = streamnb("send reviews.csv")
    assert (result.status, result.out) == (75, "Queued 2 documents to classify.\n")
    assert "is full" in result.err


def test_dead_letters_are_listed_retried_and_discarded(trained):
    trained("send --learn a.csv", {"a.csv": "id,label,text\n1,pos,other\n2,pos,texts\n"})
    trained("work --drain")
    first, second = trained("dead --json").objects
    assert (first["id"], first["queue"]) == ("1", "learn")
    assert trained("dead").out.splitlines()[0] == f"{first['letter']}\tlearn\t1\t{first['reason']}"
    assert "no dead letter 9-9" in trained("dead --discard 9-9").err

    trained("unlearn --id 1")
    assert trained(f"dead --retry {first['letter']}").out.endswith("Queued 1 dead letter again.\n")
    assert trained("dead --json --discard").objects == [second]
    [stats] = trained("stats --json").objects
    assert (stats["queues"]["dead"], stats["queues"]["learn"]["unread"]) == (0, 1)


def test_following_prints_the_workers_verdicts_as_they_come(trained, start):
    follower, workers = start("results --follow"), start("work --processes 2")
    trained("send a.txt", {"a.txt": "boring"})
    assert follower.stdout.readline().startswith(b"a.txt\tneg\t")
    follower.send_signal(signal.SIGINT)
    workers.terminate()
    assert (follower.communicate(), follower.returncode) == ((b"", b""), 130)
    assert (workers.communicate(), workers.returncode) == ((b"", b""), 0)
