"""Maps a function over many items in threads, with bounded memory and a clean end on Ctrl-C."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from synthgen.formats.interrupts import defer_interrupts, raise_if_interrupted
from synthgen.resources import cores

_MAX_THREADS = 16  # Each holds decoded images, and all of them share one interpreter lock.
_ITEMS_PER_THREAD = 2  # One at work and one waiting, so that no thread idles while the next item is read.
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@contextlib.contextmanager
def map_in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[Iterator[_Result]]:
    """Yield an iterator of the results, in order. Few items are held at once, and no thread outlives the block."""
    thread_count = min(cores(), _MAX_THREADS)
    pool = ThreadPoolExecutor(thread_count)

    def results() -> Iterator[_Result]:
        pending: collections.deque[Future[_Result]] = collections.deque()
        for item in items:
            raise_if_interrupted()
            # An exception in the middle of `submit` can leave one of the pool's locks held for ever.
            with defer_interrupts():
                pending.append(pool.submit(function, item))
            if len(pending) > _ITEMS_PER_THREAD * thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield results()
    finally:
        with defer_interrupts():
            pool.shutdown(cancel_futures=True)
