"""What an evaluation gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scores:
    data: dict[str, Any]  # what --json holds, in metres, radians and fractions
    text: str  # the tables that the command prints


@dataclass(frozen=True)
class Evaluation(Scores):
    html: Callable[[], str]  # makes the report, for which it estimates the worst cases again
