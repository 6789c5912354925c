"""A rigid model of two boxes that has no network, and a stand-in for the pipeline, to test what lies around it."""

import json
from typing import NamedTuple

import numpy as np
import trimesh
from safetensors.numpy import save_file
from scipy.spatial.transform import Rotation

from synthgen.bodies.mesh import Mesh
from synthgen.methods.estimators import ObjectPose
from synthgen.methods.recipes import load_recipe
from synthgen.methods.rigid import locator
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.stored_mesh import StoredMesh
from synthgen.training import inference

SIZES = {"cube": (0.1, 0.1, 0.1), "plate": (0.2, 0.2, 0.01)}
K = np.array([[300.0, 0, 162], [0, 310, 118], [0, 0, 1]])  # For images of 320 x 240.


class Call(NamedTuple):
    image: np.ndarray
    K: np.ndarray
    depth: np.ndarray | None
    counts: dict | None


class FakePipeline:
    """It records its `calls`, and answers each with `found`. `weights` is a file that a locator accepts."""

    def __init__(self, folder, monkeypatch):
        self.calls = []
        self.found = []
        self.weights = folder / "boxes.safetensors"
        card = RigidCard(recipe=load_recipe("rigid"), objects=[_box(name) for name in SIZES])
        save_file({}, self.weights, {"synthgen": json.dumps({"card": card.model_dump(mode="json")})})
        monkeypatch.setattr(inference, "_should_use_onnx", lambda device: True)  # Then no network is loaded yet.
        monkeypatch.setattr(locator, "estimate_poses", self._estimate_poses)

    def _estimate_poses(self, card, run, image, K, depth=None, counts=None):
        self.calls.append(Call(image, K, depth, counts))
        return self.found


def _box(name):
    box = trimesh.creation.box(SIZES[name])
    return RigidObject(
        name=name,
        obj_id=1 + list(SIZES).index(name),
        diameter=np.linalg.norm(SIZES[name]),
        symmetry_entries={},
        has_colors=False,
        stored_mesh=StoredMesh.of(Mesh.plain(box.vertices, box.faces)),
    )


def pose_of(name, position, rpy_deg=(0, 0, 0), confidence=0.9):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", rpy_deg, degrees=True).as_matrix()
    matrix[:3, 3] = position
    return ObjectPose(name, matrix, (0, 0, 0, 0), score=0.95, confidence=confidence, visible=0.75)


def in_camera(found, shares):
    """Points of a box, which are given as shares of its half sides, in the camera's frame."""
    points = np.multiply(shares, SIZES[found.name]) / 2
    return points @ found.camera_from_object[:3, :3].T + found.camera_from_object[:3, 3]
