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
from synthgen.sampling.edit_checks import find_faults
from synthgen.sampling.editing import EditableScene
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World
from synthgen.spec.model import Spec

Randomizer = Callable[[EditableScene, np.random.Generator], None]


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


def run(world: World, scenes: Scene, draws: Draws, watch: Callable[[int], None]) -> None:
    """Let each randomizer change each scene of a batch. Raises InputError for a change that would give wrong labels."""
    before = scenes[np.arange(len(scenes))]
    for i, name in enumerate(world.spec.randomizers):
        function = _load(name)
        seeds = draws.under(f"randomizer {i}").state
        for row, index in enumerate(before.index.tolist()):
            scene = EditableScene(world, scenes[row])
            watch(index)
            try:
                function(scene, np.random.default_rng(int(seeds[row])))
                scene.wrap_endless_joints()
                scenes[row] = scene
            except Exception as error:
                cause = str(error) if isinstance(error, InputError) else repr(error)
                raise InputError(f"The randomizer {name} failed on scene {index}: {cause}") from error
        for row, cause in find_faults(world, before, scenes):
            raise InputError(f"The randomizer {name} failed on scene {before.index[row]}: {cause}")
