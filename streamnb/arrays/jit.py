"""How kernels are compiled and cached.

Kernels allocate nothing: their callers pass every array in. That lets us switch off Numba's
reference counting, which would otherwise cost more than the work in the per-word loops.
Kernels do not check bounds either; set NUMBA_BOUNDSCHECK=1 to test them with checks.
"""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> Path:
    # Numba notices a change to a kernel's own file, but not to the kernels that it calls.
    # So the folder's name covers every file that can hold one.
    package = Path(__file__).parent.parent
    stamp = zlib.crc32(str(numba.config.BOUNDSCHECK).encode())
    for layer in ("arrays", "features", "rules", "store", "classifier"):
        for source in sorted((package / layer).glob("*.py")):
            if b"arrays.jit" in (code := source.read_bytes()):
                stamp = zlib.crc32(code, stamp)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("streamnb")
    return Path(root, f"kernels-{stamp:08x}")


_CACHE = _cache_folder()
if not _CACHE.exists():
    logging.getLogger("streamnb").info("Compiling the kernels. This happens only once.")


def kernel(function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    # Numba reads the folder as it decorates. Put it back for the program's own kernels.
    folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = folder


def inner(function: F) -> F:
    """Let kernels call a function."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def inlined(function: F) -> F:
    """Like `inner`, for a function so short and hot that a call would cost more than it does."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))
