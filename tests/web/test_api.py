import base64
import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate

from streamnb import Classifier
from tests.serve.helpers import HAM, SPAM, read_all, verdict_of
from tests.servers import wait_for
from tests.web.helpers import train, unsure_mail


def test_every_form_of_a_mail_gets_the_librarys_verdict(site, model):
    expected = msgspec.to_builtins(model.classify(SPAM))
    assert expected["label"] == "spam"
    encoded = {"mail_base64": base64.b64encode(SPAM).decode()}
    for body in (SPAM, SPAM.replace(b"\n", b"\r\n"), {"mail": SPAM.decode()}, encoded):
        assert site.ok("/v1/classify", body) == expected
    chunks = iter([SPAM[:9], SPAM[9:]])
    assert site.ok("/v1/classify", chunks, content_type="message/rfc822") == expected
    saved_on_windows = b"\xef\xbb\xbf" + json.dumps([encoded]).encode()
    assert site.ok("/v1/classify", saved_on_windows, content_type="application/json") == [expected]


def test_a_batch_keeps_its_order_ids_and_metadata(site, model):
    batch = [
        {"mail": (SPAM, HAM)[n % 2].decode(), "id": str(n), "metadata": {"n": [n]}}
        for n in range(300)
    ]
    assert [(v["id"], v["label"], v["metadata"]) for v in site.ok("/v1/classify", batch)] == [
        (str(n), ("spam", "ham")[n % 2], {"n": [n]}) for n in range(300)
    ]
    assert site.ok("/v1/classify", []) == []


def test_an_explanation_adds_up_to_its_score(site, model):
    [verdict] = site.ok("/v1/explain?top=3&perplexity=true", [{"mail": SPAM.decode()}])
    [explanation] = verdict["explanations"]
    assert len(explanation["contributions"]) == 3 + 1
    assert sum(w for _, w in explanation["contributions"]) == pytest.approx(explanation["score"])
    assert verdict["language"].keys() == {"spam", "ham"}


def test_a_mail_is_learned_once_moved_and_taken_back(site, model):
    before = site.ok("/v1/stats")
    steps = ["learn?label=ham", "learn?label=ham", "learn?label=spam", "unlearn"]
    seen = [(site.ok(f"/v1/{s}", SPAM)["status"], site.ok("/v1/stats")["documents"]) for s in steps]
    assert seen == [("learned", 61), ("unchanged", 61), ("relabelled", 61), ("unlearned", 60)]
    assert site.ok("/v1/stats") == before


def test_a_batch_of_lessons_gets_a_receipt_each(site):
    batch = [{"text": "fun", "label": "pos"}, {"text": "dull"}, {"id": "no content"}]
    receipts = site.ok("/v1/learn?label=neg", batch)
    assert [each["status"] for each in receipts] == ["learned", "learned", "refused"]
    assert site.ok("/v1/stats")["classes"].keys() == {"pos", "neg"}
    site.ok("/v1/unlearn", [{"id": each["id"]} for each in receipts[:2]])
    assert site.ok("/v1/stats")["documents"] == 0


def test_numbers_and_stray_spaces_in_labels_and_ids_mean_what_they_do_in_a_file(site):
    labels = ["spam", "Spam ", 1, "1"]
    batch = [{"id": n, "text": "a", "label": label} for n, label in enumerate(labels)]
    site.ok("/v1/learn?label=+spam", [*batch, {"text": "b"}])
    classes = site.ok("/v1/stats")["classes"]
    assert {name: each["documents"] for name, each in classes.items()} == {"spam": 3, "1": 2}
    assert site.ok("/v1/unlearn", {"id": "2"})["status"] == "unlearned"


def test_a_users_lesson_moves_only_that_users_verdict(site, model):
    site.ok("/v1/learn?label=ham&user=Ann", SPAM)
    assert site.ok("/v1/classify?user=ann", SPAM)["label"] == "ham"
    assert site.ok("/v1/classify", SPAM)["label"] == "spam"


def test_bad_input_gets_an_error_that_names_the_cause_and_teaches_nothing(site):
    good, as_json = {"text": "a", "label": "x"}, {"content_type": "application/json"}
    for path, body, headers, status, cause in [
        ("/v1/learn", b'{"text": ', as_json, 400, "not usable JSON"),
        ("/v1/learn", b'{"text": "\xff"}', as_json, 400, "UTF-8"),
        ("/v1/learn", b"[" * 100_000, as_json, 400, "too deep"),
        ("/v1/learn?label=x", b"", {}, 400, "empty"),
        ("/v1/learn?label=x", SPAM, {"connection": "upgrade", "upgrade": "h2c"}, 400, "Upgrade"),
        ("/v1/learn", {"txet": "a"}, {}, 422, "txet"),
        ("/v1/classify", ["a"], {}, 422, "The fields are text, mail"),
        ("/v1/classify?explain=1", SPAM, {}, 422, "The fields are id, user"),
        ("/v1/learn", good | {"label": " "}, {}, 422, "A label must have"),
        ("/v1/learn", {"text": "a"}, {}, 422, "no label"),
        ("/v1/learn", good | {"mail": "a"}, {}, 422, "only one of"),
        ("/v1/learn", [*[good] * 600, {"text": 1}], {}, 422, "index 600"),
        ("/v1/learn?lable=x", SPAM, {}, 422, "lable"),
        ("/v1/learn?id=1", good, {}, 422, "each message"),
        ("/v1/unlearn", {"text": "a"}, {}, 422, "by the id"),
        ("/v1/classify", {"id": "1"}, {}, 422, "must be raw mail"),
        ("/v1/classify", {"features": {"a": -1}}, {}, 422, "count"),
        ("/v1/explain?top=0", SPAM, {}, 422, "top"),
        ("/v1/learn", [good] * 10_001, {}, 413, "10,000"),
        ("/v1/learn", b"[" + b"," * 1_500_000, as_json, 413, "commas"),
        ("/v1/learn?label=x", b"a" * 2_000_001, {}, 413, "max_mail_bytes"),
        ("/v1/learn", iter([b" " * 10**6] * 3), as_json, 413, "max_mail_bytes"),
        ("/v1/learn?label=x", SPAM, {"content_encoding": "gzip"}, 415, "uncompressed"),
        ("/v1/learn", None, {}, 405, "another method"),
        ("/v1/nothing", None, {}, 404, "no such path"),
    ]:
        reply = site.ask(path, body, **headers)
        assert (reply.status, cause in reply.body["error"]) == (status, True), reply.body
    assert site.ok("/v1/stats")["documents"] == 0


def test_what_is_not_http_or_has_an_endless_header_is_refused(site):
    assert read_all(site.connect("http", b"\x16\x03\x01 hello")).startswith(b"HTTP/1.1 400")
    endless = b"GET / HTTP/1.1\r\nX: ".ljust(64 * 1024 + 1, b"a")
    assert read_all(site.connect("http", endless)).startswith(b"HTTP/1.1 431")


def test_one_connection_serves_request_after_request(site):
    request = b"GET /v1/stats HTTP/1.1\r\nHost: localhost\r\n%b\r\n"
    requests = 2 * (request % b"") + request % b"Connection: close\r\n"
    assert read_all(site.connect("http", requests)).count(b"HTTP/1.1 200") == 3


def test_a_client_that_waits_to_send_its_body_is_told_to_go_on(site):
    head = b"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nContent-Type: message/rfc822\r\n"
    client = site.connect("http", head + b"Content-Length: 1\r\nExpect: 100-continue\r\n\r\n")
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"aHEAD /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    assert read_all(client).count(b"HTTP/1.1 200") == 2


def test_mail_is_served_while_a_large_batch_is_under_way(site, model):
    def explained():
        metrics = site.ok("/metrics").decode().splitlines()
        return sum(float(line.split()[1]) for line in metrics if 'sure"}' in line)

    before = explained()
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(site.ok, "/v1/explain?top=1", [{"text": "a b c"}] * 10_000)
        wait_for(lambda: explained() > before)
        assert verdict_of(site.process_mail(SPAM)).startswith("spam")
        assert explained() < before + 10_000
        assert len(batch.result()) == 10_000


def test_the_description_is_valid_and_replies_match_it(site, model):
    described = site.ok("/openapi.json")
    validate(described)
    site.ok("/v1/classify", unsure_mail())
    [unsure] = site.wait_for_review(1)
    asked = {path: None for path, methods in described["paths"].items() if "get" in methods}
    asked |= {f"/v1/{verb}": HAM for verb in ("classify", "explain", "preview", "unlearn")}
    for path, body in asked.items():
        operation = described["paths"][path]["post" if body else "get"]
        [content] = operation["responses"]["200"]["content"].values()
        reply = site.ok(path.format(name=unsure["name"]), body)
        OAS31Validator(content["schema"] | {"components": described["components"]}).validate(
            reply.decode() if isinstance(reply, bytes) else reply
        )


def test_with_redis_down_nothing_is_called_learned_and_verdicts_go_on(own_server, start):
    with Classifier(redis_url=own_server.url) as classifier:
        train(classifier)
    own_server.kill()
    site = start(own_server.url, max_connections=3, idle_timeout=0.5)
    for path, body in (("/v1/classify", SPAM), ("/v1/stats", None), ("/readyz", None)):
        assert site.ask(path, body).status == 503
    own_server.start()
    wait_for(lambda: site.ask("/readyz").status == 200)
    own_server.kill()
    for path, body in (("/v1/learn?label=spam", SPAM), ("/v1/review", None), ("/v1/dead", None)):
        reply = site.ask(path, body)
        assert (reply.status, reply.headers["retry-after"]) == (503, "1")
    assert site.ok("/v1/classify", SPAM)["label"] == "spam"
    own_server.start()
    wait_for(lambda: site.ask("/v1/learn?label=spam", SPAM).body.get("status") == "learned")

    # While a server with small limits is at hand: the silent give way, and then time out.
    oldest, *_, newest = [site.connect("http", b"GET / HTTP/1.1\r\n") for _ in range(3)]
    assert site.ok("/healthz") == b"ok\n"
    assert read_all(oldest).startswith((b"HTTP/1.1 503", b"HTTP/1.1 408"))
    assert read_all(newest).startswith(b"HTTP/1.1 408")
