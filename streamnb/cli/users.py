"""The flag `--user`."""

from argparse import Namespace

from msgspec.structs import replace

from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import InvalidSettings
from streamnb.values.users import user_named


def user_of(arguments: Namespace, config: Config) -> str | None:
    user = user_named(arguments.user, config)
    # An unset variable in a script must not turn one user's report into everyone's.
    if user is None and arguments.user is not None:
        raise InvalidSettings("--user is blank. Name a user, or leave it out for the shared model.")
    return user


def for_user(documents: list[Document], user: str | None) -> list[Document]:
    return [replace(document, user=user) for document in documents] if user else documents
