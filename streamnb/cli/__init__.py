"""The `streamnb` command. See docs/command-line.md."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from streamnb.cli import verbs
from streamnb.cli.arguments.parser import parse
from streamnb.cli.console import Console, OutputClosed
from streamnb.values.errors import StreamnbError, Unavailable


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    # NumPy's BLAS would reserve tens of megabytes of address space for each core, and sit idle.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Documents make no cycles, and each full collection walks all of Numba's objects.
    gc.set_threshold(50_000)
    # So do the collections as Python exits, which would add a quarter to a short command's time.
    atexit.register(gc.freeze)
    console = Console()
    former_hook = sys.unraisablehook

    def on_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        # While Numba loads a kernel, Ctrl-C may land in a callback from C, which cannot raise it.
        if unraisable.exc_type is KeyboardInterrupt:
            os._exit(128 + signal.SIGINT)
        former_hook(unraisable)

    sys.unraisablehook = on_unraisable
    try:
        arguments = parse(argv, verbs.SUMMARIES, verbs.load)
        console.json = arguments.json
        arguments.run(arguments, console)
    except StreamnbError as error:
        console.fail(error)
        return os.EX_TEMPFAIL if isinstance(error, Unavailable) else 1
    except MemoryError:
        console.fail("Out of memory. Lower the model's budget: `streamnb prune --budget SIZE`.")
        return 1
    except OutputClosed:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        sys.unraisablehook = former_hook
    return 1 if console.failures else 0
