"""What every evaluation shows as text, in a terminal or on a page."""

import textwrap
from typing import Any, NamedTuple

from tabulate import tabulate


class TextTable(NamedTuple):
    """A table of formatted cells. `str` lays it out for a terminal."""

    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        alignment = ["left"] + ["right"] * (len(self.header) - 1)
        text = tabulate(
            self.rows, self.header, "plain", disable_numparse=True, colalign=alignment, preserve_whitespace=True
        )
        return f"{self.title}\n{textwrap.indent(text, '  ')}"


def describe_models(models: dict[str, Any]) -> list[str]:
    """Return one line for each model: where it came from, and how long it was trained if that is known."""
    lines = []
    for name, model in models.items():
        line = f"{name}: {model['source']}"
        if "images" in model:
            line += f", {model['images']:,} images in {model['seconds'] / 60:.0f} minutes"
        if model.get("progress", 1) != 1:
            line += ", unfinished"
        lines.append(line)
    return lines
