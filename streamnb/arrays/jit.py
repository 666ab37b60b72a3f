"""How kernels are compiled and cached.

Kernels allocate nothing: their callers pass every array in. That lets us switch off Numba's
reference counting, which would otherwise cost more than the work in the per-word loops.
Kernels do not check bounds either; `.ci/bounds-checks` tests them with checks.
"""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import register_jitable
from numpy.typing import NDArray

from streamnb.arrays.cache import cache_folder

Array = NDArray[Any]

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _announce_compiling() -> None:
    logging.getLogger("streamnb").info("Compiling the kernels. This happens only once.")


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    ours = cache_folder(Path(function.__code__.co_filename))
    if not ours.exists():
        _announce_compiling()
    # Numba reads the folder as it decorates. Put it back for the program's own kernels.
    folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(ours)
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = folder


def kernel_of_fixed_types[F: Callable[..., Any]](function: F) -> F:
    """Like `kernel`, but the first call's types are trusted for all later calls.

    Checking those of dozens of arrays takes a fifth of a short text's whole time.
    """
    dispatcher: Any = kernel(function)
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(F, call)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Let kernels call a function."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, for a function so short and hot that a call would cost more than it does."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))
