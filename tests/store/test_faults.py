"""What happens when Redis, or another process, gets in the way."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import msgspec
import pytest

from streamnb import Classifier, IncompatibleFormat, Unavailable
from streamnb.store import lease, usage
from streamnb.store.wire import Wire
from streamnb.values.config import Config
from tests.models import recount, stored_counters, topical_texts

EXAMPLES = topical_texts(400)
TEXTS, LABELS = zip(*EXAMPLES, strict=True)


def counted(examples):
    return recount((text.split(), label) for text, label in examples)


def direct_verdicts(url):
    with Classifier(config=Config(redis_url=url, mirror=False)) as direct:
        return direct.classify_many(TEXTS)


def test_many_learners_of_one_mail_count_it_once(config):
    def learn(_):
        with Classifier(config=config, preset="textbook") as classifier:
            return classifier.learn(b"Subject: one\n\ntwo", "spam").status

    with ThreadPoolExecutor(32) as pool:
        statuses = list(pool.map(learn, range(32)))
    assert sorted(statuses) == ["learned"] + 31 * ["unchanged"]
    assert stored_counters(config.redis_url) == counted([("one two", "spam")])


def test_counts_stay_exact_when_the_writers_lease_protects_nothing(config, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_MILLISECONDS", 1)

    def learn(part):
        with Classifier(config=msgspec.structs.replace(config, mirror=part < 2)) as classifier:
            for at in range(part * 100, part * 100 + 100, 10):
                classifier.learn_many(TEXTS[at : at + 10], LABELS[at : at + 10])

    Classifier(config=config, preset="textbook").close()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(learn, range(4)))
    assert stored_counters(config.redis_url) == counted(EXAMPLES)


@pytest.mark.parametrize("is_committing", [True, False])
def test_a_writer_gives_up_only_on_a_holder_that_commits_nothing(
    config, shared_server, monkeypatch, is_committing
):
    waiter, holder = (Classifier(config=config, preset="textbook") for _ in range(2))
    key, clock = "streamnb:{default}:writer", [0]

    def half_a_minute(_):
        clock[0] += 30
        shared_server.client.delete(key)
        if is_committing:
            holder.learn("one more", "ham")
        if clock[0] < 300 or not is_committing:
            shared_server.client.set(key, "holder")

    monkeypatch.setattr(
        lease, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=half_a_minute)
    )
    shared_server.client.set(key, "holder")
    with nullcontext() if is_committing else pytest.raises(Unavailable, match="busy for a minute"):
        waiter.learn("at last", "spam")
    assert waiter.stats().documents == 11 * is_committing


def test_a_commit_whose_reply_is_lost_counts_once(config, monkeypatch):
    classifier = Classifier(config=config, preset="textbook")
    atomically, lost = Wire.atomically, []

    def lose_one_reply(wire, commands):
        replies = atomically(wire, commands)
        if b"XADD" in b"".join(commands) and not lost:
            lost.append(wire.close())
            raise Unavailable("The connection broke.")
        return replies

    monkeypatch.setattr(Wire, "atomically", lose_one_reply)
    classifier.learn("no id here", "ham")
    assert lost
    assert stored_counters(config.redis_url) == counted([("no id here", "ham")])


def test_a_direct_read_sees_one_instant_although_a_commit_cuts_through_it(config, monkeypatch):
    teacher = Classifier(config=config, preset="text")
    teacher.learn_many(TEXTS[:200], LABELS[:200])
    send, cuts = Wire.send, []

    def commit_midway(wire, commands, optional=0):
        if len(commands) < 4 or b"HMGET" not in commands[1] or cuts:
            return send(wire, commands, optional)
        cuts.append(send(wire, commands[:2]))
        with ThreadPoolExecutor() as other:  # This thread's workspace is in use.
            other.submit(
                teacher.learn_many, TEXTS[200:], ["news"] * 20 + list(LABELS[220:])
            ).result()
        return cuts[0] + send(wire, commands[2:])

    monkeypatch.setattr(Wire, "send", commit_midway)
    assert direct_verdicts(config.redis_url) == teacher.classify_many(TEXTS)
    assert cuts


def test_a_mirror_loads_correctly_while_learning_goes_on(config):
    teacher = Classifier(config=config, preset="text")
    teacher.learn_many(TEXTS, LABELS)
    follower, steps = Classifier(config=config), 0
    while not follower.warm_up(0):
        teacher.learn_many(*zip(*topical_texts(20, seed=steps + 1), strict=True))
        steps += 1
    assert steps >= 2
    assert follower.classify_many(TEXTS) == direct_verdicts(config.redis_url)


def test_a_mirror_reloads_when_the_journal_was_trimmed_past_it(config, shared_server, monkeypatch):
    monkeypatch.setattr(usage, "MOST_JOURNAL_BYTES", 5000)
    teacher, follower = Classifier(config=config, preset="text"), Classifier(config=config)
    follower.warm_up()
    for at in range(0, 400, 20):
        teacher.learn_many(TEXTS[at : at + 20], LABELS[at : at + 20])
    assert shared_server.client.xlen("streamnb:{default}:journal") < 5
    assert follower.classify_many(TEXTS) == direct_verdicts(config.redis_url)


def test_a_mirror_notices_that_redis_went_back_in_time(config, shared_server):
    client = shared_server.client
    follower = Classifier(config=config, preset="text")
    follower.learn_many(TEXTS[:100], LABELS[:100])
    backup = {key: client.dump(key) for key in client.scan_iter()}
    follower.learn("lost words", "ham")
    client.flushall()
    for key, value in backup.items():
        client.restore(key, 0, value)
    Classifier(config=config).learn(TEXTS[100], LABELS[100])
    assert follower.classify_many(TEXTS) == direct_verdicts(config.redis_url)
    assert "no word" in follower.classify_many(["lost words"])[0].reason


def test_a_classifier_follows_a_model_that_was_made_anew(config, shared_server):
    classifier = Classifier(config=config, preset="text")
    classifier.learn_many(TEXTS, LABELS)
    shared_server.client.flushall()
    assert classifier.classify_many(["x"])[0].outcome == "untrained"
    Classifier(config=config, preset="textbook").learn_many(TEXTS[:50], LABELS[:50])
    classifier.learn_many(TEXTS[50:], LABELS[50:])
    assert stored_counters(config.redis_url) == counted(EXAMPLES)
    assert classifier.classify_many(TEXTS) == direct_verdicts(config.redis_url)


def test_an_outage_is_named_and_then_ridden_out(own_server):
    classifier = Classifier(redis_url=own_server.url, preset="textbook")
    classifier.learn_many(TEXTS[:200], LABELS[:200])
    own_server.kill()
    with pytest.raises(Unavailable, match=r"Redis at .* cannot be reached"):
        classifier.learn_many(TEXTS[200:], LABELS[200:])
    own_server.start()
    classifier.learn_many(TEXTS[200:], LABELS[200:])
    assert stored_counters(own_server.url) == counted(EXAMPLES)


def test_a_full_redis_refuses_a_learn_whole_and_still_classifies(own_server):
    classifier = Classifier(redis_url=own_server.url, preset="textbook")
    classifier.learn_many(TEXTS[:200], LABELS[:200])
    own_server.client.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="out of memory"):
        classifier.learn_many(TEXTS[200:], LABELS[200:])
    assert stored_counters(own_server.url) == counted(EXAMPLES[:200])
    assert Classifier(redis_url=own_server.url).classify_many(TEXTS) == direct_verdicts(
        own_server.url
    )
    assert classifier.classify_many(TEXTS) == direct_verdicts(own_server.url)


def test_learning_is_refused_where_redis_may_evict_counters(own_server):
    own_server.client.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(Unavailable, match="noeviction"):
        Classifier(redis_url=own_server.url).learn("text", "ham")


def test_everything_works_without_dangerous_commands(own_server):
    own_server.client.execute_command("ACL", "SETUSER", "default", "-@dangerous", "-@admin")
    classifier = Classifier(redis_url=own_server.url, preset="text")
    receipts = classifier.learn_many(TEXTS, LABELS)
    assert classifier.unlearn(id=receipts[0].id).status == "unlearned"
    assert classifier.classify_many(TEXTS) == direct_verdicts(own_server.url)


def test_a_model_of_a_newer_format_is_refused(config, shared_server):
    Classifier(config=config, preset="text")
    shared_server.client.hset("streamnb:{default}:model", "format", 99)
    with pytest.raises(IncompatibleFormat, match="Upgrade"):
        Classifier(config=config).classify("text")
