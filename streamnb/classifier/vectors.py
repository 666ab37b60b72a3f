"""Documents to the vectors of their text, for a model that has an encoder."""

from collections.abc import Callable

from streamnb.encoders import Encode, encoder_of
from streamnb.features.featurizer import Featurizer, ParsedDocuments
from streamnb.features.matcher import readable_text
from streamnb.values.settings import Settings

Loader = Callable[[Settings], Encode]

# More than an encoder reads. It spares splitting and tokenizing the rest of a long text.
_MOST_BYTES, _MOST_CHARACTERS = 32_000, 2000


def vectors_of(
    featurizer: Featurizer, parsed: ParsedDocuments, load: Loader = encoder_of
) -> list[bytes]:
    """Return a vector for each document. Where none has text, as in unlearning, nothing loads."""
    texts = []
    for pieces in parsed.by_document():
        start = readable_text(pieces).lstrip()[:_MOST_BYTES]
        texts.append(" ".join(start.decode(errors="ignore").split())[:_MOST_CHARACTERS])
    return load(featurizer.settings)(texts) if any(texts) else [b""] * len(texts)
