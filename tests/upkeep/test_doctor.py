import re
import sys
from contextlib import closing

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Client, import_model
from streamnb.queues import open_queues
from streamnb.upkeep import delete_model, diagnose
from streamnb.values.config import Config
from tests.models import topical_texts
from tests.servers import wait_for
from tests.upkeep.helpers import exported, train
from tests.worker.helpers import drain, working

MODEL, QUEUE = "streamnb:{default}:", "streamnb:{default:0}:classify"


@pytest.fixture
def config(own_server):
    config = Config(redis_url=own_server.url)
    train(config, memory_budget="50MB")
    return config


def complaints(config):
    findings = [finding for finding in diagnose(config) if finding.level != "ok"]
    assert all(finding.cure for finding in findings)
    return {finding.check: finding.level for finding in findings}


def test_the_embedded_server_is_reached_at_the_url_that_doctor_gives(embedded_config):
    train(embedded_config)
    (detail,) = (each.detail for each in diagnose(embedded_config) if each.check == "address")
    with Classifier(config=Config(redis_url=re.search(r"unix://\S+", detail)[0])) as classifier:
        assert classifier.stats().documents > 0


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], {}),
        (["appendonly", "no"], {"persistence": "problem"}),
        (["appendonly", "no", "save", "3600 1"], {"persistence": "warning"}),
        (["appendfsync", "no"], {"persistence": "warning"}),
        (["maxmemory-policy", "allkeys-lru"], {"eviction": "problem"}),
        (["maxmemory-policy", "volatile-lru"], {"eviction": "warning"}),
        (["maxmemory", "100mb"], {}),
        (["maxmemory", "40mb"], {"memory": "warning"}),
        (["maxmemory", "1"], {"memory": "problem"}),
    ],
)
def test_a_risky_server_setting_is_found(settings, expected, config, own_server):
    if settings:
        own_server.client.config_set(*settings)
    assert complaints(config) == expected


def test_a_failed_save_is_found(config, own_server):
    (own_server.folder / "dump.rdb").mkdir()
    own_server.client.bgsave()
    wait_for(lambda: complaints(config).get("persistence") == "problem")


def test_an_old_server_is_found(config, monkeypatch):
    monkeypatch.setattr(sys.modules["streamnb.connection.connect"], "is_supported", lambda _: False)
    (finding,) = diagnose(config)
    assert (finding.level, "7.0 or later" in finding.detail) == ("problem", True)


def test_what_an_acl_hides_is_unknown_and_the_rest_is_checked(config, own_server):
    own_server.client.execute_command("ACL SETUSER u on >p ~* +@all -config -info -keys")
    config = replace(config, redis_url=config.redis_url.replace("//", "//u:p@"))
    unknown = dict.fromkeys(["persistence", "eviction", "memory"], "unknown")
    import_model(exported(config), config=config, replace=True)
    assert complaints(config) == unknown
    own_server.client.hincrby(MODEL + "model", "vocabulary")
    assert complaints(config) == unknown | {"sums": "problem"}


def test_the_embedded_server_is_healthy(embedded_config):
    assert complaints(embedded_config) == {"model": "warning"}
    train(embedded_config, memory_budget="50MB")
    assert complaints(embedded_config) == {}


@pytest.mark.parametrize(
    ("damage", "check"),
    [
        ("HINCRBY {}model vocabulary 1", "sums"),
        ("HINCRBY {}model documents 1", "sums"),
        ("HINCRBY {}model tokens:spam -1", "sums"),
        ("HINCRBY {}1:counts:spam wb 1", "sums"),
        ("HSET {}1:counts:spam stray text", "sums"),
        ("HDEL {}1:counts:spam wb", "sums"),
        ("DEL {}1:counts:ham", "sums"),
        ("HDEL {}model books", "model"),
    ],
)
@pytest.mark.parametrize("cure", ["import", "delete"])
def test_damage_is_found_and_both_cures_work(damage, check, cure, config, own_server):
    backup = exported(config)
    own_server.client.execute_command(damage.format(MODEL))
    assert complaints(config) == {check: "problem"}
    if cure == "import":
        import_model(backup, config=config, replace=True)
    else:
        delete_model(config)
        train(config, memory_budget="50MB")
    assert complaints(config) == {}


def test_a_count_above_its_words_total_is_found(config, own_server):
    own_server.client.flushall()
    train(config, multi_label=True, memory_budget="50MB")
    assert complaints(config) == {}
    own_server.client.hincrby(MODEL + "1:counts:spam", "stray", 1)
    own_server.client.hincrby(MODEL + "model", "tokens:spam", 1)
    assert complaints(config) == {"sums": "problem"}


def test_a_model_over_its_budget_is_found_and_pruning_cures_it(config):
    with Classifier(config=config) as classifier:
        classifier.learn_many(*zip(*topical_texts(2000, words=100), strict=True))
        classifier.change(memory_budget="4MB")
        assert complaints(config) == {"budget": "warning"}
        classifier.prune()
    assert complaints(config) == {}


def test_old_messages_with_no_worker_are_found_and_a_worker_cures_that(config, own_server):
    own_server.client.xadd(QUEUE, {"text": "hello"}, id="1-0")
    assert complaints(config) == {"workers": "problem", "lag": "warning"}
    drain(config)
    assert complaints(config) == {}


def test_an_idle_worker_is_seen_until_it_stops(config):
    def workers():
        return next(finding.detail for finding in diagnose(config) if finding.check == "workers")

    with working(config):
        wait_for(lambda: workers() == "1 alive.")
    assert workers().startswith("None")


def test_a_stuck_message_is_found(config, own_server):
    with Client(config=config) as client, closing(open_queues(config)) as queues:
        ticket = client.send("hello")
        queues.consumer().claim(["classify"])
        assert complaints(config) == {}
        (held,) = own_server.client.xpending_range(QUEUE, "workers", "-", "+", 1)
        own_server.client.xclaim(QUEUE, "workers", held["consumer"], 0, [ticket.entry], 100_000)
        assert complaints(config) == {"stuck": "problem"}


def test_a_dead_letter_is_found(config, own_server):
    own_server.client.xadd(QUEUE, {"nothing": "useful"})
    drain(config)
    assert complaints(config) == {"dead letters": "warning"}
