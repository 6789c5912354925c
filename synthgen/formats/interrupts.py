"""Keeps Ctrl-C and SIGTERM from getting lost during an export, or from cutting a critical step in half.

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
_raised: list[BaseException] = []  # What the handlers have raised inside `remember_interrupts`.


@contextlib.contextmanager
def remember_interrupts() -> Iterator[None]:
    """End the block with any exception that a signal's handler raised in it, whatever caught that in between."""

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
    """Raise a remembered interrupt again. Call this between the steps of long work inside `remember_interrupts`."""
    if _raised:
        raise _raised[0]


@contextlib.contextmanager
def defer_interrupts() -> Iterator[None]:
    """Let signals take effect only after the block, which must not be left half done."""
    deferred: list[tuple[_Handler, int]] = []

    def defer(handler: _Handler, number: int, frame: FrameType | None) -> None:
        deferred.append((handler, number))

    try:
        with _wrap_handlers(defer):
            yield
    finally:
        for handler, number in deferred:
            handler(number, None)


@contextlib.contextmanager
def _wrap_handlers(wrapper: Callable[[_Handler, int, FrameType | None], None]) -> Iterator[None]:
    """Send each signal that has a Python handler to `wrapper`, along with that handler."""
    handlers = _python_handlers()

    def dispatch(number: int, frame: FrameType | None) -> None:
        wrapper(handlers[number], number, frame)

    try:
        for number in handlers:
            signal.signal(number, dispatch)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _python_handlers() -> dict[int, _Handler]:
    """Return the handlers of SIGINT and SIGTERM, unless a signal is ignored or left to the system."""
    handlers: dict[int, _Handler] = {}
    if threading.current_thread() is threading.main_thread():  # No other thread may set a handler.
        for number in (signal.SIGINT, signal.SIGTERM):
            handler = signal.getsignal(number)
            if callable(handler):
                handlers[number] = handler
    return handlers
