"""The verbs that set how a model works: `init`, `set`, `prune`, `rules` and `features`."""

from argparse import Namespace

from streamnb.cli.arguments import config_of, flags, kinds, open_classifier
from streamnb.cli.arguments.changes import change
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, plural
from streamnb.store import read_memory, read_stats
from streamnb.values.errors import StreamnbError
from streamnb.values.handwritten import HandRules
from streamnb.values.settings import CHANGEABLE, duration_text, make_settings
from streamnb.values.sizes import megabytes


def add_init_flags(verb: Verb) -> None:
    flags.add_settings(verb, required=True)


def run_init(arguments: Namespace, console: Console) -> None:
    settings = make_settings(arguments.preset, arguments.set)
    config = config_of(arguments)
    with open_classifier(arguments) as classifier:
        classifier.create(settings)
    console.say(f"Model {config.model!r} is ready, with the {settings.preset} preset.")


def add_set_flags(verb: Verb) -> None:
    flags.add_json(verb, "them")
    meaning = f"a new value for one of {', '.join(CHANGEABLE)}"
    verb.add_argument("changes", nargs="*", type=change, metavar="KEY=VALUE", help=meaning)


def run_set(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import no_such_model

    config = config_of(arguments)
    if read_stats(config).settings is None:
        raise no_such_model(config.model)
    with open_classifier(arguments) as classifier:
        settings = classifier.change(**dict(arguments.changes))
    values = {name: getattr(settings, name) for name in CHANGEABLE}
    if not settings.encoder:
        del values["encoder"]
    shown = values | {"remember": duration_text(settings.remember)}
    console.listing([values], ([f"{name}={value}"] for name, value in shown.items()))
    if (used := read_memory(config)) > settings.memory_budget:
        console.note(f"The model takes {megabytes(used)}. Learning, or `prune`, will shrink it.")


def add_prune_flags(verb: Verb) -> None:
    meaning = "first set the budget, for good, as in 200MB"
    verb.add_argument("--budget", metavar="SIZE", help=meaning)


def run_prune(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import clear_leftovers, no_such_model

    config = config_of(arguments)
    before, used_before = read_stats(config), read_memory(config)
    clear_leftovers(config)  # Only now, when we know that the model is not from a newer streamnb.
    if (settings := before.settings) is None:
        raise no_such_model(config.model)
    with open_classifier(arguments) as classifier:
        if arguments.budget is not None:
            settings = classifier.change(memory_budget=arguments.budget.strip())
        classifier.prune()
        words = classifier.stats().vocabulary
    used = read_memory(config)
    console.say(
        f"The model went from {megabytes(used_before)} and {plural(before.vocabulary, 'word')} "
        f"to {megabytes(used)} and {words:,}. Its budget is {megabytes(settings.memory_budget)}."
    )


def add_rules_flags(verb: Verb) -> None:
    flags.add_json(verb, "them")
    add = verb.add_mutually_exclusive_group().add_argument
    add("file", nargs="?", metavar="FILE", help="replace them with a TOML file's")
    add("--clear", action="store_true", help="remove them")


def run_rules(arguments: Namespace, console: Console) -> None:
    with open_classifier(arguments) as classifier:
        if arguments.clear:
            count = len(classifier.rules().rules)
            classifier.load_rules(HandRules())
            console.say(f"Removed {plural(count, 'rule')}.")
        elif arguments.file is not None:
            classifier.load_rules(arguments.file)
            console.say(f"Loaded {plural(len(classifier.rules().rules), 'rule')}.")
        loaded = classifier.rules()
    if console.json:
        console.objects([loaded])
    elif arguments.file is None and not arguments.clear:
        console.rows(
            (r.name or "-", r.label, f"{r.weight:+g}", r.field, r.pattern) for r in loaded.rules
        )
        if not loaded.rules:
            console.note("The model has no rules. `streamnb rules FILE` loads some.")


def add_features_flags(verb: Verb) -> None:
    flags.add_json(verb, "them")
    methods = ("mutual-information", "chi-squared")
    verb.add_argument("--method", choices=methods, default=methods[0], help="how to rank them")
    add = verb.add_mutually_exclusive_group().add_argument
    add("--top", type=kinds.count, default=20, metavar="N", help="list N a class (20)")
    add("--restrict", type=kinds.count, metavar="K", help="score with the best K only")
    add("--all", action="store_true", help="score with all of them again")


def run_features(arguments: Namespace, console: Console) -> None:
    with open_classifier(arguments) as classifier:
        stats = classifier.stats()
        if not stats.documents:
            raise StreamnbError("The model has learned nothing, so it has no features yet.")
        if arguments.restrict or arguments.all:
            used = classifier.restrict(arguments.restrict, arguments.method)
            console.objects([{"used": used, "vocabulary": stats.vocabulary}])
            console.say(f"Scoring uses {used:,} of {plural(stats.vocabulary, 'feature')}.")
            return
        best = classifier.best_features(arguments.top, arguments.method)
    console.listing(
        ({"label": label, "features": ranked} for label, ranked in best.items()),
        ((label, name, f"{score:.6g}") for label, ranked in best.items() for name, score in ranked),
    )
