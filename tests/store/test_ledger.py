from hypothesis import given
from hypothesis import strategies as st

from streamnb.store.ledger import Windows
from streamnb.store.state import Window

windows = st.builds(Window, st.integers(0, 3), st.integers(6, 9), st.integers(0, 3))
labels = st.sampled_from("dbeac")


@given(
    st.dictionaries(labels, windows, min_size=1), st.lists(st.none() | st.tuples(labels, windows))
)
def test_the_window_with_most_documents_is_shortened_and_of_equals_the_first(start, changes):
    kept = Windows(start)
    for change in changes:
        if change:
            kept.put(*change)
            continue
        label, old = max(kept.by_label.items(), key=lambda it: (it[1].documents, it[1].size))
        assert kept.drop_oldest() == (label, old.first)
        assert kept.by_label[label] == Window(old.first + 1, old.next, old.holes)
