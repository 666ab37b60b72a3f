"""Find remembered verdicts."""

from collections.abc import Iterator
from datetime import datetime

from streamnb.store.interface import Store
from streamnb.values.remembered import Remembered


def find_remembered(
    store: Store,
    id: str | None,
    message_id: str | None,
    queue_id: str | None,
    user: str | None,
    since: datetime | None,
) -> Iterator[Remembered]:
    """Yield the verdicts that pass every filter, oldest first."""
    if not (store.remembered and (state := store.state())):
        return
    wanted = message_id and _bare(message_id)
    for each in store.remembered.verdicts(state, round(since.timestamp() * 1e6) if since else 0):
        if (
            id in (None, each.id)
            and queue_id in (None, each.queue_id)
            and user in (None, each.user)
            and (wanted is None or (each.message_id and wanted == _bare(each.message_id)))
        ):
            yield each


def _bare(message_id: str) -> str:
    """Logs and mail programs differ on the angle brackets."""
    return message_id.strip().removeprefix("<").removesuffix(">")
