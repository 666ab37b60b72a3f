"""Allow and block: editing the sender lists, and the verdicts that they decide."""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from streamnb.classifier.inputs import DocumentBatch
from streamnb.classifier.users import user_named
from streamnb.protocols.headers import header_of
from streamnb.protocols.senders import (
    Address,
    from_addresses,
    is_authenticated,
    names_of,
    sender_named,
)
from streamnb.store.interface import SenderLists, Transaction
from streamnb.store.senders import fetch_senders, senders_change
from streamnb.store.state import ModelState
from streamnb.values.config import Config
from streamnb.values.document import label_key
from streamnb.values.errors import InvalidSettings
from streamnb.values.fields import Composite
from streamnb.values.limits import MAX_USER_CHARACTERS
from streamnb.values.senders import ListedSender, Listing
from streamnb.values.verdict import Verdict

# Every change rewrites them all, and every server then reads them all.
MOST_SENDERS = 50_000
_UNPROVEN = "The sender is on an allow list, but trusted_authserv does not vouch for this mail."


def as_stored(entry: ListedSender, config: Config) -> ListedSender:
    """Return an entry with its sender and user in their one spelling, or raise InvalidSettings."""
    user = entry.user
    if entry.list not in get_args(Listing):
        raise InvalidSettings(f"The lists are allow and block, and not {entry.list!a:.40}.")
    if user is not None:
        is_name = isinstance(user, str) and user.isprintable() and len(user) <= MAX_USER_CHARACTERS
        if not (is_name and (user := user_named(user, config))):
            raise InvalidSettings(f"{entry.user!a:.80} is not a user. Leave it out for the site.")
    unauthenticated = bool(entry.unauthenticated) and entry.list == "allow"
    return ListedSender(sender_named(entry.sender), entry.list, user, unauthenticated)


def edit_lists(
    transaction: Transaction, state: ModelState, entries: Sequence[ListedSender], remove: bool
) -> list[ListedSender]:
    """Add or remove entries, and return those for which that changed anything."""
    lists = fetch_senders(transaction.fetch) if state.senders_stamp else {}
    changed = []
    for entry in entries:
        key = entry.user, entry.sender
        if remove and key in lists and lists[key].list == entry.list:
            changed.append(lists.pop(key))
        elif not remove and lists.get(key) != entry:
            lists[key] = entry
            changed.append(entry)
    if len(lists) > MOST_SENDERS:
        raise InvalidSettings(f"The lists hold up to {MOST_SENDERS:,} senders. Remove some first.")
    if changed:
        transaction.commit(senders_change(state, lists))
    else:
        transaction.check()
    return changed


def with_lists(
    verdicts: list[Verdict], documents: DocumentBatch, lists: SenderLists, authserv: str | None
) -> list[Verdict]:
    """Return the verdicts, with those on listed senders' mail overruled."""
    for place, content in enumerate(documents.contents):
        mail = content.content if type(content) is Composite else content
        if isinstance(mail, bytes):
            user = documents.users[place] if documents.users else None
            verdicts[place] = listed(verdicts[place], mail, user, lists, authserv)
    return verdicts


def listed(
    verdict: Verdict, mail: bytes, user: str | None, lists: SenderLists, authserv: str | None
) -> Verdict:
    """Return the verdict on a mail once the lists have had their say."""
    header = header_of(mail)
    addresses, is_lone = from_addresses(header)
    for address in addresses:
        for entry in _entries_for(address, user, lists):
            if entry.list == "block":
                return _decided(verdict, entry)
            if is_lone and (
                entry.unauthenticated
                or (authserv and is_authenticated(header, address[1], authserv))
            ):
                return _decided(verdict, entry)
            # It may be forged, so a wider block still holds.
            verdict = replace(verdict, reason=verdict.reason or _UNPROVEN)
    return verdict


def _entries_for(address: Address, user: str | None, lists: SenderLists) -> list[ListedSender]:
    """Return the user's before the site's, and of each the most specific first."""
    names, owners = names_of(address), (user, None) if user else (None,)
    return [lists[owner, name] for owner in owners for name in names if (owner, name) in lists]


def _decided(verdict: Verdict, entry: ListedSender) -> Verdict:
    """A list needs no training, so the model may lack either class."""
    chances = verdict.probabilities
    spam = next((label for label in chances if label_key(label) == "spam"), "spam")
    others = [label for label in chances if label != spam]
    label = spam if entry.list == "block" else max(others, key=chances.__getitem__, default="ham")
    whose = "user's" if entry.user else "site's"
    return replace(
        verdict,
        label=label,
        outcome="sure",
        probabilities=dict.fromkeys([*chances, spam], 0.0) | {label: 1.0},
        reason=f"{entry.sender} is on the {whose} {entry.list} list.",
        labels=None if verdict.labels is None else [label],
        listed=entry.list,
    )
