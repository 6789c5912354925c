"""What every evaluation shows as text, in a terminal or on a page."""

import textwrap
from typing import Any, NamedTuple

from tabulate import tabulate


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        alignment = ["left"] + ["right"] * (len(self.header) - 1)
        text = tabulate(
            self.rows, self.header, "plain", disable_numparse=True, colalign=alignment, preserve_whitespace=True
        )
        return f"{self.title}\n{textwrap.indent(text, '  ')}"


def about_models(models: dict[str, Any]) -> list[str]:
    lines = []
    for name, model in models.items():
        amount = f", {model['images']:,} images in {model['seconds'] / 60:.0f} minutes" if "images" in model else ""
        lines.append(f"{name}: {model['source']}{amount}{'' if model.get('progress', 1) == 1 else ', unfinished'}")
    return lines
