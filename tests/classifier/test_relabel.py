"""Renaming, merging and retiring classes leave the model that other labels would have made."""

import itertools
import random
import threading
from collections import Counter

import pytest
import redis
from msgspec.structs import replace

from streamnb import (
    Classifier,
    Document,
    HandRule,
    HandRules,
    InvalidDocument,
    InvalidSettings,
    Lesson,
    Unavailable,
    import_model,
)
from streamnb.store.draft import RedisDraft
from streamnb.store.table import unpacked_histogram
from streamnb.store.wire import Wire
from streamnb.upkeep import diagnose
from streamnb.upkeep.models import clear_leftovers
from tests.models import stored_counters, topical_texts
from tests.upkeep.helpers import contents, documents, exported

LABELS = ("ant", "bee", "cow", "dog")
DOCUMENTS = documents(topical_texts(240, LABELS, words=12, signal=0.5))
PROBES = [text for text, _ in topical_texts(20, LABELS, seed=1)]
_names = (f"retrained{number}" for number in itertools.count())


def under(documents, **changes):
    """Return documents with some labels replaced. Those of a label that becomes None go."""
    changed = [(each, changes.get(each.labels[0], each.labels[0])) for each in documents]
    return [replace(each, labels=(label,)) for each, label in changed if label]


def of_class(label):
    return [each for each in DOCUMENTS if each.labels == (label,)]


def statuses(receipts):
    return {receipt.status for receipt in receipts}


def assert_is_recount(model, config, documents):
    """Compare all that is counted with a model that learned just these documents."""
    other = replace(config, model=next(_names))
    with Classifier(config=other) as retrained:
        retrained.create(model.stats().settings)
        retrained.learn_many(documents)
        assert model.stats().classes == retrained.stats().classes
        assert model.stats().vocabulary == retrained.stats().vocabulary
        ours, theirs = model._store.state(), retrained._store.state()
        assert moments(ours) == moments(theirs)
        assert histogram_by_label(ours) == histogram_by_label(theirs)
        if not ours.keeps_corrections:
            for one, same in zip(
                *(it.classify_many(PROBES) for it in (model, retrained)), strict=True
            ):
                assert one.probabilities == pytest.approx(same.probabilities)
    if isinstance(model._store, type(retrained._store)):
        assert stored_counters(config.redis_url) == stored_counters(config.redis_url, other.model)


def moments(state):
    return {(name, label, *it[label]) for name, it in state.moments.items() for label in it}


def histogram_by_label(state):
    names = [*state.labels, None]
    rows = unpacked_histogram(state.histogram).T.tolist()
    return {(at // 1024, at < 2048 and names[at % 1024], *rest) for at, *rest in rows}


@pytest.fixture
def model(config):
    with Classifier(config=config, preset="text") as classifier:
        classifier.learn_many(DOCUMENTS)
        yield classifier


@pytest.mark.parametrize("window", [1000, 12])
@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("rule", ["corrected", "multinomial", "bernoulli", "complement"])
@pytest.mark.parametrize("in_redis", [True, False])
def test_any_history_ends_as_a_recount(config, in_redis, rule, multi_label, window):
    chance = random.Random(f"{in_redis} {rule} {multi_label} {window}")
    settings = {"rule": rule, "multi_label": multi_label, "undo_window": window}
    settings["count"] = "occurrences" if rule == "multinomial" else "presence"
    make = (lambda **it: Classifier(config=config, **it)) if in_redis else Classifier.scratch
    names, learned, fresh = [*LABELS, "elk", "fox"], {}, iter(DOCUMENTS)
    with make(preset="text", follow_drift=False, **settings) as model:

        def learn(document):
            labels = chance.sample(names, chance.randrange(3) if multi_label else 1)
            for change in model.stats().class_changes:
                if change.old in labels:
                    model.reuse(change.old)
            learned[document.id] = replace(document, labels=tuple(labels))
            model.learn(learned[document.id])

        for _ in range(10):
            for document in itertools.islice(fresh, 8):
                learn(replace(document, numbers={chance.choice("xy"): chance.random()}))
            moved, gone = chance.sample([it.id for it in model.taught() if it.can_undo], 2)
            learn(learned[moved])
            assert model.unlearn(id=learned.pop(gone).id).status == "unlearned"

            old = chance.choice(sorted(model.stats().classes))
            new = chance.choice([None, *(name for name in names if name != old)])
            try:
                model.relabel(old, new) if new else model.retire(old)
            except InvalidSettings:
                assert multi_label
                assert any({old, new} <= set(it.labels) for it in learned.values())
                continue
            assert statuses(model.learn_many(learned.values())) <= {"unchanged", "retired"}
            for each in list(learned.values()):
                labels = {new if label == old else label for label in each.labels} - {None}
                learned[each.id] = replace(each, labels=tuple(sorted(labels)))
                if not (labels or multi_label):
                    del learned[each.id]
            assert {it.id: it.labels for it in model.taught()} == {
                key: each.labels for key, each in learned.items()
            }
        assert_is_recount(model, config, learned.values())
        undoable = [each for each in model.taught() if each.can_undo]
        assert len(undoable) == sum(it.documents for it in model._store.state().windows.values())
        model.unlearn_many(ids=[learned.pop(each.id).id for each in undoable])
        assert_is_recount(model, config, learned.values())


def test_a_rename_changes_no_probability(model):
    before = model.classify_many(PROBES)
    change = model.relabel(" ANT ", "zebra")
    assert (change.action, change.old, change.documents) == ("renamed", "ant", len(of_class("ant")))
    assert model.stats().class_changes == (change,)
    for was, now in zip(before, map(model.classify, PROBES), strict=True):
        was.probabilities["zebra"] = was.probabilities.pop("ant")
        assert now.probabilities == pytest.approx(was.probabilities)


def test_retiring_every_class_leaves_no_word_behind(model, config):
    model.restrict(50)
    for label in LABELS:
        model.retire(label)
    assert set(contents(config)) == {b"model", b"ledger"}
    assert model.classify("wb").outcome == "untrained"
    assert model.learn("wb", "elk").status == "learned"


def test_a_repeat_of_an_old_file_changes_nothing(model, config):
    model.relabel("ant", "bee")
    model.relabel("bee", "elk")
    model.retire("cow")
    before = stored_counters(config.redis_url)
    receipts = model.learn_many(DOCUMENTS)
    for document, receipt in zip(DOCUMENTS, receipts, strict=True):
        assert receipt.status == ("retired" if document.labels == ("cow",) else "unchanged")
    assert stored_counters(config.redis_url) == before
    late = model.learn("a new one", "Ant")
    assert late.status == "learned"
    assert "'Ant' is now 'elk'" in late.reason
    assert set(model.stats().classes) == {"dog", "elk"}


def test_a_retired_label_can_be_used_again_on_purpose(model, config):
    model.retire("cow")
    model.reuse("COW")
    model.reuse("cow")
    assert statuses(model.learn_many(of_class("cow"))) == {"learned"}
    assert_is_recount(model, config, DOCUMENTS)


def test_names_can_be_swapped_and_a_queued_lesson_keeps_its_meaning(model, config):
    queued = [Lesson(it, submitted=model.taught()[-1].submitted + 1) for it in DOCUMENTS]
    model.relabel("cow", "ant")
    for old, new in ("ant", "spare"), ("bee", "ant"), ("spare", "bee"):
        model.relabel(old, new)
    assert statuses(model.teach(queued)) == {"unchanged"}
    assert statuses(model.learn_many(of_class("cow"))) == {"unchanged"}
    swapped = under(DOCUMENTS, ant="bee", bee="ant", cow="bee")
    assert statuses(model.learn_many(swapped)) == {"unchanged"}
    assert_is_recount(model, config, swapped)


def test_a_name_can_go_back_or_change_only_its_case(model, config):
    model.relabel("ant", "elk")
    model.relabel("elk", "ant")
    model.relabel("bee", "BEE")
    assert model.relabel("dog", "Cow").new == "cow"
    assert statuses(model.learn_many([*DOCUMENTS, *under(DOCUMENTS, ant="elk")])) == {"unchanged"}
    assert_is_recount(model, config, under(DOCUMENTS, bee="BEE", dog="cow"))


def test_repeating_a_request_changes_nothing(model, config):
    def ask():
        return model.relabel("ant", "bee"), model.relabel("cow", "Cow"), model.retire("dog")

    first, before = ask(), contents(config)
    assert ask() == first
    assert contents(config) == before


def test_a_bad_request_names_its_cause(model, config):
    model.relabel("ant", "bee")
    model.retire("dog")
    for call, arguments, cause in [
        (model.relabel, ("elk", "bee"), "no class 'elk'"),
        (model.relabel, ("cow", "cow"), "called 'cow' already"),
        (model.relabel, ("ant", "cow"), "is now 'bee'"),
        (model.relabel, ("dog", "cow"), "was retired"),
        (model.retire, ("ant",), "is now 'bee'"),
        (model.reuse, ("cow",), "No class 'cow' has been"),
        (Classifier.scratch().retire, ("cow",), "no such model"),
    ]:
        with pytest.raises(InvalidSettings, match=cause):
            call(*arguments)
    for label in (None, " ", "x" * 201, ["a"]):
        with pytest.raises(InvalidDocument, match="A label"):
            model.relabel("cow", label)


def test_undo_follows_a_rename_and_never_restores_a_retired_class(model, config):
    moved = [*of_class("ant")[:5], *of_class("bee")[:5]]
    model.teach([Lesson(replace(each, labels=("dog",)), source="slip") for each in moved])
    model.relabel("ant", "cow")
    model.retire("bee")
    model.relabel("dog", "elk")
    receipts = model.undo(model.taught(source="slip"))
    assert sorted(each.status for each in receipts) == 5 * ["relabelled"] + 5 * ["unlearned"]
    assert_is_recount(model, config, under(DOCUMENTS, ant="cow", bee=None, dog="elk"))


def test_a_merge_keeps_the_order_in_which_documents_leave_the_window(config):
    with Classifier(config=config, preset="text", undo_window=20) as model:
        for number in range(20):
            model.learn(f"text {number}", "ab"[number % 2], id=str(number))
        model.relabel("a", "b")
        model.learn_many(["more"] * 6, "b")
        assert [it.id for it in model.taught() if not it.can_undo] == list("012345")


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_document_counted_under_both_names_counts_once_after_a_merge(config, multi_label):
    numbered = [replace(each, numbers={"x": int(each.id)}) for each in DOCUMENTS]
    settings = {"undo_window": 40, "multi_label": multi_label, "rule": "bernoulli"}
    with Classifier(config=config, preset="text", **settings) as model:
        model.learn_many(numbered)
        early = under([each for each in numbered if each.labels == ("ant",)][:5], ant="elk")
        assert all("old counts stay" in each.reason for each in model.learn_many(early))
        model.relabel("ant", "elk")
        assert statuses(model.learn_many(numbered)) == {"unchanged"}
        assert_is_recount(model, config, under(numbered, ant="elk"))


def test_a_multi_label_merge_that_cannot_be_exact_is_refused(config):
    with Classifier(config=config, preset="text", multi_label=True, undo_window=4) as model:
        model.learn("both of them", ["ant", "bee"])
        model.learn_many(DOCUMENTS)
        before = contents(config)
        with pytest.raises(InvalidSettings, match="both 'ant' and 'bee'"):
            model.relabel("ant", "bee")
        assert contents(config) == before
        assert model.relabel("ant", "cow").action == "merged"


def test_a_pruned_model_with_filed_identities_is_merged_and_retired_exactly(config):
    many = documents(topical_texts(9000, LABELS, words=25))
    with Classifier(config=config, preset="text", memory_budget="4MB") as model:
        model.learn_many(many)
        assert model.stats().unlisted_until
        assert not model.stats().forgotten
        model.change(memory_budget="400MB")
        before = stored_counters(config.redis_url)
        model.relabel("ant", "bee")
        model.retire("cow")
        model.relabel("dog", "elk")
        assert statuses(model.learn_many(many)) == {"unchanged", "retired"}
        after, names = stored_counters(config.redis_url), {"ant": "bee", "dog": "elk"}
        for key, count in before.items():
            if isinstance(key, tuple) and key[1] != "cow":
                after[key[0], names.get(key[1], key[1])] -= count
        assert not any(count for key, count in after.items() if isinstance(key, tuple))
        assert {it.check: it.level for it in diagnose(config)}["sums"] == "ok"
        model.reuse("cow")
        cows = [each for each in many if each.labels == ("cow",)]
        assert statuses(model.learn_many(cows)) == {"learned"}
        assert model.stats().documents == len(many)


def test_a_restricted_model_scores_as_one_restricted_to_the_same_words(config):
    with Classifier(config=config, preset="textbook") as model:
        model.learn_many(DOCUMENTS)
        model.restrict(100)
        selected = {word.decode() for word in contents(config)[b"selected"]}
        model.relabel("ant", "bee")
        model.retire("cow")
        plain = Classifier.scratch("textbook")
        for each in under(DOCUMENTS, ant="bee", cow=None):
            plain.learn(Counter(w for w in each.content.split() if w in selected), each.labels)
        for probe in PROBES:
            expected = plain.classify(probe).probabilities
            assert model.classify(probe).probabilities == pytest.approx(expected)


@pytest.mark.parametrize("in_redis", [True, False])
def test_personal_corrections_follow_and_can_still_be_taken_back(model, config, in_redis):
    if not in_redis:
        model = Classifier.scratch("text")
        model.learn_many(DOCUMENTS)
    first, second = (replace(each, user="ann", labels=None) for each in of_class("dog")[:2])
    model.learn(first, "cow")
    model.teach([Lesson(replace(first, labels=("ant",)), source="slip")])
    model.learn(second, "bee")
    model.relabel("ant", "Elk")
    model.relabel("cow", "fox")
    assert model.classify(first).label == "Elk"
    assert model.learn(first, "ant").status == "unchanged"
    model.undo(model.taught(source="slip"))
    assert model.classify(first).label == "fox"
    model.retire("bee")
    assert model.learn(second, "bee").status == "retired"
    assert [each.labels for each in model.taught(user="ann")] == [("fox",)]
    model.relabel("fox", "elk")
    assert model.classify(first).label == "Elk"
    model.unlearn(first)
    assert model.classify(first).probabilities == model.classify(first.content).probabilities
    assert b"personal:ann" not in contents(config)


def test_rules_and_fixed_priors_follow(config):
    priors = {"ant": 0.1, "bee": 0.2, "cow": 0.5, "dog": 0.2}
    rules = HandRules(tuple(HandRule(name, name) for name in ("ant", "Cow", "gnu")), ("cow",))
    with Classifier(config=config, preset="textbook", priors=priors) as model:
        model.load_rules(rules)
        model.learn_many(DOCUMENTS)
        model.relabel("ant", "bee")
        model.retire("cow")
        model.relabel("dog", "elk")
        model.relabel("gnu", "hen")
        assert model.stats().settings.priors == pytest.approx({"bee": 0.6, "elk": 0.4})
        expected = HandRules((HandRule("ant", "bee"), HandRule("gnu", "hen")))
        assert model.rules() == expected
        model.load_rules(rules)
        assert model.rules() == expected
        model.relabel("elk", "bee")
        assert model.stats().settings.priors == "uniform"
    Classifier(config=config, preset="textbook", priors=priors).close()


def test_an_export_keeps_the_changes(model, config):
    model.relabel("ant", "bee")
    model.retire("cow")
    copy = replace(config, model="copy")
    import_model(exported(config), config=copy)
    assert contents(copy) == contents(config)
    with Classifier(config=copy) as imported:
        assert statuses(imported.learn_many(DOCUMENTS)) == {"unchanged", "retired"}
        imported.relabel("bee", "dog")
        assert imported.stats().classes.keys() == {"dog"}


def test_other_writers_and_mirrors_go_on_beside_it(model, config):
    more = documents(topical_texts(300, LABELS, seed=2, words=12), "more")

    def learn(some):
        with Classifier(config=config) as writer:
            for each in some:
                writer.learn(each)

    writers = [threading.Thread(target=learn, args=[more[n::2]]) for n in range(2)]
    with Classifier(config=config) as reader:
        reader.warm_up()
        for thread in writers:
            thread.start()
        for old, new in ("ant", "bee"), ("cow", None), ("bee", "elk"), ("dog", "fox"):
            model.relabel(old, new) if new else model.retire(old)
            assert old not in reader.classify_many(PROBES)[0].probabilities
        for thread in writers:
            thread.join()
        assert reader.classify_many(PROBES) == model.classify_many(PROBES)
    expected = under([*DOCUMENTS, *more], ant="elk", bee="elk", cow=None, dog="fox")
    assert_is_recount(model, config, expected)


class Killed(BaseException):
    pass


def test_a_death_at_any_round_trip_leaves_the_old_model_or_the_new(model, config, monkeypatch):
    before, send = contents(config), Wire.send
    model.warm_up()
    for fatal in itertools.count():
        sent = itertools.count()

        def dying(self, *arguments, fatal=fatal, sent=sent, **options):
            if next(sent) >= fatal:
                raise Killed
            return send(self, *arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Wire, "send", dying)
            try:
                model.relabel("ant", "bee")
                break
            except Killed:
                if contents(config) != before:
                    break
    assert fatal > 10
    assert_is_recount(model, config, under(DOCUMENTS, ant="bee"))
    with redis.Redis.from_url(config.redis_url) as client:
        assert {client.ttl(key) > 0 for key in client.keys("*default}:0:*")} == {True}
        assert {client.ttl(key) for key in client.keys("*default}:1:*")} == {-1}
        clear_leftovers(config)
        assert not client.keys("*default}:0:*")


@pytest.mark.parametrize("step", ["update", "watch"])
@pytest.mark.parametrize("event", ["sweep", "lesson"])
def test_it_starts_again_if_its_draft_is_swept_or_overtaken(
    model, config, monkeypatch, step, event
):
    original, late = getattr(RedisDraft, step), Document("too late", "late", ("ant",))

    def interrupted(*arguments):
        monkeypatch.setattr(RedisDraft, step, original)
        if event == "sweep":
            clear_leftovers(config)
        else:
            redis.Redis.from_url(config.redis_url).delete("streamnb:{default}:writer")
            Classifier(config=config).learn(late)
        return original(*arguments)

    monkeypatch.setattr(RedisDraft, step, interrupted)
    model.relabel("ant", "bee")
    assert_is_recount(model, config, under(DOCUMENTS + [late] * (event == "lesson"), ant="bee"))
    assert statuses(model.learn_many(DOCUMENTS)) == {"unchanged"}


def test_a_sweep_of_unwatched_copies_just_before_the_switch_loses_nothing(
    model, config, monkeypatch
):
    original = RedisDraft.switch_commands

    def swept(*arguments):
        monkeypatch.setattr(RedisDraft, "switch_commands", original)
        clear_leftovers(config)
        return original(*arguments)

    monkeypatch.setattr(RedisDraft, "switch_commands", swept)
    monkeypatch.setattr("streamnb.store.draft._MOST_WATCHED", 0)
    model.relabel("ant", "bee")
    assert_is_recount(model, config, under(DOCUMENTS, ant="bee"))
    assert statuses(model.learn_many(DOCUMENTS)) == {"unchanged"}


def test_a_redis_with_no_room_for_the_draft_keeps_the_model(config, own_server):
    config = replace(config, redis_url=own_server.url)
    with Classifier(config=config, preset="text") as model:
        model.learn_many(documents(topical_texts(3000, LABELS)))
        before, client = contents(config), own_server.client
        client.config_set("maxmemory", client.info("memory")["used_memory"] + 100_000)
        with pytest.raises(Unavailable, match=r"full|memory"):
            model.relabel("ant", "bee")
        assert contents(config) == before
        assert not client.keys("*:0:*")
