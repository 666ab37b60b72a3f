"""Where compiled kernels are kept. It imports no Numba, so that a supervisor may ask."""

import os
import re
import zlib
from pathlib import Path

import platformdirs


def kernel_sources() -> list[Path]:
    """Return every file that can hold a kernel."""
    package = Path(__file__).parent.parent
    return [
        source
        for layer in ("arrays", "features", "rules", "store", "classifier")
        for source in sorted((package / layer).glob("*.py"))
        if re.search(rb"arrays\.jit", source.read_bytes())
    ]


def cache_folder() -> Path:
    # Numba notices a change to a kernel's own file, but not to the kernels that it calls.
    # So the folder's name covers them all.
    stamp = zlib.crc32(str(os.environ.get("NUMBA_BOUNDSCHECK")).encode())
    for source in kernel_sources():
        stamp = zlib.crc32(source.read_bytes(), stamp)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamnb")
    return Path(root, f"kernels-{stamp:08x}")
