"""The list of methods, and the choice of one for a command. It imports nothing slow, for `--help`."""

import os
from collections.abc import Sequence

from synthgen.errors import InputError, suggest
from synthgen.methods.dense.method import DenseMethod
from synthgen.methods.interface import Method
from synthgen.methods.jointed.method import JointedMethod
from synthgen.methods.rigid.method import RigidMethod
from synthgen.methods.three_step.method import ThreeStepMethod

# Where several would do, the first is the default.
METHODS: list[Method] = [
    ThreeStepMethod(),
    DenseMethod(),
    JointedMethod(),
    RigidMethod(),
]


def estimator_names() -> list[str]:
    """Return the names that `locate --method` and `evaluate --method` take."""
    return [name for method in METHODS for name in method.estimators]


def training_names() -> list[str]:
    """Return the names that `train --method` takes."""
    return list(dict.fromkeys(method.training_name for method in METHODS))


def method_of_design(design: str) -> Method:
    """Return the method that builds a recipe's `network.design`."""
    for method in METHODS:
        if design in method.network_settings():
            return method
    raise InputError(f"No method here builds a network of the design '{design}'. It may need a newer synthgen.")


def method_of_weights(source: str | os.PathLike[str]) -> Method:
    """Return the method of a run's folder, a file of weights or a `shipped:` name."""
    from synthgen.training.weights import design_of, read_card, weights_file

    return method_of_design(design_of(read_card(weights_file(source))))


def method_to_train(target: str, name: str | None) -> Method:
    """Return the method that trains on a dataset with this `labels.target`.

    `name` is the value of `train --method`, or None if it was not given. Several methods may share one such name.
    """
    candidates = [method for method in METHODS if name in (None, method.training_name)]
    if not candidates:
        raise InputError(f"No method is called '{name}'. {suggest(str(name), training_names())}")
    return next((method for method in candidates if target in method.default_for), candidates[0])


def method_to_run(name: str | None, models: Sequence[str], candidates: Sequence[Method]) -> Method:
    """Return the method of the first model, or else the one with an estimator `name`, or else the first candidate.

    `name` is the value of `--method`, or None. With a model, it must be an estimator of that model's method, or the
    name by which `train --method` knows that method. Only the first of `models` is read here.
    """
    if name is not None and name not in estimator_names():
        raise InputError(f"No method is called '{name}'. {suggest(name, estimator_names())}")
    if models:
        method = method_of_weights(models[0])
        if name not in (None, method.training_name, *method.estimators):
            raise InputError(f"{models[0]} is for --method {' or '.join(method.estimators)}, and not for {name}.")
        return method
    if name is not None:
        return next(method for method in METHODS if name in method.estimators)
    return candidates[0]
