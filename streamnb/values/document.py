"""What is classified or learned."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import msgspec

from streamnb.values import limits
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import Category, Composite, compose, native, plain_categories
from streamnb.values.fields import Content as Content

_RAW = (bytes, str)  # Writing `bytes | str` would build a union for every document.


class Document(msgspec.Struct, frozen=True, gc=False):
    """One message, with what is known about it.

    Attributes:
        content: Raw mail (bytes), plain text (str) or feature counts. None only to unlearn by id.
        id: The caller's id. It is the document's identity, and comes back on the verdict.
            A whole number becomes text.
        labels: The classes to learn it as; None if it is unlabelled.
        title: The title of a text.
        metadata: Any JSON value. It comes back on the verdict and is never a feature.
        origin: Where it was read, such as `inbox.mbox:12`. It stands in for a missing id on
            verdicts and in errors, but is no identity.
        key: The identity of a text with no id: a file row's content and occurrence, or its
            queue entry.
        numbers: Numeric features by name, such as a price or a length.
        user: Whose personal corrections to classify it with, or to teach in place of the model.
        texts: Several texts by name, beside the content or in its place. Each is read as if it
            were the only one.
        categories: Values by name, such as {"plan": "pro"}. Each is one feature.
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
    texts: Mapping[str, str | None] | None = None
    categories: Mapping[str, Category] | None = None

    def __post_init__(self) -> None:
        if self.id is not None and type(self.id) is not str:
            msgspec.structs.force_setattr(self, "id", id_text(self.id))

    @property
    def full_content(self) -> Content | Composite | None:
        """The content with any texts and categories, as it is scored and identified."""
        if self.content is None or not (self.texts or self.categories):
            return self.content
        return compose(self.content, self.texts, self.categories)

    @property
    def is_blank(self) -> bool:
        """Whether it is an empty text or mail, with nothing beside it."""
        content = self.content
        if not isinstance(content, _RAW) or (content and not content.isspace()):
            return False
        return not (self.title.strip() or self.numbers or compose("", self.texts, self.categories))

    @property
    def name(self) -> str | None:
        """What to call the document on a verdict or in an error."""
        return self.origin if self.id is None else self.id

    @property
    def size(self) -> int:
        """Roughly how many bytes it holds."""
        size = content_size(self.content) + len(self.title)
        if self.texts is None and self.categories is None:
            return size
        return size + _fields_size(self.texts) + _fields_size(self.categories)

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
        if self.texts is not None:
            _check_texts(self.texts, content_size(self.content))
        if self.categories is not None:
            _check_categories(self.categories)


def id_text(id: Any) -> Any:
    """Return a whole number as text. Anything else is left for `check` to refuse."""
    value = native(id)
    # From 2**53 up, a float may have been rounded to another document's id.
    is_whole = type(value) is float and value.is_integer() and abs(value) < 2**53
    return str(int(value)) if is_whole or type(value) is int else id


def label_key(label: str) -> str:
    """Return what the spellings of one class have in common: to a model, `Spam ` is `spam`."""
    return label.strip().casefold()


def content_size(content: Content | Composite | None) -> int:
    """Return roughly how many bytes some content holds."""
    if isinstance(content, _RAW):
        return len(content)
    if isinstance(content, Composite):
        return content_size(content.content) + sum(map(len, content.texts + content.categories))
    return 16 * len(content) if isinstance(content, Mapping) else 0


def check_content(content: object) -> None:
    """Raise InvalidDocument unless this is mail, text or feature counts within the limits."""
    if isinstance(content, _RAW):
        _check_size(len(content))
    elif isinstance(content, Mapping):
        for feature, count in content.items():
            _check_feature(feature, count)
    else:
        raise InvalidDocument(
            "A document must be raw mail (bytes), text (str) or feature counts (a mapping), "
            f"not {type(content).__name__}."
        )


def unchecked_size(document: Document) -> int:
    """Return the size of a document that may yet be refused."""
    return document.size if isinstance(document.title, str) else 0


def batched[T](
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


def _fields_size(fields: object) -> int:
    # Batches are cut by size before their documents are checked.
    return sum(map(content_size, fields.values())) if isinstance(fields, Mapping) else 0


def _check_size(size: int) -> None:
    if size > limits.MAX_DOCUMENT_BYTES:
        raise InvalidDocument(
            f"The document has {size:,} bytes; the limit is {limits.MAX_DOCUMENT_BYTES:,}."
        )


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


def _check_texts(texts: object, content_bytes: int) -> None:
    if not isinstance(texts, Mapping) or len(texts) > limits.MAX_TEXTS:
        raise InvalidDocument(f"`texts` must map up to {limits.MAX_TEXTS} names to texts.")
    for name, text in texts.items():
        _check_name("A text's name", name, limits.MAX_LABEL_CHARACTERS)
        if not (isinstance(text, str) or native(text) is None):
            raise InvalidDocument(f"{name!r} must be text, not {type(text).__name__}.")
    _check_size(content_bytes + _fields_size(texts))


def _check_categories(categories: object) -> None:
    if not isinstance(categories, Mapping) or len(categories) > limits.MAX_CATEGORIES:
        raise InvalidDocument(
            f"`categories` must map up to {limits.MAX_CATEGORIES:,} names to values."
        )
    for name in categories:
        _check_name("A category's name", name, limits.MAX_LABEL_CHARACTERS)
    for name, value in plain_categories(categories).items():
        _check_name(f"The category {name!r}", value, limits.MAX_CATEGORY_CHARACTERS)


def _check_numbers(numbers: object) -> None:
    if not isinstance(numbers, Mapping) or len(numbers) > limits.MAX_NUMBERS:
        raise InvalidDocument(f"`numbers` must map up to {limits.MAX_NUMBERS:,} names to numbers.")
    for name, number in numbers.items():
        _check_name("A number's name", name, limits.MAX_LABEL_CHARACTERS)
        if not (isinstance(number, Real) and -1e100 <= number <= 1e100):  # type: ignore[operator]
            raise InvalidDocument(
                f"{name!r} must be a number within ±1e100. Leave it out if unknown."
            )
