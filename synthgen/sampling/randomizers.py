"""Loads and runs users' own functions, named in a preset, that change each scene before it is labelled and drawn."""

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
from synthgen.sampling.edit_checks import first_fault
from synthgen.sampling.editing import EditableScene
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World
from synthgen.spec.model import Spec

Randomizer = Callable[[EditableScene, np.random.Generator], None]


@functools.cache
def _load(name: str) -> Randomizer:
    """Import `module:function` or `file.py:function`, which runs the user's code, and return the function."""
    source, colon, function_name = name.rpartition(":")
    if not colon:
        raise InputError(f"'{name}' should be module:function or file.py:function.")
    if "" not in sys.path:
        sys.path.append("")  # An installed command, unlike `python`, does not look in the working folder.
    try:
        namespace = runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    except Exception as error:
        raise InputError(f"cannot import {source}: {error!r}") from error
    if not inspect.isfunction(namespace.get(function_name)):
        functions = [key for key, value in namespace.items() if inspect.isfunction(value)]
        raise InputError(f"{source} has no function '{function_name}'. {suggest(function_name, functions)}")
    return namespace[function_name]


def digests(spec: Spec) -> dict[str, str]:
    """Return a digest of each randomizer's source file, by its key in a manifest's `inputs`.

    Raises InputError if one cannot be loaded.
    """
    by_key = {}
    for number, name in enumerate(spec.randomizers):
        try:
            function = _load(name)
        except InputError as error:
            raise spec.error("randomizers", str(error)) from None
        source = Path(inspect.getfile(function)).read_bytes()
        by_key[f"randomizer {number}"] = digest(function.__name__, source)
    return by_key


def run_randomizers(world: World, scenes: Scene, draws: Draws, watch: Callable[[int], None]) -> None:
    """Let each randomizer change each scene of a batch. `watch` is told each scene's index beforehand.

    Raises InputError if a randomizer fails, or makes a change that would give wrong labels.
    """
    original = scenes[np.arange(len(scenes))]  # Indexing with an array makes a copy.
    for number, name in enumerate(world.spec.randomizers):
        function = _load(name)
        seeds = draws.fork(f"randomizer {number}").state
        for row, index in enumerate(original.index.tolist()):
            scene = EditableScene(world, scenes[row])
            watch(index)
            try:
                function(scene, np.random.default_rng(int(seeds[row])))
                scene.wrap_continuous_joints()
                scenes[row] = scene
            except Exception as error:
                cause = str(error) if isinstance(error, InputError) else repr(error)
                raise InputError(f"The randomizer {name} failed on scene {index}: {cause}") from error
        fault = first_fault(world, original, scenes)
        if fault is not None:
            row, cause = fault
            raise InputError(f"The randomizer {name} failed on scene {original.index[row]}: {cause}")
