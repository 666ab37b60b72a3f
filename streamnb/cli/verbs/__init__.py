"""The verbs. Each has the functions `add_VERB_flags(verb)` and `run_VERB(arguments, console)`.

Only the chosen verb's module is imported. It imports whatever loads Numba inside its functions, so
that its --help and its usage errors come at once.
"""

from importlib import import_module

from streamnb.cli.arguments.parser import Verb

# Each verb's module and summary, in the order of --help.
_VERBS = {
    "init": ("settings", "create a model"),
    "learn": ("learn", "learn labelled documents now"),
    "train": ("train", "learn ham and spam from whole mailboxes, in a mixed order"),
    "unlearn": ("learn", "take back learned documents"),
    "classify": ("classify", "print a verdict per document"),
    "history": ("history", "print remembered verdicts"),
    "features": ("settings", "list the best features, or use only those"),
    "rules": ("settings", "load or show handwritten rules"),
    "allow": ("senders", "take a sender's mail for ham"),
    "block": ("senders", "take a sender's mail for spam"),
    "send": ("queues", "queue documents to be classified, or learned"),
    "work": ("daemons", "run a worker on both queues"),
    "results": ("queues", "print the workers' verdicts so far"),
    "dead": ("queues", "list or retry messages that failed"),
    "serve": ("daemons", "answer as a spamd server, a milter, or an HTTP API with a page"),
    "compile": ("daemons", "compile the kernels now, as when building an image"),
    "filter": ("filter", "copy a mail from standard input to output, with its verdict"),
    "stats": ("stats", "print the counters, memory and queue lag"),
    "set": ("settings", "show or change a model's settings"),
    "prune": ("settings", "bring a model within its memory budget now"),
    "undo": ("undo", "take back lessons by source, user or time"),
    "relabel": ("classes", "rename a class, or merge it into another"),
    "retire": ("classes", "remove a class and all that it learned"),
    "reuse": ("classes", "let a renamed or retired label start a class again"),
    "export": ("models", "write a model to a file"),
    "import": ("models", "load a model from an export"),
    "models": ("models", "list the models"),
    "copy": ("models", "copy a model to another name"),
    "delete": ("models", "delete a model"),
    "doctor": ("models", "check Redis, the model and its queues"),
    "evaluate": ("evaluate", "measure accuracy on a scratch model"),
    "demo": ("demo", "stream labelled mail through temporary workers"),
}
SUMMARIES = {name: summary for name, (_, summary) in _VERBS.items()}


def load(name: str, verb: Verb) -> None:
    """Give a verb's parser its flags, and the function that carries it out."""
    module = import_module(f"{__name__}.{_VERBS[name][0]}")
    getattr(module, f"add_{name}_flags")(verb)
    verb.set_defaults(run=getattr(module, f"run_{name}"))
