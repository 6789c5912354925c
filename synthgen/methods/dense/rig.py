"""The robot as a calibration target: its keypoints, and the lines that it shows to a camera."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.body import Body, spread_within
from synthgen.bodies.joint_values import joint_values
from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.fitting.same_robot import differing_part
from synthgen.fitting.simplified_body import MESH_ERROR, Matrix4, SimplifiedBody, Vector3, simplify_body
from synthgen.geometry.transforms import apply, dot, invert, length, rotate, unit

# As shares of the arm's length.
_DISTINCT = 0.035  # keypoints that never get further apart are one
_LARGE = 0.25  # across a link
_GRAZING = 0.004  # a ray that hits this near to its point is not stopped

_CREASE = np.cos(np.radians(50))


class Rig(SimplifiedBody):
    """Poses and points are in the support's frame."""

    keypoints: list[tuple[int, Vector3]]  # a link, and a point in its frame
    support_from_base: Matrix4

    @model_validator(mode="after")
    def _keypoints_fit(self) -> Self:
        if not all(0 <= link < len(self.pieces) for link, _ in self.keypoints):
            raise ValueError("a keypoint has no link")
        return self

    @classmethod
    def of(cls, arm: Arm, support_from_base: np.ndarray) -> Self:
        """Fingers, and whatever else a joint moves that does not move the tool, are left out."""
        body = arm.body
        size = max(arm.length, *(float(length(np.ptp(m.bounds, axis=0))) for k in body.links for m in k.meshes))
        moving = {body.links[i].joint for i in body.chain(arm.tip)} | {-1}
        drawn = [i for i in range(len(body.links)) if all(body.links[k].joint in moving for k in body.chain(i))]
        figure = simplify_body(body, size, drawn)
        keypoints = _keypoints(body, figure.meshes, size)
        return cls(**figure.model_dump(), keypoints=keypoints, support_from_base=support_from_base.tolist())

    @cached_property
    def large_links(self) -> list[int]:
        """The base's, and those whose outline is not mostly holes and screws, which a photograph may not show."""
        sizes = {i: length(np.ptp(mesh.bounds, axis=0)) / self.length for i, mesh in self.meshes.items()}
        return [i for i, size in sizes.items() if size > _LARGE or self.body.head(i) == 0]

    def fits(self, recorded: Mapping[str, Any]) -> bool:
        """Whether a manifest's `tool_frame` is that of this robot, tool and mount."""
        _, own = tool_frame(self.body, np.array(self.support_from_base))
        return differing_part(own, recorded) is None

    def values(self, joints: Mapping[str, float], where: str = "joints") -> np.ndarray:
        return joint_values(self.body, self.meshes, joints, where)

    def poses(self, values: np.ndarray) -> np.ndarray:
        """(..., L, 4, 4) `support_from_link`, for (..., J) joint values."""
        return self.support_from_base @ self.body.forward(values)

    def points(self, poses: np.ndarray) -> np.ndarray:
        """The (..., k, 3) keypoints."""
        links, points = zip(*self.keypoints, strict=True)
        return apply(poses[..., links, :, :], np.array(points)[:, None])[..., 0, :]

    def hides(self, poses: np.ndarray, eye: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Whether the robot is between the eye and each of (n, 3) points."""
        reach, hidden = 1 - _GRAZING * self.length / length(points - eye), np.zeros(len(points), bool)
        link_from_support = invert(poses)
        for link, mesh in self.meshes.items():
            origins = np.tile(apply(link_from_support[link], eye[None]), (len(points), 1))
            hidden |= mesh.cast(origins, rotate(link_from_support[link], points - eye))[0] < reach
        return hidden

    def outline(self, poses: np.ndarray, eye: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of `count` points spread over the contours and creases, those that the eye sees, with tangents and links."""
        found = []
        for link, (ends, normals) in self._edges.items():
            sight = apply(invert(poses[link]), eye[None]) - ends[:, 0]
            first, second = dot(normals[:, 0], sight) > 0, dot(normals[:, 1], sight) > 0
            shown = (first != second) | (first & (dot(normals[:, 0], normals[:, 1]) < _CREASE))
            outward = unit(normals[shown].sum(axis=1, keepdims=True))
            found.append(apply(poses[link], np.hstack([ends[shown], ends[shown, :1] + outward])))
        start, end, beside = np.concatenate(found).swapaxes(0, 1)
        seen = length(np.cross(end - start, unit(start - eye)))
        places = (np.arange(count) + 0.5) / count * seen.sum()
        edge = np.searchsorted(seen.cumsum(), places)
        along = (end - start)[edge]
        points = end[edge] - along * ((seen.cumsum()[edge] - places) / seen[edge])[:, None]
        clear = ~self.hides(poses, eye, points + 2 * MESH_ERROR * self.length * (beside - start)[edge])
        return points[clear], unit(along[clear]), np.repeat([*self._edges], [*map(len, found)])[edge[clear]]

    @cached_property
    def _edges(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each link: the (e, 2, 3) ends of its edges, and the normals of the two faces at each."""
        from trimesh.graph import face_adjacency

        found = {}
        for link, mesh in self.meshes.items():
            pairs, ends = face_adjacency(mesh.faces, return_edges=True)
            found[link] = mesh.vertices[ends], unit(area_vectors(mesh.triangles))[pairs]
        return found


def _keypoints(body: Body, meshes: dict[int, Mesh], size: float) -> list[tuple[int, Vector3]]:
    """For the links that move as one: their joint, both ends of its axis, and the middle of each.

    A point on an axis stays put when a round link turns about it, so the network is not asked what no image shows.
    """
    poses, wanted = body.forward(spread_within(body.limits, 20)), []
    for head in dict.fromkeys(map(body.head, meshes)):
        group = [i for i in meshes if body.head(i) == head]
        placed = [meshes[i].moved(invert(poses[0, head]) @ poses[0, i]) for i in group]
        # The base has no joint of its own, and takes the axis of the first one.
        turning = head or next(iter(body.moving_children(0)), 0)
        frame = invert(poses[0, head]) @ poses[0, turning]
        origin, axis = frame[:3, 3], frame[:3, :3] @ body.links[turning].axis
        along = (np.concatenate([mesh.vertices for mesh in placed]) - origin) @ axis
        points = [origin + at * axis for at in (np.clip(0, along.min(), along.max()), along.min(), along.max())]
        wanted += [(head, point) for point in points + [mesh.sample(200)[0].mean(axis=0) for mesh in placed]]
    kept: list[tuple[int, Vector3]] = []
    tracks: list[np.ndarray] = []
    for link, point in wanted:
        track = apply(poses[:, link], point[None])
        if all(length(track - other).max() > _DISTINCT * size for other in tracks):
            kept.append((link, point.round(5).tolist()))
            tracks.append(track)
    return kept
