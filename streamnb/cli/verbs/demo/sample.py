"""Made-up mail for `demo`: office mail and spam, put together from stock sentences."""

import random

from streamnb.values.document import Document

_MAILS_PER_HALF = 1000
_CLUB_NEWSLETTERS = 5

# Each kind of mail has senders, subjects and sentences.
_OFFICE = (
    ["accounts@example.com", "builds@example.com", "support@example.com", "team@example.com"],
    ["Notes from Monday", "Release plan", "Invoice query", "Lunch on Friday", "Review needed"],
    [
        "The meeting has moved to Thursday morning.",
        "I have attached the figures for last quarter.",
        "Could you review my change before the release?",
        "The nightly build failed on the database tests.",
        "Thanks for the draft; my comments are in the margin.",
        "The customer asked about the delivery date again.",
        "We agreed to postpone the migration until spring.",
        "Please book a room for the planning session.",
        "Your order of printer paper arrives today.",
    ],
)
_SPAM = (
    ["deals@offers.example", "winner@prizes.example", "loans@cash.example", "vip@luck.example"],
    ["You have won", "Exclusive offer inside", "Last chance", "Free gift for you", "Act now"],
    [
        "Claim your free prize now, before it expires!",
        "This exclusive offer is for selected members only.",
        "Click the link to confirm your account and password.",
        "Save 90% on luxury watches, with free shipping.",
        "You are approved for a loan, with no credit check.",
        "Earn thousands a week from home, guaranteed.",
        "Hurry, the discount ends at midnight!",
        "Send your bank details to receive the transfer.",
        "Your order of miracle pills is waiting today.",
    ],
)
# Wanted mail that sounds like spam. The model has never seen it, so it needs a correction.
_CLUB = (
    ["news@garden-club.example"],
    ["Garden club: exclusive offer"],
    [
        "Claim your free tulip bulbs now, members only!",
        "Hurry, the discount on compost and seedlings ends at midnight!",
        "Click the link to enter the allotment prize draw.",
    ],
)


def sample_mail() -> tuple[list[Document], list[Document]]:
    """Return labelled mail to learn, and more to classify. It is the same every time."""
    chance = random.Random(0)
    kinds = chance.choices([("ham", _OFFICE), ("spam", _SPAM)], k=2 * _MAILS_PER_HALF)
    kinds[-_CLUB_NEWSLETTERS:] = [("ham", _CLUB)] * _CLUB_NEWSLETTERS
    documents = []
    for number, (label, (senders, subjects, sentences)) in enumerate(kinds, 1):
        subject = chance.choice(subjects)
        mail = (
            f"From: {chance.choice(senders)}\nTo: you@example.com\nSubject: {subject}\n"
            f"Message-ID: <{number}@example.com>\n\n{' '.join(chance.sample(sentences, 3))}\n"
        )
        origin = f'mail {number}, "{subject}"'
        documents.append(Document(mail.encode(), labels=(label,), origin=origin))
    return documents[:_MAILS_PER_HALF], documents[_MAILS_PER_HALF:]
