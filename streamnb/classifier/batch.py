"""Some documents on their way to verdicts, in each of their forms."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from streamnb.arrays.bags import Bags, Words, collect, merge
from streamnb.arrays.counts import Counts
from streamnb.arrays.jit import Array
from streamnb.arrays.segments import Segments
from streamnb.arrays.strings import bounds_of
from streamnb.classifier.inputs import DocumentBatch
from streamnb.features.featurizer import Featurizer
from streamnb.rules.passages import scores_passages
from streamnb.store.state import ModelState
from streamnb.store.table import WordTable
from streamnb.store.vector_sums import sums_by_column


class Batch:
    """A plain verdict needs only the written features, so all else is worked out when asked for.

    Unless detached, it lasts only until the thread's workspace or the store is next used.
    """

    state: ModelState
    table: WordTable
    personal: Array | None = None
    vectors: Sequence[bytes] = ()

    def __init__(self, documents: DocumentBatch, featurizer: Featurizer) -> None:
        self.documents, self._featurizer = documents, featurizer
        self._in_blocks = scores_passages(featurizer.settings)
        self.parsed = featurizer.parse(documents.contents, documents.titles)
        self.work = featurizer.write(self.parsed, self._in_blocks)

    @property
    def words(self) -> Words:
        return self._collected[0]

    @cached_property
    def segments(self) -> Segments:
        """Only for mail that is read in blocks."""
        bounds = self.work.first_segments[: len(self.documents.names) + 1].copy()
        return Segments(
            self._collected[1], self.work.buffer.segment_kinds[: bounds[-1]].copy(), bounds
        )

    @cached_property
    def bags(self) -> Bags:
        if self._in_blocks:
            return self.segments.documents(len(self.words.hashes))
        return self._collected[1]

    @cached_property
    def counts(self) -> Counts:
        return self.table.counts(self.state, self.words.hashes)

    @cached_property
    def vector_sums(self) -> Array:
        return sums_by_column(self.table.vector_sums, self.state.class_ids)

    def part(self, start: int, stop: int) -> tuple[Bags, Counts]:
        """Return the bags and the counts of a range of the words."""
        if stop - start >= len(self.words.hashes):
            return self.bags, self.counts
        counts = self.table.counts(self.state, self.words.hashes[start:stop])
        return self.bags.within(start, stop), counts

    def detach(self) -> None:
        """Copy all that another thread needs to explain the verdicts, and to remember them."""
        _ = self.counts, self._in_blocks and self.segments
        self.vector_sums = self.counts.vector_sums
        (hashes, *_), bags = self._collected
        own = Words(hashes, self.words.text(), np.arange(len(hashes), dtype=np.int32))
        self._collected = own, bags

    def join(self, others: Sequence[Batch]) -> None:
        """Take in other batches of this state. Each is detached, with one document and no vector.

        That leaves `parsed` behind, which only handwritten rules would need.
        """
        batches = self, *others
        if any(each.personal is not None for each in batches):
            none = np.zeros((1, len(self.state.labels)))
            self.personal = np.vstack([none if b.personal is None else b.personal for b in batches])
        columns = zip(*(each.documents for each in batches), strict=True)
        self.documents = DocumentBatch._make(list(chain(*column)) for column in columns)
        words, bags = merge([(each.words.source, each._collected[1]) for each in batches])
        by_word: dict[str, Any] = {
            name: np.concatenate([getattr(each.counts, name) for each in batches])[words.places]
            for name in ("words", "corrections", "totals", "selected")
        }
        self.counts, self._collected = self.counts._replace(**by_word), (words, bags)
        if self._in_blocks:
            kinds = [each.segments.kinds for each in batches]
            bounds = bounds_of(np.array(list(map(len, kinds))))
            self.segments = Segments(bags, np.concatenate(kinds), bounds)
        vars(self).pop("bags", None)  # It may have been worked out for the first alone.

    @cached_property
    def _collected(self) -> tuple[Words, Bags]:
        featurizer, documents = self._featurizer, len(self.documents.names)
        gather = featurizer.by_segment if self._in_blocks else featurizer.by_document
        return collect(gather(self.work, documents), featurizer.settings.count == "presence")
