"""The verbs. Each has a module with `add_flags(verb)` and `run(arguments, console)`.

Only the chosen verb's module is imported. It imports whatever loads Numba inside its functions, so
that its --help and its usage errors come at once.
"""

from importlib import import_module
from keyword import iskeyword

from streamnb.cli.arguments.parser import Verb

SUMMARIES = {
    "init": "create a model",
    "learn": "learn labelled documents now",
    "train": "learn ham and spam from whole mailboxes, in a mixed order",
    "unlearn": "take back learned documents",
    "classify": "print a verdict per document",
    "history": "print remembered verdicts",
    "features": "list the best features, or use only those",
    "rules": "load or show handwritten rules",
    "allow": "take a sender's mail for ham",
    "block": "take a sender's mail for spam",
    "send": "queue documents to be classified, or learned",
    "work": "run a worker on both queues",
    "results": "print the workers' verdicts so far",
    "dead": "list or retry messages that failed",
    "serve": "answer as a spamd server, a milter, or an HTTP API with a page",
    "compile": "compile the kernels now, as when building an image",
    "filter": "copy a mail from standard input to output, with its verdict",
    "stats": "print the counters, memory and queue lag",
    "set": "show or change a model's settings",
    "prune": "bring a model within its memory budget now",
    "undo": "take back lessons by source, user or time",
    "relabel": "rename a class, or merge it into another",
    "retire": "remove a class and all that it learned",
    "reuse": "let a renamed or retired label start a class again",
    "export": "write a model to a file",
    "import": "load a model from an export",
    "models": "list the models",
    "copy": "copy a model to another name",
    "delete": "delete a model",
    "doctor": "check Redis, the model and its queues",
    "evaluate": "measure accuracy on a scratch model",
    "demo": "stream labelled mail through temporary workers",
}


def load(name: str, verb: Verb) -> None:
    """Give a verb's parser its flags, and the function that carries it out."""
    module = import_module(f"{__name__}.{name}_" if iskeyword(name) else f"{__name__}.{name}")
    module.add_flags(verb)
    verb.set_defaults(run=module.run)
