"""What makes two documents the same one."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import batched, pairwise
from typing import Any

import msgpack
import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.jit import Array, kernel
from streamnb.arrays.machine import PAD, unsigned
from streamnb.arrays.strings import Strings
from streamnb.features.fields import MAX_HEADER_BYTES, OLD_VERDICT, find_fields
from streamnb.features.names import code_set
from streamnb.values.document import Document
from streamnb.values.fields import Composite

# What delivery leaves alone. The Message-ID is not enough: spammers reuse it.
_LASTING_FIELDS = code_set("from to date subject message-id")
# Servers refold lines and change line ends, and an mbox quotes "From " with ">".
_IS_LASTING = np.array([byte not in b" \t\r\n>" for byte in range(256)], np.uint64)
_MAILS_AT_A_TIME = 64  # So that each is still in the cache when its turn comes.
_TAGGED_SUBJECT = re.compile(rb"(?i)(\nsubject[ \t]*:)" + OLD_VERDICT.encode())


def digests(documents: Sequence[Document]) -> list[str | None]:
    """Return a digest of each document's content; None where it has none.

    A mail's covers only what survives delivery, so a reported copy matches the scanned one.
    """
    mails = _lasting([each.content for each in documents if isinstance(each.content, bytes)])
    pack = msgpack.Packer(unicode_errors="replace").pack
    result: list[str | None] = []
    for document in documents:
        content: Any = document.full_content
        if content is None:
            result.append(None)
            continue
        fields = b""
        if isinstance(content, Composite):
            content, fields = content.content, content.packed_fields()
        if isinstance(content, bytes):
            digest = hashlib.sha256(next(mails))
        else:
            if not isinstance(content, str):
                content = sorted((name, int(count)) for name, count in content.items())
            digest = hashlib.sha256(pack((document.title, content)))
        if document.numbers:
            numbers = sorted((name, float(n)) for name, n in document.numbers.items())
            digest.update(repr(numbers).encode())
        if fields:
            digest.update(fields)
        result.append(digest.hexdigest()[:32])
    return result


def _lasting(mails: list[bytes]) -> Iterator[memoryview]:
    """Yield what survives delivery of each mail."""
    for first in range(0, len(mails), _MAILS_AT_A_TIME):
        some = mails[first : first + _MAILS_AT_A_TIME]
        texts = strings.from_list([part for mail in some for part in _fields_and_body(mail)])
        _squeeze(texts, _IS_LASTING)
        data = texts.data.data
        yield from (data[start:stop] for start, stop in pairwise(texts.bounds[::2].tolist()))


def _fields_and_body(mail: bytes) -> tuple[bytes, bytes]:
    header = mail[:MAX_HEADER_BYTES]
    size = len(header)
    *bounds, last, end = find_fields(header + PAD, 0, size, _LASTING_FIELDS, size, False)
    end = last if end == MAX_HEADER_BYTES else end  # A field cut by the limit counts as body.
    spans = sorted(batched(bounds, 2, strict=True))
    fields = b"".join(
        [
            b"\n" + header[header.rfind(b"\n", 0, at) + 1 : stop]
            for at, stop in spans
            if 0 < at <= end
        ]
    ).replace(b"\n" + BOM_UTF8, b"\n", 1)
    return _TAGGED_SUBJECT.sub(lambda found: found[1], fields), mail[end:]


@kernel
def _squeeze(texts: Strings, is_kept: Array) -> None:
    """Drop some bytes, in place. `bytes.translate` branches on each, and takes thrice as long."""
    data, bounds = texts
    at = start = unsigned(0)
    for index in range(1, len(bounds)):
        for place in range(start, unsigned(bounds[index])):
            data[at] = byte = data[place]
            at += is_kept[byte]
        start, bounds[index] = unsigned(bounds[index]), at
