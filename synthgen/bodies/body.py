"""A tree of links, and its forward kinematics."""

import functools
from dataclasses import dataclass, field

import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import Z, cross_matrix, rigid_transform, transform_points


@dataclass(frozen=True)
class Joint:
    """A joint that is set freely, being neither fixed nor a mimic. Its limits are radians, or metres if it slides."""

    name: str
    lower: float
    upper: float
    slides: bool = False
    endless: bool = False  # Whether it can go beyond the limits, which then only say where scenes put it.


@dataclass(frozen=True, eq=False)
class Link:
    """A link, and the joint that it hangs from, whose value is `gain * joints[joint] + offset`."""

    name: str
    parent: int = -1  # An index into the body's links. The base has -1.
    parent_from_link: np.ndarray = field(default_factory=rigid_transform)  # With the joint at zero.
    meshes: tuple[Mesh, ...] = ()
    joint: int = -1  # An index into the body's joints, or -1 if the link is fixed to its parent.
    axis: np.ndarray = field(default_factory=Z.copy)  # The joint's unit axis, in the link's frame.
    slides: bool = False  # Whether the joint is prismatic rather than revolute.
    gain: float = 1.0  # This and the offset are a mimic joint's.
    offset: float = 0.0

    def parent_from_link_at(self, joints: np.ndarray) -> np.ndarray:
        """Return `parent_from_link`, (..., 4, 4), for the body's (..., J) joint values."""
        if self.joint < 0:
            return self.parent_from_link
        value = (joints[..., self.joint] * self.gain + self.offset)[..., None, None]
        twist, twist_squared = self._twist_terms
        if self.slides:
            return self.parent_from_link + value * twist
        return self.parent_from_link + np.sin(value) * twist + (1 - np.cos(value)) * twist_squared

    @functools.cached_property
    def _twist_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The joint's 4x4 twist and its square, in the parent's frame. They are the terms of Rodrigues' formula."""
        twist = np.zeros((4, 4))
        if self.slides:
            twist[:3, 3] = self.axis
        else:
            twist[:3, :3] = cross_matrix(self.axis)
        return self.parent_from_link @ twist, self.parent_from_link @ twist @ twist


@dataclass(frozen=True, eq=False)
class Body:
    """A kinematic tree of L links and J free joints. Each link comes after its parent, and the first is the base.

    Links that are fixed to one another form a rigid group. The group's link that is nearest to the base is its head.
    """

    links: tuple[Link, ...]
    joints: tuple[Joint, ...] = ()

    @property
    def names(self) -> list[str]:
        """The links' names, in order."""
        return [link.name for link in self.links]

    @property
    def limits(self) -> np.ndarray:
        """(2, J): the lower and the upper limits."""
        lower = [joint.lower for joint in self.joints]
        upper = [joint.upper for joint in self.joints]
        return np.array([lower, upper])

    @property
    def mid_range(self) -> np.ndarray:
        """(J,): the joint values halfway between the limits."""
        return self.limits.mean(axis=0)

    def index(self, name: str) -> int:
        """Return the index of the link with this name, or raise an error that suggests similar names."""
        if name not in self.names:
            raise InputError(f"no link is called '{name}'. {suggest(name, self.names)}")
        return self.names.index(name)

    def forward(self, joints: np.ndarray) -> np.ndarray:
        """Return `base_from_link` of all links, (..., L, 4, 4), for (..., J) joint values."""
        poses = [np.broadcast_to(np.eye(4), (*joints.shape[:-1], 4, 4))]
        for link in self.links[1:]:
            poses.append(poses[link.parent] @ link.parent_from_link_at(joints))
        return np.stack(poses, axis=-3)

    def pose_of(self, link: int, joints: np.ndarray) -> np.ndarray:
        """Return `base_from_link` of one link, (..., 4, 4), for (..., J) joint values."""
        pose = np.broadcast_to(np.eye(4), (*joints.shape[:-1], 4, 4))
        for step in self.chain(link):
            pose = pose @ self.links[step].parent_from_link_at(joints)
        return pose

    def bounds(self, joints: np.ndarray) -> np.ndarray:
        """Return the (2, 3) bounds of all meshes in the base frame, for (J,) joint values."""
        vertices = []
        for base_from_link, link in zip(self.forward(joints), self.links, strict=True):
            vertices += [transform_points(base_from_link, mesh.vertices) for mesh in link.meshes]
        points = np.vstack(vertices)
        return np.array([points.min(axis=0), points.max(axis=0)])

    def chain(self, link: int) -> list[int]:
        """Return the links on the way from the base to `link`, with `link` and without the base."""
        if link == 0:
            return []
        return [*self.chain(self.links[link].parent), link]

    def head(self, link: int) -> int:
        """Return the head of the link's rigid group. Links with the same head move as one."""
        if link == 0 or self.links[link].joint >= 0:
            return link
        return self.head(self.links[link].parent)

    def head_above(self, link: int) -> int:
        """Return the head of the rigid group that the link's group hangs from. For the base's group it is the base."""
        parent = self.links[self.head(link)].parent
        return self.head(max(parent, 0))

    def rigid_group(self, head: int) -> list[int]:
        """Return `head` and the links that are fixed to it."""
        return [link for link in range(len(self.links)) if self.head(link) == head]

    def moving_children(self, head: int) -> list[int]:
        """Return the links that hang by a moving joint from the rigid group of `head`."""
        return [index for index, link in enumerate(self.links) if link.joint >= 0 and self.head(link.parent) == head]


def sample_configurations(limits: np.ndarray, count: int) -> np.ndarray:
    """Return (count, J) configurations drawn uniformly within (2, J) limits. They are always the same ones."""
    lower, upper = limits
    return np.random.default_rng(0).uniform(lower, upper, (count, len(lower)))
