"""Ctrl-C and SIGTERM that cannot get lost.

Python raises a signal's exception wherever the program happens to be. trimesh catches `BaseException` around its
imports and much of its work, and Python itself drops an exception that arises in a finalizer. So we also keep the
exception, and raise it again from our own code.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

_Handler = Callable[[int, FrameType | None], Any]
_raised: list[BaseException] = []


@contextlib.contextmanager
def remember_interrupts() -> Iterator[None]:
    """Once a signal's handler has raised an exception, the block ends with it, whatever caught it in between."""

    def remember(handler: _Handler, number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except BaseException as interrupt:
            _raised.append(interrupt)
            raise

    try:
        with _wrap_handlers(remember):
            yield
    finally:
        try:
            raise_if_interrupted()
        finally:
            _raised.clear()


def raise_if_interrupted() -> None:
    """Call this between the steps of long work inside `remember_interrupts`."""
    if _raised:
        raise _raised[0]


@contextlib.contextmanager
def defer_interrupts() -> Iterator[None]:
    """Signals take effect only after the block, which must not be left half done."""
    waiting: list[tuple[_Handler, int]] = []
    try:
        with _wrap_handlers(lambda handler, number, frame: waiting.append((handler, number))):
            yield
    finally:
        for handler, number in waiting:
            handler(number, None)


@contextlib.contextmanager
def _wrap_handlers(wrapper: Callable[[_Handler, int, FrameType | None], None]) -> Iterator[None]:
    """Send each signal that has a Python handler to `wrapper`, along with that handler."""
    handlers: dict[int, _Handler] = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            handler = signal.getsignal(number)
            if callable(handler):
                handlers[number] = handler
    try:
        for wrapped in handlers:
            signal.signal(wrapped, lambda number, frame: wrapper(handlers[number], number, frame))
        yield
    finally:
        for wrapped, original in handlers.items():
            signal.signal(wrapped, original)
