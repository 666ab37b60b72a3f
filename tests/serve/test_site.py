"""The log line, the sender lists and the envelope, on the mail fronts."""

import json
import re

from tests.protocols import wire
from tests.serve.helpers import HAM, SPAM, mails, read_all, verdict_of
from tests.servers import wait_for

RECEIVED = (
    b"Received: from mx by imap with LMTP id dovecot\n"
    b"Received: from id (x) by mx (Postfix)\n\twith ESMTP id 4AB; Mon\n"
    b"Received: from a by b with ESMTP id forged; Mon\n"
)


def test_each_mail_leaves_a_line_and_a_verdict_to_be_found_by(model, serve):
    model.change(remember="1d")
    server = serve(reject_above=5)
    score = verdict_of(server.process_mail(RECEIVED + HAM, "User: a verdict=spam")).split("=")[1]
    envelope = wire.frame(b"D", b"M{auth_authen}\0ann\0") + wire.milter_mail(
        b"X-Spam-A: 1\n" + SPAM
    )
    queued = wire.milter_mail(SPAM)[:-5] + wire.frame(b"D", b"Ei\0Q1\0") + wire.frame(b"E")
    talk = wire.options() + envelope + queued + wire.milter_mail(RECEIVED + HAM) + wire.frame(b"Q")
    _, removal, accepted, rejected, *_ = wire.frames(read_all(server.connect("milter", talk)))
    assert (removal[0], accepted[0]) == (b"m", b"c")

    wait_for(lambda: server.log.count("queue_id=") == 4)
    ham, outgoing, spam, unqueued = re.findall(
        "queue_id=.*", re.sub(r" ms=\d+\.\d", "", server.log)
    )
    assert ham == (
        'queue_id=4AB message_id=<101.0@example.org> user="a verdict=spam" '
        f"verdict=ham score={score} action=tag"
    )
    assert outgoing.endswith("user=ann verdict=outgoing score=0.0 action=pass")
    assert unqueued.startswith("queue_id=- ")
    [found] = wait_for(lambda: list(model.history(queue_id="Q1")))
    assert spam.endswith(f"verdict=spam score={found.score} action=reject")
    assert rejected == (b"y", b"550 5.7.1 Rejected as spam, score=%.1f\0" % found.score)
    assert [each.score for each in model.history(queue_id="4AB")] == [float(score)]


def test_lists_hold_on_every_front_and_are_never_self_trained(model, serve, run):
    model.change(remember="1d")
    model.block("a@example.org")
    model.allow("example.org", user="ann@example.org", unauthenticated=True)
    blocked = 'spam; score=99.9; reason="a@example.org is on the site\'s block list."'
    allowed = 'ham; score=-99.9; reason="example.org is on the user\'s allow list."'
    server = serve(self_train=True, self_train_probability=0.6, reject_above=5, log_format="json")
    assert verdict_of(server.process_mail(HAM)) == blocked
    assert verdict_of(server.milter_mail(SPAM, "ann@example.org")) == allowed
    assert verdict_of(run("filter", HAM).stdout) == blocked
    # A mail that one of its recipients wants is not rejected.
    assert verdict_of(server.milter_mail(HAM, "bob@example.org", "ann@example.org")) == blocked
    assert server.milter(HAM, "bob@example.org", "eve@example.org")[0][0] == b"y"

    server.process_mail(mails(1, "spam", 5)[0].replace(b"From: a@", b"From: b@"))
    server.stop()
    assert len(model.taught(source="self-training")) == 1
    last = list(model.history(user="ann@example.org"))[-1]
    assert (last.label, last.score, last.reason in allowed) == ("ham", -99.9, True)
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert {"verdict": "spam", "score": 99.9, "action": "reject"}.items() < next(
        line for line in reversed(lines) if line.get("action") == "reject"
    ).items()
