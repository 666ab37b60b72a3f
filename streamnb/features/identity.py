"""What makes two documents the same one."""

import hashlib
import re
from collections.abc import Sequence

import msgpack
import numpy as np

from streamnb.features.fields import OLD_VERDICT, pick_fields
from streamnb.features.names import codes
from streamnb.values.document import Document

# What delivery leaves alone. The Message-ID is not enough: spammers reuse it.
_LASTING_FIELDS = np.array(codes("from to date subject message-id"))
# Servers refold lines and change line ends, and an mbox quotes "From " with ">".
_CHANGED_IN_DELIVERY = b" \t\r\n>"
_MAILS_AT_A_TIME = 64  # So that each is still in the cache when its turn comes.
_TAGGED_SUBJECT = re.compile(rb"(?i)(\nsubject:)" + OLD_VERDICT.encode())


def digests(documents: Sequence[Document]) -> list[str | None]:
    """Return a digest of each document's content; None where it has none.

    A mail's covers only what survives delivery, so a reported copy matches the scanned one.
    """
    mails = [document.content for document in documents if isinstance(document.content, bytes)]
    groups = (mails[at : at + _MAILS_AT_A_TIME] for at in range(0, len(mails), _MAILS_AT_A_TIME))
    picked = (
        pair for group in groups for pair in zip(*pick_fields(group, _LASTING_FIELDS), strict=True)
    )
    pack = msgpack.Packer(unicode_errors="replace").pack
    result: list[str | None] = []
    for document in documents:
        content = document.content
        if isinstance(content, bytes):
            fields, end = next(picked)
            fields = _TAGGED_SUBJECT.sub(lambda found: found[1], b"\n" + fields)
            lasting = (fields + content[end:]).translate(None, _CHANGED_IN_DELIVERY)
        elif content is None:
            result.append(None)
            continue
        else:
            if not isinstance(content, str):
                content = sorted((name, int(count)) for name, count in content.items())  # type: ignore[assignment]
            lasting = pack((document.title, content))
        if document.numbers:
            lasting += repr(
                sorted((name, float(n)) for name, n in document.numbers.items())
            ).encode()
        result.append(hashlib.sha256(lasting).hexdigest()[:32])
    return result
