"""The robot as a calibration target: its keypoints, and the outline that it shows to a camera."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.joint_values import joint_values
from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.fitting.same_robot import differing_part
from synthgen.fitting.simplified_body import MESH_ERROR, Matrix4, SimplifiedBody, Vector3, simplify_body
from synthgen.geometry.transforms import cross_matrix, dot, invert, length, rotate, transform_points, unit
from synthgen.methods.dense.keypoints import choose_keypoints

_LARGE_LINK_DIAGONAL = 0.25  # Of the arm's length. Smaller links, such as a wrist's, are mostly fine detail.
_SELF_HIT_DISTANCE = 0.004  # Of the arm's length. A ray that hits this near its point has hit the point's own surface.
_OUTLINE_CLEARANCE = 2 * MESH_ERROR  # Of the arm's length. It lifts an outline clear of the simplified mesh's facets.
_CREASE_COSINE = np.cos(np.radians(50))  # Faces that meet at a smaller angle are facets of one curved surface.
# Beside the smooth contours, which always show. Sharp lines are often screws and seams that a photograph lacks.
_SHARP_CONTOUR_DENSITY = 0.4
_CREASE_DENSITY = 0.2


class RobotOutline(NamedTuple):
    """Points on the lines that a camera sees of the robot."""

    points: np.ndarray  # (n, 3)
    tangents: np.ndarray  # (n, 3) unit vectors along the lines
    normals: np.ndarray  # (n, 3) unit vectors out of the surface
    links: np.ndarray  # (n,) the index of each point's link


class RobotGeometry(SimplifiedBody):
    """A robot with its keypoints and its mount. Poses and points are in the support's frame, in metres.

    The fields' names are keys in stored weights, and must stay as they are.
    """

    keypoints: list[tuple[int, Vector3]]  # a link's index, and a point in its frame
    support_from_base: Matrix4

    @model_validator(mode="after")
    def _check_keypoints(self) -> Self:
        if not all(0 <= link < len(self.pieces) for link, _ in self.keypoints):
            raise ValueError("A keypoint has no link.")
        return self

    @classmethod
    def from_arm(cls, arm: Arm, support_from_base: np.ndarray) -> Self:
        """Simplify an arm and choose its keypoints.

        Fingers are left out, as is anything else that is moved by a joint that does not move the tool.
        """
        body = arm.body
        mesh_diagonals = [float(_diagonal(mesh)) for link in body.links for mesh in link.meshes]
        arm_length = max(arm.length, *mesh_diagonals)

        fixed_joint = -1
        arm_joints = {body.links[link].joint for link in body.chain(arm.tip)} | {fixed_joint}
        drawn_links = []
        for link in range(len(body.links)):
            joints_above = {body.links[ancestor].joint for ancestor in body.chain(link)}
            if joints_above <= arm_joints:
                drawn_links.append(link)

        simplified = simplify_body(body, arm_length, drawn_links)
        keypoints = choose_keypoints(body, simplified.meshes, arm_length)
        return cls(**simplified.model_dump(), keypoints=keypoints, support_from_base=support_from_base.tolist())

    @cached_property
    def large_links(self) -> list[int]:
        """The links of the base, and those whose outline is not mostly holes and screws, which may not show."""
        return [
            link
            for link, mesh in self.meshes.items()
            if _diagonal(mesh) / self.length > _LARGE_LINK_DIAGONAL or self.body.head(link) == 0
        ]

    @cached_property
    def arm_joints(self) -> list[int]:
        """The indices of the joints that move a link with a mesh, which leaves out the fingers'."""
        joints = {self.body.links[ancestor].joint for link in self.meshes for ancestor in self.body.chain(link)}
        return sorted(joints - {-1})

    @cached_property
    def joint_units(self) -> np.ndarray:
        """(J,): a radian for a joint that turns, and the arm's length for one that slides, which goes about as far."""
        return np.array([self.length if joint.slides else 1.0 for joint in self.joints])

    def joint_jacobian(self, link_poses: np.ndarray, points: np.ndarray, links: np.ndarray) -> np.ndarray:
        """Return (n, 3, J): how (n, 3) points, which are fixed to (n,) links, move with each joint."""
        jacobian = np.zeros((len(points), 3, len(self.joints)))
        for index, link in enumerate(self.body.links):
            is_moved = self._is_moved_by[links, index]
            if link.joint < 0 or not is_moved.any():
                continue
            axis = link.gain * link_poses[index, :3, :3] @ link.axis
            from_joint = points[is_moved] - link_poses[index, :3, 3]
            jacobian[is_moved, :, link.joint] += axis if link.slides else from_joint @ cross_matrix(axis).T
        return jacobian

    def link_jacobian(self, link_poses: np.ndarray, points: np.ndarray, links: np.ndarray) -> np.ndarray:
        """Return (n, 3, 6): how (n, 3) points move as their (n,) links shift along their own axes, and turn about them.

        All six motions are in metres: a turn is measured by how far it moves the link's surface.
        """
        centres, radii = self._link_centres_and_radii
        axes = link_poses[links, :3, :3]
        from_centre = points - transform_points(link_poses[links], centres[links, None])[:, 0]
        turns = np.cross(axes, from_centre[:, :, None], axis=1) / radii[links, None]
        return np.concatenate([axes, turns], axis=2)

    @cached_property
    def _link_centres_and_radii(self) -> tuple[np.ndarray, np.ndarray]:
        """The (L, 3) middles of the links' bounds, and the (L, 3) distances of their surfaces from each axis."""
        centres = np.zeros((len(self.pieces), 3))
        radii = np.ones((len(self.pieces), 3))
        for link, mesh in self.meshes.items():
            centres[link] = mesh.bounds.mean(axis=0)
            squares = np.square(np.ptp(mesh.bounds, axis=0) / 2)
            radii[link] = np.sqrt((squares.sum() - squares) / 2) + MESH_ERROR * self.length
        return centres, radii

    @cached_property
    def _is_moved_by(self) -> np.ndarray:
        """(L, L): whether the second link is the first one, or on the way to it from the base."""
        is_moved = np.zeros((len(self.pieces), len(self.pieces)), bool)
        for link in range(len(self.pieces)):
            is_moved[link, self.body.chain(link)] = True
        return is_moved

    def matches_tool_frame(self, recorded: Mapping[str, Any]) -> bool:
        """Return whether a manifest's `tool_frame` is that of this robot, tool and mount."""
        _, expected = tool_frame(self.body, np.array(self.support_from_base))
        return differing_part(expected, recorded) is None

    def joint_vector(self, joints: Mapping[str, float], where: str = "joints") -> np.ndarray:
        """Check joint values that are given by name, and return them as (J,). An error begins with `where`."""
        return joint_values(self.body, self.meshes, joints, where)

    def joint_text(self, joint: int, value: float) -> str:
        """Return a joint's value or offset for a message, with its unit."""
        return f"{1000 * value:.1f} mm" if self.joints[joint].slides else f"{np.degrees(value):.1f} degrees"

    def link_poses(self, joint_vectors: np.ndarray) -> np.ndarray:
        """Return the (..., L, 4, 4) `support_from_link` for (..., J) joint values."""
        return self.support_from_base @ self.body.forward(joint_vectors)

    def keypoint_positions(self, link_poses: np.ndarray) -> np.ndarray:
        """Return the (..., K, 3) keypoints for (..., L, 4, 4) poses of the links."""
        links = [link for link, _ in self.keypoints]
        points = np.array([point for _, point in self.keypoints])
        return transform_points(link_poses[..., links, :, :], points[:, None])[..., 0, :]

    def occludes(self, link_poses: np.ndarray, camera_position: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return (n,): whether the robot is between the camera and each of (n, 3) points."""
        rays = points - camera_position
        # Distances along a ray run from 0 at the camera to 1 at its point.
        max_distances = 1 - _SELF_HIT_DISTANCE * self.length / length(rays)
        link_from_support = invert(link_poses)
        occluded = np.zeros(len(points), bool)
        for link, mesh in self.meshes.items():
            origins = np.tile(transform_points(link_from_support[link], camera_position[None]), (len(points), 1))
            hit_distances = mesh.cast(origins, rotate(link_from_support[link], rays))[0]
            occluded |= hit_distances < max_distances
        return occluded

    def sample_outline(self, link_poses: np.ndarray, camera_position: np.ndarray, count: int) -> RobotOutline:
        """Spread `count` points over the robot's contours and creases, and return those that the camera sees."""
        edges_by_link = [self._outline_edges(link, link_poses[link], camera_position) for link in self.meshes]
        link_of_edge = np.repeat(list(self.meshes), [len(edges) for edges, _ in edges_by_link])
        starts, ends, outward_points = np.concatenate([edges for edges, _ in edges_by_link]).swapaxes(0, 1)
        densities = np.concatenate([densities for _, densities in edges_by_link])

        # The points are spaced by the angles under which the camera sees the edges.
        rays = starts - camera_position
        apparent_lengths = densities * length(np.cross(ends - starts, rays)) / dot(rays, rays)
        length_to_end = apparent_lengths.cumsum()
        length_to_point = (np.arange(count) + 0.5) / count * apparent_lengths.sum()
        edge = np.searchsorted(length_to_end, length_to_point)
        share_before_end = (length_to_end[edge] - length_to_point) / apparent_lengths[edge]
        directions = (ends - starts)[edge]
        points = ends[edge] - directions * share_before_end[:, None]

        normals = (outward_points - starts)[edge]
        lifted_points = points + _OUTLINE_CLEARANCE * self.length * normals
        visible = ~self.occludes(link_poses, camera_position, lifted_points)
        return RobotOutline(points[visible], unit(directions[visible]), normals[visible], link_of_edge[edge[visible]])

    def _outline_edges(
        self, link: int, support_from_link: np.ndarray, camera_position: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (e, 3, 3) for a link's contours and the creases that face the camera, whether occluded or not.

        An edge's three points are its start, its end, and its start plus its outward unit normal. Also returns (e,):
        how densely each edge is to be sampled.
        """
        ends, normals = self._mesh_edges[link]
        to_camera = transform_points(invert(support_from_link), camera_position[None]) - ends[:, 0]
        first_faces_camera = dot(normals[:, 0], to_camera) > 0
        second_faces_camera = dot(normals[:, 1], to_camera) > 0
        is_contour = first_faces_camera != second_faces_camera
        is_sharp = dot(normals[:, 0], normals[:, 1]) < _CREASE_COSINE
        on_outline = is_contour | (is_sharp & first_faces_camera)
        densities = np.select([~is_contour, is_sharp], [_CREASE_DENSITY, _SHARP_CONTOUR_DENSITY], default=1.0)
        outward = unit(normals[on_outline].sum(axis=1, keepdims=True))
        edges = transform_points(support_from_link, np.hstack([ends[on_outline], ends[on_outline, :1] + outward]))
        return edges, densities[on_outline]

    @cached_property
    def _mesh_edges(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """For each link, in its frame: the (e, 2, 3) ends of its edges, and the (e, 2, 3) normals of their faces."""
        from trimesh.graph import face_adjacency

        edges = {}
        for link, mesh in self.meshes.items():
            face_pairs, vertex_pairs = face_adjacency(mesh.faces, return_edges=True)
            face_normals = unit(area_vectors(mesh.triangles))
            edges[link] = (mesh.vertices[vertex_pairs], face_normals[face_pairs])
        return edges


def _diagonal(mesh: Mesh) -> np.ndarray:
    """Return the length of the diagonal of a mesh's bounding box."""
    return length(np.ptp(mesh.bounds, axis=0))
