"""Learning and reading use no script, so the store also runs on fakeredis, as users' tests may."""

import fakeredis

from streamnb import Classifier
from streamnb.connection import pool
from streamnb.values.config import Config
from tests.models import topical_texts


def test_the_store_behaves_on_fakeredis_as_it_does_in_memory(monkeypatch):
    server = fakeredis.FakeServer()
    monkeypatch.setattr(pool, "connect", lambda _: fakeredis.FakeRedis(server=server, protocol=2))
    texts, labels = zip(*topical_texts(50), strict=True)
    fake, scratch = Classifier(config=Config()), Classifier.scratch()
    for classifier in (fake, scratch):
        classifier.learn_many(texts, labels)
    direct = Classifier(config=Config(mirror=False))
    assert fake.classify_many(texts) == direct.classify_many(texts) == scratch.classify_many(texts)
