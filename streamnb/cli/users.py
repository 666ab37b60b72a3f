"""The flag `--user`."""

from argparse import Namespace

from msgspec.structs import replace

from streamnb.values.document import Document
from streamnb.values.errors import InvalidSettings


def user_of(arguments: Namespace) -> str | None:
    user: str | None = arguments.user
    # An unset variable in a script must not turn one user's report into everyone's.
    if user is not None and not user.strip():
        raise InvalidSettings("--user is blank. Name a user, or leave it out for the shared model.")
    return user


def for_user(documents: list[Document], user: str | None) -> list[Document]:
    return [replace(document, user=user) for document in documents] if user else documents
