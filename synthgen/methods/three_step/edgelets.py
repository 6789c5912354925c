"""Short pieces of the edges of the tool and of the block, which the fine network aligns with the image.

An edgelet is nine numbers in its body's frame: a point, the edge's unit direction, and the unit mean of the outward
normals of the two faces that meet there. The block's frame has its origin in the middle of its bottom, and its
edgelets are those of a unit cube.
"""

import itertools
import warnings
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.geometry import transforms
from synthgen.geometry.points import farthest_points
from synthgen.training.moved_files import MovedFiles

if TYPE_CHECKING:
    from synthgen.bodies.arm import Arm

_TOOL_EDGELETS = 64
_BLOCK_EDGE_PLACES = (-0.36, -0.12, 0.12, 0.36)  # Along each of the block's edges, from its middle.
_MIN_DIHEDRAL_ANGLE = np.radians(25)  # A flatter edge seldom shows. A rounded edge has several of about this much.
# These are shares of the side of the tool's close-up.
_MAX_DISTANCE_FROM_TIP = 0.55
_MIN_EDGE_LENGTH = 0.015
_DIRECTION_WEIGHT = 0.06  # Edgelets at one place that cross count as this far apart, since they measure other things.
_CANDIDATES = 4000
_LABELS_READ = 200  # To find the cameras' focal lengths, and the links that move.
_MAX_PLAY = 1e-4  # Metres or radians, of a link that counts as rigid.
_MIN_LOG_FOCAL_STD = 0.15  # A user's lens may differ from training's by this much, however narrow that range was.


class EdgeModel(BaseModel):
    """What the alignment knows of the tool and of the cameras. The fields' names are keys in stored weights."""

    tool_edgelets: list[list[float]]  # in the tool's frame, in metres
    log_focal: float  # the mean logarithm of the focal length, in the image's shorter sides
    log_focal_std: float

    @classmethod
    def of(cls, data: Dataset, span: float, moved: MovedFiles) -> Self | None:
        """Return the model for a dataset of close-ups that are `span` metres wide, or None if it has no block."""
        from synthgen.recorded.models import recorded_arm  # It is slow to import, and only training needs it.

        spec = data.manifest["spec"]
        first_object = next(iter(spec["objects"].values()))
        if first_object["shape"] != ["box"] or spec["robot"]["pose"] != "tool_down":
            return None
        labels = [data.label(index) for index in range(min(len(data), _LABELS_READ))]
        joint_values = [label["objects"]["robot"]["joints"] for label in labels]
        try:
            edgelets = tool_edgelets(recorded_arm(data, moved.robot, moved.tool), joint_values, span)
        except InputError as error:
            if moved.robot or moved.tool:
                raise
            warnings.warn(f"The network will not use the tool's edges, and so be less accurate. {error}", stacklevel=2)
            edgelets = np.zeros((0, 9))
        shorter_side = min(spec["image"]["width"], spec["image"]["height"])
        log_focals = np.log([label["camera"]["K"][0][0] / shorter_side for label in labels])
        return cls(
            tool_edgelets=edgelets.round(5).tolist(),
            log_focal=round(float(log_focals.mean()), 3),
            log_focal_std=round(max(float(log_focals.std()), _MIN_LOG_FOCAL_STD), 3),
        )


def block_edgelets() -> np.ndarray:
    """Return the (48, 9) edgelets of a unit cube that stands on the origin."""
    edgelets = []
    for axis, signs, place in itertools.product(range(3), itertools.product((-1, 1), repeat=2), _BLOCK_EDGE_PLACES):
        direction = np.eye(3)[axis]
        outward = np.insert(np.array(signs, float), axis, 0)
        point = outward / 2 + place * direction + transforms.Z / 2
        edgelets.append([*point, *direction, *transforms.unit(outward)])
    return np.array(edgelets)


def tool_edgelets(arm: "Arm", joint_values: list[dict[str, float]], span: float) -> np.ndarray:
    """Return (k, 9) edgelets that are spread over the tool's sharp, convex edges near its tip. k may be zero.

    Links that move against the tip over some scenes' `joint_values`, as a gripper's fingers may, get none.
    """
    ends, outward, angles = _convex_edges(arm, joint_values)
    lengths = transforms.length(ends[:, 1] - ends[:, 0])
    is_usable = (angles > _MIN_DIHEDRAL_ANGLE) & (lengths > _MIN_EDGE_LENGTH * span)
    if not is_usable.any():
        return np.zeros((0, 9))

    rng = np.random.default_rng(0)
    weights = lengths * is_usable
    edges = rng.choice(len(ends), _CANDIDATES, p=weights / weights.sum())
    # An edgelet keeps away from its edge's ends, where the edge turns.
    shares = rng.uniform(0.2, 0.8, (_CANDIDATES, 1))
    points = ends[edges, 0] + shares * (ends[edges, 1] - ends[edges, 0])
    directions = transforms.unit(ends[edges, 1] - ends[edges, 0])
    candidates = np.hstack([points, directions, outward[edges]])
    candidates = candidates[transforms.length(points * [0.5, 0.5, 1]) < _MAX_DISTANCE_FROM_TIP * span]
    if not len(candidates):
        return candidates
    features = np.hstack([candidates[:, :3], _DIRECTION_WEIGHT * span * np.abs(candidates[:, 3:6])])
    return candidates[farthest_points(features, _TOOL_EDGELETS)]


def _convex_edges(arm: "Arm", joint_values: list[dict[str, float]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tool's (e, 2, 3) convex edges in its frame, their (e, 3) outward directions and (e,) angles."""
    import trimesh

    from synthgen.bodies.mesh import weld_geometry

    joints = np.array([[values[joint.name] for joint in arm.body.joints] for values in joint_values])
    base_from_link = arm.body.forward(joints)
    tool_from_link = transforms.invert(base_from_link[:, arm.tip, None]) @ base_from_link
    rigid_links = [link for link in arm.tool_links if np.ptp(tool_from_link[:, link], axis=0).max() < _MAX_PLAY]
    meshes = [mesh.moved(tool_from_link[0, link]) for link in rigid_links for mesh in arm.body.links[link].meshes]
    if not meshes:
        return np.zeros((0, 2, 3)), np.zeros((0, 3)), np.zeros(0)
    welded = weld_geometry(meshes)
    surface = trimesh.Trimesh(welded.vertices, welded.faces, process=False)
    is_convex = surface.face_adjacency_convex
    outward = transforms.unit(surface.face_normals[surface.face_adjacency[is_convex]].sum(axis=1) + 1e-9)
    return surface.vertices[surface.face_adjacency_edges[is_convex]], outward, surface.face_adjacency_angles[is_convex]
