"""Progress bars that suit both a terminal and a log."""

import os
from typing import Any

from tqdm import tqdm


def progress_bar(*iterable: Any, **options: Any) -> tqdm:
    """tqdm's arguments. In a log, where every redraw is kept, it is redrawn twice a minute."""
    redraws: dict[str, Any] = {
        "mininterval": 0.2 if os.isatty(2) else 30,
        "maxinterval": 60,
        "miniters": 0,
        "delay": 0.5,
    }
    redraws.update({"smoothing": 0.02} | options)
    return tqdm(*iterable, **redraws)
