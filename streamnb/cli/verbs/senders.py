"""The verbs on sender lists: `allow` and `block`."""

from argparse import Namespace

from streamnb.cli.arguments import config_of, flags, open_classifier
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, plural
from streamnb.cli.inputs import user_of
from streamnb.values.senders import ListedSender, Listing

_NO_AUTHSERV = (
    "Only authenticated mail is allowed, and trusted_authserv is not set here. Set it wherever "
    "mail is classified, or add --unauthenticated."
)


def add_allow_flags(verb: Verb) -> None:
    add_block_flags(verb)
    meaning = "believe From alone, which anyone can forge"
    verb.add_argument("--unauthenticated", action="store_true", help=meaning)


def add_block_flags(verb: Verb) -> None:
    flags.add_json(verb, "each entry")
    add = verb.add_argument
    meaning = "an address, or a domain with its subdomains; with none, print the list"
    add("senders", nargs="*", metavar="SENDER", help=meaning)
    add("--user", metavar="NAME", help="on this user's list, and not the site's")
    add("--remove", action="store_true", help="take them off the list")
    verb.refuse(lambda given: given.remove and not given.senders, "--remove needs a SENDER")


def run_allow(arguments: Namespace, console: Console) -> None:
    _edit_or_print(arguments, console, "allow", arguments.unauthenticated)


def run_block(arguments: Namespace, console: Console) -> None:
    _edit_or_print(arguments, console, "block")


def _edit_or_print(
    arguments: Namespace, console: Console, listing: Listing, unauthenticated: bool = False
) -> None:
    config, user = config_of(arguments), user_of(arguments)
    entries = [ListedSender(each, listing, user, unauthenticated) for each in arguments.senders]
    with open_classifier(arguments) as classifier:
        if entries:
            shown = classifier.edit_senders(entries, remove=arguments.remove)
        else:
            shown = [each for each in classifier.senders(user) if each.list == listing]
    console.objects(shown)
    name = f"{user or 'the site'}'s {listing} list"
    if arguments.remove:
        console.say(f"Removed {plural(len(shown), 'sender')} from {name}.")
        if len(shown) < len(set(entries)):
            console.fail(f"Not on that list: {plural(len(set(entries)) - len(shown), 'sender')}.")
    elif entries:
        console.say(f"Added {plural(len(shown), 'sender')} to {name}.")
        if listing == "allow" and not (unauthenticated or config.trusted_authserv):
            console.note(_NO_AUTHSERV)
    elif not shown:
        console.note(f"No sender is on {name if user else f'any {listing} list'}.")
    elif not console.json:
        console.rows(
            (each.sender, each.user or "-", *["unauthenticated"] * each.unauthenticated)
            for each in shown
        )
