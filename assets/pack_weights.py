"""Makes runs the shipped weights, in fp16: `python assets/pack_weights.py RUN...`."""

import sys
from pathlib import Path

from synthgen.learn.card import NAMES
from synthgen.learn.model import Model

if __name__ == "__main__":
    for run in sys.argv[1:]:
        model = Model.load(run, "cpu")
        model.save(Path(__file__).parent / "weights" / f"{NAMES[model.card.task]}.safetensors", half=True)
