"""What is classified or learned."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, TypeVar

import msgspec

from streamnb.values import limits
from streamnb.values.errors import InvalidDocument

Content = bytes | str | Mapping[str, int]
"""Raw mail, plain text, or ready-made feature counts."""

T = TypeVar("T")
_RAW = (bytes, str)  # Writing `bytes | str` would build a union for every document.


class Document(msgspec.Struct, frozen=True, gc=False):
    """One message, with what is known about it.

    Attributes:
        content: Raw mail (bytes), plain text (str) or feature counts. None only to unlearn by id.
        id: The caller's id. It is the document's identity, and comes back on the verdict.
        labels: The classes to learn it as; None if it is unlabelled.
        title: The title of a text.
        metadata: Any JSON value. It comes back on the verdict and is never a feature.
        origin: Where it was read, such as `inbox.mbox:12`. It stands in for a missing id on
            verdicts and in errors, but is no identity.
        key: The identity of a text with no id: a file row's content and occurrence, or its
            queue entry.
        numbers: Numeric features by name, such as a price or a length.
        user: Whose personal corrections to classify it with, or to teach in place of the model.
    """

    content: Content | None = ""
    id: str | None = None
    labels: tuple[str, ...] | None = None
    title: str = ""
    metadata: Any = None
    origin: str | None = None
    key: str | None = None
    numbers: Mapping[str, float] | None = None
    user: str | None = None

    @property
    def name(self) -> str | None:
        """What to call the document on a verdict or in an error."""
        return self.origin if self.id is None else self.id

    @property
    def size(self) -> int:
        """Roughly how many bytes it holds."""
        return content_size(self.content) + len(self.title)

    def check(self) -> None:
        """Raise InvalidDocument unless every field is of the right kind and within the limits."""
        if self.id is not None:
            _check_name("An id", self.id, limits.MAX_ID_CHARACTERS)
        if not isinstance(self.title, str):
            raise InvalidDocument(f"A title must be text, not {type(self.title).__name__}.")
        if self.content is not None or self.id is None:
            check_content(self.content)
        if self.labels is not None and not isinstance(self.labels, (tuple, list)):
            raise InvalidDocument("`labels` must be a tuple of labels, such as ('spam',).")
        for label in self.labels or ():
            _check_name("A label", label, limits.MAX_LABEL_CHARACTERS)
            if label.isspace():
                raise InvalidDocument("A label must not be blank.")
        if self.user is not None:
            _check_name("A user's name", self.user, limits.MAX_USER_CHARACTERS)
        if self.numbers is not None:
            _check_numbers(self.numbers)


def label_key(label: str) -> str:
    """Return what the spellings of one class have in common: to a model, `Spam ` is `spam`."""
    return label.strip().casefold()


def content_size(content: Content | None) -> int:
    """Return roughly how many bytes some content holds."""
    if isinstance(content, _RAW):
        return len(content)
    return 16 * len(content) if isinstance(content, Mapping) else 0


def check_content(content: object) -> None:
    """Raise InvalidDocument unless this is mail, text or feature counts within the limits."""
    if isinstance(content, _RAW):
        if len(content) > limits.MAX_DOCUMENT_BYTES:
            raise InvalidDocument(
                f"The document has {len(content):,} bytes; "
                f"the limit is {limits.MAX_DOCUMENT_BYTES:,}."
            )
    elif isinstance(content, Mapping):
        for feature, count in content.items():
            _check_feature(feature, count)
    else:
        raise InvalidDocument(
            "A document must be raw mail (bytes), text (str) or feature counts (a mapping), "
            f"not {type(content).__name__}."
        )


def batched(
    items: Iterable[T], size_of: Callable[[T], int], max_items: int, max_bytes: int
) -> Iterator[list[T]]:
    """Group a stream into lists, each closed once it reaches either bound."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) >= max_items or size >= max_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _check_name(what: str, name: object, limit: int) -> None:
    if not isinstance(name, str):
        raise InvalidDocument(f"{what} must be text, not {type(name).__name__}.")
    if not 0 < len(name) <= limit:
        raise InvalidDocument(f"{what} must have 1 to {limit} characters, not {len(name):,}.")
    if "\0" in name:
        raise InvalidDocument(f"{what} must not hold a NUL character.")
    if not name.isascii() and name.encode(errors="replace").decode() != name:
        raise InvalidDocument(f"{what} must be valid Unicode; {name!a} is not.")


def _check_feature(feature: object, count: Any) -> None:
    # A character takes at most four bytes.
    _check_name("A feature's name", feature, limits.MAX_FEATURE_BYTES // 4)
    if not (isinstance(count, Real) and 0 <= float(count) <= limits.MAX_FEATURE_COUNT) or count % 1:
        raise InvalidDocument(
            f"A feature's count must be a whole number from 0 to {limits.MAX_FEATURE_COUNT:,}. "
            "Give measurements as `numbers`."
        )


def _check_numbers(numbers: object) -> None:
    if not isinstance(numbers, Mapping) or len(numbers) > limits.MAX_NUMBERS:
        raise InvalidDocument(f"`numbers` must map up to {limits.MAX_NUMBERS:,} names to numbers.")
    for name, number in numbers.items():
        _check_name("A number's name", name, limits.MAX_LABEL_CHARACTERS)
        if not (isinstance(number, Real) and -1e100 <= number <= 1e100):  # type: ignore[operator]
            raise InvalidDocument(
                f"{name!r} must be a number within ±1e100. Leave it out if unknown."
            )
