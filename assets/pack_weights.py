"""Makes runs the shipped weights, in fp16: `python assets/pack_weights.py RUN...`."""

import sys
from pathlib import Path

from synthgen.methods.registry import method_of_weights

if __name__ == "__main__":
    for run in sys.argv[1:]:
        model = method_of_weights(run).model_class().load(run, "cpu")
        model.save(Path(__file__).parent / "weights" / f"{model.card.title}.safetensors", half=True)
