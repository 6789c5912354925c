"""Fits the shipped networks' verifiers again, and leaves their tensors: `python assets/fit_verifiers.py DATASET...`.

The present ones are from 2,000 scenes each of `coarse-robust` and `fine-robust`, with `--seed 21`.
"""

import sys

import synthgen
from synthgen.methods.estimators import STAGE_BY_TARGET
from synthgen.training.weights import weights_file

if __name__ == "__main__":
    for folder in sys.argv[1:]:
        data = synthgen.Dataset(folder, "all")
        file = weights_file("shipped:" + STAGE_BY_TARGET[data.manifest["spec"]["labels"]["target"]])
        model = synthgen.Model.load(file, "cpu")
        model.card = model.card.model_copy(update={"verifier": None})
        if not model.finish(data):
            sys.exit(f"{folder} has too few images.")
        model.save(file, half=True)
