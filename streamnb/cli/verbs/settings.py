"""Verbs on a model's settings and memory budget: init, set and prune."""

from argparse import Namespace

from streamnb.classifier import Classifier
from streamnb.cli.arguments import config_of
from streamnb.cli.console import Console, plural
from streamnb.store import read_memory, read_stats
from streamnb.upkeep.findings import megabytes
from streamnb.upkeep.models import clear_leftovers
from streamnb.upkeep.snapshot import no_such_model
from streamnb.values.settings import CHANGEABLE, make_settings


def init(arguments: Namespace, console: Console) -> None:
    settings = make_settings(arguments.preset, arguments.set)
    config = config_of(arguments)
    with Classifier(config=config) as classifier:
        classifier.create(settings)
    console.say(f"Model {config.model!r} is ready, with the {settings.preset} preset.")


def set_(arguments: Namespace, console: Console) -> None:
    config = config_of(arguments)
    if read_stats(config).settings is None:
        raise no_such_model(config.model)
    with Classifier(config=config) as classifier:
        settings = classifier.change(**dict(arguments.changes))
    values = {name: getattr(settings, name) for name in CHANGEABLE}
    if console.json:
        console.objects([values])
    else:
        console.rows([f"{name}={value}"] for name, value in values.items())
    if (used := read_memory(config)) > settings.memory_budget:
        console.note(f"The model takes {megabytes(used)}. Learning, or `prune`, will shrink it.")


def prune(arguments: Namespace, console: Console) -> None:
    config = config_of(arguments)
    before, used_before = read_stats(config), read_memory(config)
    clear_leftovers(config)  # Only now, when we know that the model is not from a newer streamnb.
    if (settings := before.settings) is None:
        raise no_such_model(config.model)
    with Classifier(config=config) as classifier:
        if arguments.budget is not None:
            settings = classifier.change(memory_budget=arguments.budget.strip())
        classifier.prune()
        words = classifier.stats().vocabulary
    if not (used := read_memory(config)):
        console.fail("The model cannot be measured, or pruned. Allow MEMORY USAGE in the ACL.")
        return
    console.say(
        f"The model went from {megabytes(used_before)} and {plural(before.vocabulary, 'word')} "
        f"to {megabytes(used)} and {words:,}. Its budget is {megabytes(settings.memory_budget)}."
    )
