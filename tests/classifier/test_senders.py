"""Allow and block."""

import io

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Document, InvalidSettings, ListedSender, export_model, import_model
from streamnb.classifier import LiveModel, senders
from streamnb.upkeep import copy_model, delete_model
from streamnb.values.config import Config
from tests.serve.helpers import HAM, mails
from tests.servers import wait_for

PASS = "dkim=pass header.d=good.org"


def mail(sender="ann@good.org", *results):
    fields = "".join(f"Authentication-Results: {each}\r\n" for each in results)
    return f"{fields}From: {sender}\r\nSubject: hello\r\n\r\nSome words.\r\n".encode()


@pytest.fixture
def model(config):
    with Classifier(config=replace(config, trusted_authserv="MX.example.org")) as classifier:
        yield classifier


@pytest.mark.parametrize(
    ("results", "is_allowed"),
    [
        (PASS, True),
        ("DKIM=Pass (2048-bit key; unprotected)\r\n\theader.i=@Good.ORG", True),
        ('dkim=fail header.d=good.org; spf=pass smtp.mailfrom="b@good.org"', True),
        ("dmarc=pass (p=none) header.from=good.org", True),
        (f"{PASS}; dmarc=none header.from=good.org", True),
        (f"{PASS}; dmarc=fail header.from=good.org", False),
        ("none", False),
        ("dkim=fail header.d=good.org; spf=pass smtp.mailfrom=evil.org", False),
        ("dkim=pass header.d=evil.org header.s=good.org", False),
        ("dkim=pass header.d=od.org", False),
        ("dkim=pass header.d=org", False),
        ("dkim=pass header.d=tenant.good.org", False),
        ("dmarc=pass header.from=evil.org", False),
        ("spf=pass smtp.helo=good.org", False),
        ('spf=pass smtp.mailfrom="a@good.org"@evil.org', False),
        (f'spf=fail smtp.mailfrom="a; {PASS} "@evil.org', False),
        (f'spf=fail smtp.mailfrom="a\\"; {PASS} "@evil.org', False),
        (f"spf=fail (a (b); {PASS} )", False),
        (f"{PASS} (; dmarc=fail", False),
    ],
)
def test_an_allowed_sender_needs_a_pass_for_its_own_domain(model, results, is_allowed):
    model.allow("ann@good.org")
    verdict = model.classify(mail("ann@good.org", f"mx.example.org; {results}"))
    assert (verdict.listed, verdict.label) == (("allow", "ham") if is_allowed else (None, None))


def test_only_the_topmost_results_of_the_trusted_server_count(model, config):
    model.allow("good.org")
    ours, failed = f"mx.example.org 1; {PASS}", "mx.example.org; dkim=none"
    assert model.classify(mail("a@news.good.org", "other.org; none", ours, failed)).listed
    assert not model.classify(mail("a@good.org", failed, ours)).listed
    assert not model.classify(mail("a@good.org", f"mx.example.org.evil.org; {PASS}")).listed
    assert not model.classify(mail() + f"Authentication-Results: {ours}\n".encode()).listed
    with Classifier(config=config) as trusting_nobody:
        assert not trusting_nobody.classify(mail("a@good.org", ours)).listed


@pytest.mark.parametrize(
    ("entry", "sender", "allowed", "blocked"),
    [
        ("Ann@Good.org", '"Smith, Ann" <ANN@good.ORG.>', True, True),
        ("ann@good.org", "ann@good.org (bob@evil.org)", True, True),
        ("ann@good.org", 'ann@good.org\r\n <"ann"@good.org>', True, True),
        ("ann@good.org", "ann+news@good.org", True, True),
        ("ann+news@good.org", "ann@good.org", False, False),
        ("ann@good.org", "ann@sub.good.org", False, False),
        ("@good.org", "a@sub.good.org", True, True),
        ("good.org", "a@notgood.org", False, False),
        ("good.org", "a@good.org.evil.org", False, False),
        ("good.org", "a@gооd.org", False, False),
        ("Bücher.example", "a@xn--bcher-kva.example", True, True),
        ("xn--bcher-kva.example", "a@BÜCHER.example", True, True),
        ("fass.de", "a@faß.de", False, False),
        ("good.org", '"ann@good.org" <x@evil.org>', False, False),
        ("good.org", '"<ann@good.org>"@evil.org', False, False),
        ("good.org", "x@evil.org (<ann@good.org>)", False, False),
        ("good.org", "ann@good.org <x@evil.org>", False, True),
        ("good.org", "x@evil.org, ann@good.org", False, True),
        ("good.org", "<ann@good.org@evil.org>", False, True),
        ("good.org", "ann@good.org\r\nfrom : x@evil.org", False, True),
        ("good.org", 'ann@good.org "<x@evil.org>', False, True),
        ("good.org", f"ann@good.org{' ' * 5000}, x@evil.org", False, True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_any_author_blocks_but_only_a_lone_one_allows(model, entry, sender, allowed, blocked):
    model.allow(entry, unauthenticated=True)
    assert model.classify(mail(sender)).listed == ("allow" if allowed else None)
    model.block(entry)
    assert model.classify(mail(sender)).listed == ("block" if blocked else None)


def test_the_users_entry_comes_first_and_then_the_most_specific(model):
    def listed(sender, user=None, results=PASS):
        sent = mail(sender, f"mx.example.org; {results}")
        return model.classify(Document(sent, user=user)).listed

    model.block("good.org")
    model.allow("boss@good.org")
    model.allow("good.org", user="Ann+lists")
    model.block("good.org", user="bob")
    assert [listed("a@good.org", user) for user in (None, "ANN")] == ["block", "allow"]
    assert [listed("boss@good.org", user) for user in (None, "bob")] == ["allow", "block"]
    assert listed("boss@good.org", "ann", "dkim=none") == "block"
    assert model.classify("From: a@good.org\n\nA text has no sender.").listed is None


@pytest.mark.parametrize("sender", ["", "ann", "*@a.org", "*.a.org", "a b@a.org", "a@b@c.org", 7])
def test_a_bad_entry_changes_nothing(model, sender):
    with pytest.raises(InvalidSettings, match="is not a sender"):
        model.edit_senders([ListedSender("a.org", "block"), ListedSender(sender, "block")])
    with pytest.raises(InvalidSettings, match="is not a user"):
        model.block("a.org", user=" ")
    assert model.senders() == []


def test_lists_overrule_a_trained_model_one_mail_at_a_time_too(model):
    model.learn_many(mails(12, "spam", 1) + mails(12, "ham", 2), ["spam"] * 12 + ["ham"] * 12)
    model.block("example.org")
    model.warm_up()
    assert [model.classify(HAM).probabilities["spam"] for _ in range(3)] == [1] * 3


def test_lists_have_a_limit(model, monkeypatch):
    monkeypatch.setattr(senders, "MOST_SENDERS", 1)
    model.block("a.org")
    with pytest.raises(InvalidSettings, match="up to 1 senders"):
        model.block("b.org")


def test_lists_go_with_their_model(model, config, shared_server):
    model.block("good.org", user="ann")
    model.learn(mail(), "Spam")
    entries, file = model.senders(), io.BytesIO()
    export_model(file, config=config)
    copy_model(config, "copy")
    assert model.edit_senders(entries, remove=True) == entries
    assert not model.classify(Document(mail(), user="ann")).listed
    import_model(io.BytesIO(file.getvalue()), config=config, replace=True)
    assert model.classify_many([Document(mail(), user="ann")])[0].probabilities == {"Spam": 1}
    assert Classifier("copy", config.redis_url).senders() == entries
    delete_model(config)
    assert model.senders() == []
    assert not shared_server.client.keys("*{default}*senders")


def test_a_server_has_the_lists_before_it_needs_them(own_server):
    config = Config(redis_url=own_server.url)
    live = LiveModel(config)
    with Classifier(config=config) as model:
        model.block("evil.org")
        wait_for(lambda: live.classify(mail("a@evil.org")).listed)
        model.block("good.org")
    live.catch_up()
    own_server.kill()
    assert live.classify(mail()).listed == "block"
    live.close()
