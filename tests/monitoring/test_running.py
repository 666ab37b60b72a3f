"""Real workers and servers, seen through their metrics, health checks, logs and roll call."""

import os
import signal
import subprocess

from streamnb import Classifier, Client
from streamnb.monitoring import read_fleet
from tests.serve.helpers import HAM, SPAM, STREAMNB, mails
from tests.servers import wait_for

METRICS = ("--metrics", "127.0.0.1:0")


def test_a_workers_totals_cover_all_its_processes_and_outlive_them(start, config, shared_server):
    work = start("work", "--processes", "2", *METRICS)
    wait_for(lambda: work.metric("processes_ready") == 2, 180)
    with Client(config=config) as client:
        for _ in range(2):
            client.learn(SPAM, "spam")
        wait_for(lambda: work.metric("lessons_total") == 2)
        client.wait_many(client.send_many(["hello"] * 1500), timeout=60)
        shared_server.client.xadd("streamnb:{default:0}:classify", {"no": "content"})
        wait_for(lambda: work.metric("dead_letters_total") == 1)
        wait_for(lambda: work.metric("messages_total", outcome="untrained") == 1500)

        for child in subprocess.check_output(["pgrep", "-P", str(work.process.pid)]).split():
            os.kill(int(child), signal.SIGKILL)
        wait_for(lambda: work.metric("process_restarts_total") == 2)
        assert work.get("/healthz")[0] == 200
        client.classify("again")
    wait_for(lambda: work.metric("messages_total") == 1501)
    assert work.metric("lessons_total", status="learned") == 1
    assert work.metric("batch_seconds_count") >= 5
    wait_for(lambda: work.metric("dead_letters_kept") == work.metric("model_documents") == 1)
    wait_for(lambda: work.metric("queue_lag") == 0)
    assert work.metric("model_bytes") > 0

    def fleet():
        members = read_fleet(shared_server.client, "default")
        return [(each.role, each.pid, each.processes, each.messages) for each in members]

    wait_for(lambda: fleet() == [("worker", work.process.pid, 2, 1501)])
    work.process.terminate()
    work.process.wait(60)
    assert fleet() == []
    assert sum("killed by signal 9" in line["message"] for line in work.logs()) == 2


def test_an_outage_restarts_nothing_and_leaves_a_server_in_service(start, own_server):
    with Classifier(redis_url=own_server.url) as model:
        for pair in zip(mails(30, "spam", 1), mails(30, "ham", 2), strict=True):
            model.learn_many(pair, ["spam", "ham"])
    serving = ("serve", "--spamd", "127.0.0.1:0", "--processes", "1", "--allow-tell", *METRICS)
    work, serve = start("work", *METRICS, url=own_server.url), start(*serving, url=own_server.url)
    work.wait_until_ready()
    serve.wait_until_ready()
    serve.spamd("TELL", HAM, "Message-class: ham", "Set: local")
    assert serve.metric("lessons_total", status="learned") == 1

    own_server.kill()
    late = start(*serving, url=own_server.url)
    wait_for(lambda: work.metric("redis_up") == serve.metric("redis_up") == 0)
    assert b"Spam: True" in serve.spamd("CHECK", SPAM)
    assert b"Spam: False" in late.spamd("CHECK", SPAM)
    assert [each.get("/healthz")[0] for each in (work, serve, late)] == [200, 200, 200]
    assert [each.get("/readyz")[0] for each in (work, serve, late)] == [503, 200, 503]
    assert serve.metric("messages_total", outcome="spam") == serve.metric("scan_seconds_count") == 1
    assert serve.metric("model_documents") is None

    own_server.start()
    work.wait_until_ready()
    late.wait_until_ready()
    keys = ["time", "level", "logger", "role", "model", "pid", "message", "error"]
    of_a_mail = [*keys, "queue_id", "message_id", "user", "reason"]
    of_a_mail += ["verdict", "score", "ms", "action"]
    for line in work.logs() + serve.logs():
        assert list(line) == (of_a_mail if line["message"] == "A mail." else keys)
    assert any(line["pid"] != serve.process.pid for line in serve.logs())


def test_a_fatal_error_is_a_log_line_too():
    command = [*STREAMNB, "work", "--log-format", "json", "--metrics", "nonsense"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert '"level": "error"' in result.stderr
    assert "is not an address" in result.stderr
