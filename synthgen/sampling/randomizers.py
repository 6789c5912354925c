"""Users' own functions, named in a preset, that change each scene before it is labelled and drawn."""

import functools
import importlib
import inspect
import runpy
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.files import digest
from synthgen.sampling.draws import Draws
from synthgen.sampling.scene import Scene
from synthgen.spec.model import Spec

Randomizer = Callable[[Scene, np.random.Generator], None]


@functools.cache
def _load(name: str) -> Randomizer:
    """Runs the user's code."""
    source, colon, function = name.rpartition(":")
    if not colon:
        raise InputError(f"'{name}' should be module:function or file.py:function.")
    if "" not in sys.path:
        sys.path.append("")  # an installed command, unlike `python`, does not look in the working folder
    try:
        found = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    except Exception as error:
        raise InputError(f"cannot import {source}: {error!r}") from error
    if not inspect.isfunction(found.get(function)):
        functions = [key for key, value in found.items() if inspect.isfunction(value)]
        raise InputError(f"{source} has no function '{function}'. {suggest(function, functions)}")
    return found[function]


def digests(spec: Spec) -> dict[str, str]:
    """A digest of each randomizer's source file. Raises if one cannot be loaded."""
    found = {}
    for i, name in enumerate(spec.randomizers):
        try:
            function = _load(name)
        except InputError as error:
            raise spec.error("randomizers", str(error)) from None
        found[f"randomizer {i}"] = digest(function.__name__, Path(inspect.getfile(function)).read_bytes())
    return found


def run(spec: Spec, scenes: Scene, draws: Draws, watch: Callable[[int], None]) -> None:
    for i, name in enumerate(spec.randomizers):
        function, seeds = _load(name), draws.under(f"randomizer {i}").state
        for row in range(len(scenes)):
            scene = scenes[row]
            watch(int(scene.index))
            try:
                function(scene, np.random.default_rng(int(seeds[row])))
                scenes[row] = scene
            except Exception as error:
                raise InputError(f"The randomizer {name} failed on scene {scene.index}: {error!r}") from error
