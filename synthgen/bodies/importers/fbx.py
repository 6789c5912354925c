"""FBX, binary or ASCII, through Assimp. It is turned so that its stated up axis is z, as in Blender."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgen.bodies.importers.assimp import import_scene
from synthgen.bodies.importers.isolation import run_isolated
from synthgen.bodies.importers.model import Model

_METRES_PER_CENTIMETRE = 0.01


def load(path: Path, content: bytes) -> Model:
    """Import an .fbx file."""
    scene = run_isolated(import_scene, content, "fbx")
    settings = scene.metadata

    def axis(name: str) -> np.ndarray:
        return np.eye(3)[int(settings[f"{name}Axis"])] * settings[f"{name}AxisSign"]

    z_up_from_file = np.eye(4)
    z_up_from_file[:3, :3] = [axis("Coord"), -axis("Front"), axis("Up")]
    primitives = [replace(each, placements=z_up_from_file @ each.placements) for each in scene.primitives]
    return Model(primitives, unit=settings["UnitScaleFactor"] * _METRES_PER_CENTIMETRE)
