import io

import redis
from msgspec.structs import replace

from streamnb import Classifier, Document, HandRule, HandRules, export_model
from streamnb.store.state import parse_state
from tests.models import topical_texts

TEXTS = topical_texts(300)
PROBES = [text for text, _ in topical_texts(20, seed=1)]


def documents(pairs, prefix=""):
    return [Document(text, f"{prefix}{n}", (label,)) for n, (text, label) in enumerate(pairs)]


def train(config, pairs=TEXTS, **settings):
    with Classifier(config=config, preset="text", **settings) as classifier:
        classifier.learn_many(documents(pairs))


def exported(config):
    file = io.BytesIO()
    export_model(file, config=config)
    return io.BytesIO(file.getvalue())


def contents(config):
    """Return all of a model's hashes, and its state, but for what an import renews."""
    with redis.Redis.from_url(config.redis_url) as client:
        prefix = f"streamnb:{{{config.model}}}:"
        fields = client.hgetall(prefix + "model")
        state = parse_state(fields)
        fields[b"books"] = repr(replace(state, generation=0, stamp="", journal_end=0))
        prefix += f"{state.generation}:"
        # The tally of verdicts is no part of what was learned, and is written only now and then.
        keys = set(client.keys(prefix + "*")) - set(client.keys(prefix + "tally*"))
        hashes = {key[len(prefix) :]: client.hgetall(key) for key in keys}
    return hashes | {b"model": fields}


def a_rule():
    return HandRules((HandRule(name="offer", label="spam", pattern="wb wb", weight=2.0),))
