"""Where compiled kernels are kept. It imports no Numba, so that a supervisor may ask."""

import os
import re
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import platformdirs

_ROOT = Path(__file__).parents[2]
_JIT = "streamnb.arrays.jit"
# Parsing the files would slow every start. A test compares this with a real parser.
_FROM_IMPORT = re.compile(rb"from (streamnb[\w.]*) import (\([^)]*\)|.*)")
_PLAIN_IMPORT = re.compile(rb"import (streamnb[\w.]*)")


@cache
def kernel_sources() -> tuple[Path, ...]:
    """Return the files that define kernels, or functions for kernels to call."""
    return tuple(
        source
        for layer in ("arrays", "features", "rules", "store", "classifier")
        for source in sorted((_ROOT / "streamnb" / layer).rglob("*.py"))
        if any(name.startswith(_JIT) and name != f"{_JIT}.Array" for name in _imports(source))
    )


def kernel_dependencies(*sources: Path) -> list[Path]:
    """Return some files, and all of ours that they import, however indirectly."""
    found, pending = set(sources), list(sources)
    while pending:
        new = _imported_files(pending.pop()) - found
        found |= new
        pending += new
    return sorted(found)


def cache_folder(*sources: Path) -> Path:
    """Return the folder for the kernels of some files."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("streamnb")
    return Path(root, f"kernels-{_stamp(sources):08x}")


@cache
def _stamp(sources: tuple[Path, ...]) -> int:
    # Numba notices a change to a kernel's own file, but not to the functions that it calls or the
    # constants that it freezes. So the folder's name covers them all.
    stamp = zlib.crc32(str(os.environ.get("NUMBA_BOUNDSCHECK")).encode())
    for source in kernel_dependencies(*sources):
        stamp = zlib.crc32(_code(source), stamp)
    return stamp


@cache
def _code(source: Path) -> bytes:
    return source.read_bytes()


@cache
def _imported_files(source: Path) -> frozenset[Path]:
    return frozenset(map(_file_of, _imports(source)))


def _imports(source: Path) -> Iterator[str]:
    """Yield the full names of what a file imports from streamnb."""
    code = _code(source)
    yield from map(bytes.decode, _PLAIN_IMPORT.findall(code))
    for module, names in _FROM_IMPORT.findall(code):
        for name in re.findall(rb"(\w+)(?: as \w+)?", re.sub(rb"#.*", b"", names)):
            yield f"{module.decode()}.{name.decode()}"


def _file_of(name: str) -> Path:
    """Return the file of a module, or of the module that holds a name."""
    return _module_file(name) or _file_of(name.rpartition(".")[0])


@cache
def _module_file(name: str) -> Path | None:
    path = os.path.join(_ROOT, *name.split("."))
    return next(map(Path, filter(os.path.isfile, (f"{path}.py", f"{path}/__init__.py"))), None)
