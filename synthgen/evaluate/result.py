"""What an evaluation gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPORT_TEMPLATE = Path(__file__).with_name("report.html")


@dataclass(frozen=True)
class Scores:
    """The same scores, for a program and for a person."""

    data: dict[str, Any]  # What --json holds, in metres, radians and fractions.
    text: str  # The tables that the command prints.


@dataclass(frozen=True)
class Evaluation(Scores):
    """Scores with a report, which is made only on demand."""

    html: Callable[[], str]  # Makes the report, for which it estimates the worst cases again.
