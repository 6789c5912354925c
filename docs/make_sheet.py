"""Makes the manual's pictures: the paper's presets in sheet.jpg, and `objects` and `bin` in parts.jpg."""

from pathlib import Path

import numpy as np
from PIL import Image

import synthgen
from synthgen.viewing.sheet import contact_sheet

# Each preset with the scenes that are taken from it. Six scenes make a row.
SCENES = {
    "coarse": range(6),
    "tool": range(6, 12),
    "fine": range(12, 18),
    "coarse-robust": range(18, 21),
    "fine-robust": range(21, 24),
}
PARTS_SHEET_WIDTH = 1500


def save_robot_sheet(path: Path) -> None:
    """Render the scenes, and save them side by side as a JPEG."""
    samples: list[synthgen.Sample] = []
    for task, scenes in SCENES.items():
        samples += synthgen.generate(synthgen.load_spec(task), scenes, seed=1)
    contact_sheet(samples, labels=False).save(path, quality=88)


def save_parts_sheet(path: Path) -> None:
    """Save a row of the first view of three scenes for each of the two presets."""
    rows = []
    for task in ("objects", "bin"):
        samples = synthgen.generate(synthgen.load_spec(task), 3, seed=1)
        rows.append(np.hstack([sample.image for sample in samples if sample.label["view"] == 0]))
    sheet = Image.fromarray(np.vstack(rows))
    sheet.thumbnail((PARTS_SHEET_WIDTH, PARTS_SHEET_WIDTH))
    sheet.save(path, quality=85)


if __name__ == "__main__":
    save_robot_sheet(Path(__file__).with_name("sheet.jpg"))
    save_parts_sheet(Path(__file__).with_name("parts.jpg"))
