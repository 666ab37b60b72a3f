"""The flags `--user` and `--forwarded`."""

from argparse import Namespace

from msgspec.structs import replace

from streamnb.cli.console import Console
from streamnb.protocols.forwarded import attached_mails
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.users import user_named


def user_of(arguments: Namespace, config: Config) -> str | None:
    user = user_named(arguments.user, config)
    # An unset variable in a script must not turn one user's report into everyone's.
    if user is None and arguments.user is not None:
        raise InvalidSettings("--user is blank. Name a user, or leave it out for the shared model.")
    return user


def for_user(documents: list[Document], user: str | None) -> list[Document]:
    return [replace(document, user=user) for document in documents] if user else documents


def unwrapped(reports: list[Document], console: Console) -> list[Document]:
    """Return the mails attached to reports, under the reports' labels."""
    mails = []
    for report in reports:
        if report.content is None:  # An id to unlearn.
            mails.append(report)
            continue
        try:
            if not isinstance(report.content, bytes):
                raise InvalidDocument("It is not a mail, so nothing is attached to it.")
            mails += [
                Document(mail, labels=report.labels, origin=f"{report.name}[{number}]")
                for number, mail in enumerate(attached_mails(report.content), 1)
            ]
        except InvalidDocument as error:
            console.fail(f"{report.name}: {error}")
    return mails
