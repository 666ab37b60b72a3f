"""How much of a document a class has seen before. A text that fits no class has little."""

from streamnb.arrays.jit import inlined


@inlined
def share_known(known: int, words: int) -> float:
    return (known + 1) / (words + 1)
