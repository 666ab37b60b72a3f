"""The sender lists over HTTP."""

MAIL = b"From: ann@good.org\n\nSome words.\n"


def test_the_next_request_sees_a_change(site):
    entry = {"sender": "good.org", "list": "block", "user": "bob"}
    assert site.ok("/v1/senders", [entry | {"sender": "Good.org"}]) == [entry]
    assert site.ok("/v1/classify?user=bob", MAIL)["listed"] == "block"
    assert (site.ok("/v1/senders"), site.ok("/v1/senders?user=ann")) == ([entry], [])
    for wrong in ({"sender": "good"}, {"list": "grey"}, {"user": ""}, {"usr": "bob"}):
        assert site.ask("/v1/senders", [entry | wrong]).status == 422
    assert site.ok("/v1/senders/remove", [entry]) == [entry]
    assert "listed" not in site.ok("/v1/classify?user=bob", MAIL)
