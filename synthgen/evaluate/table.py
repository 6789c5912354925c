"""What every evaluation shows as text, in a terminal or on a page."""

from typing import Any, NamedTuple


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [
            "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
            for first, *rest in (self.header, *self.rows)
        ]
        return "\n".join([self.title, *(f"  {line}" for line in lines)])


def about_models(models: dict[str, Any]) -> list[str]:
    lines = []
    for name, model in models.items():
        amount = f", {model['images']:,} images in {model['seconds'] / 60:.0f} minutes" if "images" in model else ""
        lines.append(f"{name}: {model['source']}{amount}{'' if model.get('progress', 1) == 1 else ', unfinished'}")
    return lines
