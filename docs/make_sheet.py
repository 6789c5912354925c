"""Makes the README's picture: a row for each preset of the paper, and one of robust scenes."""

from pathlib import Path

import synthgen
from synthgen.viewing.sheet import contact_sheet

rows = [("coarse", range(6)), ("tool", range(6, 12)), ("fine", range(12, 18)), ("coarse-robust", range(18, 21))]
rows.append(("fine-robust", range(21, 24)))
samples = [sample for task, scenes in rows for sample in synthgen.generate(synthgen.load_spec(task), scenes, seed=1)]
contact_sheet(samples, labels=False).save(Path(__file__).with_name("sheet.jpg"), quality=88)
