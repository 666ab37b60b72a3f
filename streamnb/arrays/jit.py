"""How kernels are compiled and cached.

Kernels allocate nothing: their callers pass every array in. That lets us switch off Numba's
reference counting, which would otherwise cost more than the work in the per-word loops.
Kernels do not check bounds either; `.ci/bounds-checks` tests them with checks.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba import types
from numba.core import caching, codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin
from numpy.typing import NDArray

from streamnb.arrays.cache import cache_folder

Array = NDArray[Any]

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _announce_compiling() -> None:
    logging.getLogger("streamnb").info("Compiling the kernels. This happens only once.")


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    if not cache_folder(Path(function.__code__.co_filename)).exists():
        _announce_compiling()
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Numba's own passes over a folder that it cannot write, even one that is full."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> _Locator:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(cache_folder(Path(self._py_file)) / numba.__version__)


class _Files(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Files

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A kernel that cannot be kept still runs.
            self._save_overload(signature, compiled)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first readies the compiler, which is a quarter of a short command's time."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
    """Let kernels call a function, with positional arguments."""
    return _callable_from_kernels(function, is_inlined=False)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, for a function so short and hot that a call would cost more than it does."""
    return _callable_from_kernels(function, is_inlined=True)


def _callable_from_kernels[F: Callable[..., Any]](function: F, is_inlined: bool) -> F:
    # Numba's `register_jitable` optimises a function, and makes machine code of it, again for each
    # level of callers. This leaves both to the kernel at the top.

    @cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", is_inlined
        library = _Unfinished(target.codegen(), function.__name__)
        return compiler.compile_extra(
            cpu_target.typing_context, target, function, arguments, None, flags, {}, library
        )

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], _: Any) -> Any:
            return compiled(tuple(map(types.unliteral, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    templates.infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


class _Unfinished(codegen.CPUCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
