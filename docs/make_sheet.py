"""Makes the README's picture: a row for each preset of the paper, and one of robust scenes."""

from pathlib import Path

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


def main(path: Path) -> None:
    """Render the scenes, and save them side by side as a JPEG."""
    samples: list[synthgen.Sample] = []
    for task, scenes in SCENES.items():
        samples += synthgen.generate(synthgen.load_spec(task), scenes, seed=1)
    contact_sheet(samples, labels=False).save(path, quality=88)


if __name__ == "__main__":
    main(Path(__file__).with_name("sheet.jpg"))
