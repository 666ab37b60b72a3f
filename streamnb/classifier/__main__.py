"""What `streamnb compile` starts, so that the compiler's memory goes when it ends."""

import gc
import multiprocessing
import os
from unittest.mock import patch

from streamnb.classifier.warmup import compile_all, load_html_kernel, load_kernels_of_all_models
from streamnb.features.featurizer import Featurizer
from streamnb.processes.watch import load_watch
from streamnb.values.settings import PRESETS

_MEMORY_FOR_TWO = 2_000_000_000


def _compile_side_by_side() -> None:
    """The features' kernel takes longer than all the rest, which a child does meanwhile."""
    child = multiprocessing.get_context("fork").Process(target=_compile_the_rest, daemon=True)
    child.start()
    Featurizer(PRESETS["text"])([""])
    load_html_kernel()  # Most of it is now compiled in this process.
    child.join()


def _compile_the_rest() -> None:
    # Or this process would compile the features' kernel too. The other kernels take the same types
    # when documents have no features.
    with patch("streamnb.features.featurizer.write_pieces", return_value=True):
        load_kernels_of_all_models()
    load_watch()


gc.set_threshold(100_000)  # Numba keeps most of what it makes, so collecting often is a waste.
_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
if (os.process_cpu_count() or 1) > 1 and _memory >= _MEMORY_FOR_TWO:
    _compile_side_by_side()
compile_all()  # All that is left, so nothing depends on the child.
load_watch()
