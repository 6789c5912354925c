"""Makes runs the shipped weights, in fp16: `python assets/pack_weights.py RUN...`."""

import sys
from pathlib import Path

from synthgen.methods.dense.model import DenseModel
from synthgen.methods.jointed.model import PartsModel
from synthgen.methods.three_step.model import Model
from synthgen.training.weights import method_of

if __name__ == "__main__":
    kinds = {kind.method: kind for kind in (Model, DenseModel, PartsModel)}
    for run in sys.argv[1:]:
        model = kinds[method_of(run)].load(run, "cpu")
        model.save(Path(__file__).parent / "weights" / f"{model.card.name}.safetensors", half=True)
