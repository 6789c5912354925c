"""Progress bars that suit both a terminal and a log."""

import os
from typing import Any

from tqdm import tqdm

_TERMINAL_REDRAW_S = 0.2  # Often enough to look alive.
_LOG_REDRAW_S = 30  # A log keeps every redraw.
_MAX_REDRAW_S = 60  # It must exceed the interval in a log, which tqdm's default does not.
_DELAY_S = 0.5  # Work that ends sooner shows no bar.
_SMOOTHING = 0.02  # The weight of the latest rate. A low one keeps the estimate of the remaining time steady.


class _Bar(tqdm):
    monitor_interval = 0  # tqdm's monitor is a thread that outlives its bar, and keeps a process from forking safely.


def progress_bar(*iterable: Any, **options: Any) -> tqdm:
    """Return a tqdm bar with these arguments. Unless standard error is a terminal, it is redrawn twice a minute."""
    defaults: dict[str, Any] = {
        "mininterval": _TERMINAL_REDRAW_S if os.isatty(2) else _LOG_REDRAW_S,
        "maxinterval": _MAX_REDRAW_S,
        "miniters": 0,
        "delay": _DELAY_S,
        "smoothing": _SMOOTHING,
    }
    return _Bar(*iterable, **(defaults | options))
