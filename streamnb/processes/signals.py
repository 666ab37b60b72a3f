"""Stopping on a signal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


@contextmanager
def handling_signals(handler: Callable[[int, object], object], *numbers: int) -> Iterator[None]:
    """Handle these signals for the length of the block. Only the main thread can."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    with ExitStack() as restore:
        for number in numbers:
            if in_main_thread and signal.getsignal(number) is not None:  # None cannot be put back.
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


def stopping_on_signals(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """Call `stop` on SIGTERM or Ctrl-C. A second Ctrl-C interrupts at once."""

    def handler(number: int, _: object) -> None:
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        stop()

    return handling_signals(handler, signal.SIGTERM, signal.SIGINT)


@contextmanager
def watching_signals() -> Iterator[Callable[[], bool]]:
    """Give a function that says if SIGTERM or Ctrl-C has come, for a loop that polls."""
    has_come = False

    def note() -> None:
        nonlocal has_come
        has_come = True

    with stopping_on_signals(note):
        yield lambda: has_come


@contextmanager
def deferring_signals() -> Iterator[None]:
    """Hold SIGTERM and SIGHUP back until the block ends."""
    # Masking them would not do: another thread would take the signal, and end the process.
    arrived: list[int] = []
    try:
        with handling_signals(lambda n, _: arrived.append(n), signal.SIGTERM, signal.SIGHUP):
            yield
    finally:
        for each in arrived:
            signal.raise_signal(each)
