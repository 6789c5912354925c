"""A tree of links, and its forward kinematics."""

import functools
from dataclasses import dataclass, field

import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import Z, apply, cross_matrix, rigid


@dataclass(frozen=True)
class Joint:
    """A joint that is set freely: neither fixed nor a mimic. Radians, or metres if it slides."""

    name: str
    lower: float
    upper: float
    slides: bool = False


@dataclass(frozen=True, eq=False)
class Link:
    """A link, and the joint that it hangs from, whose value is `gain * joints[joint] + offset`."""

    name: str
    parent: int = -1
    parent_from_link: np.ndarray = field(default_factory=rigid)  # with the joint at zero
    meshes: tuple[Mesh, ...] = ()
    joint: int = -1  # -1: fixed
    axis: np.ndarray = field(default_factory=Z.copy)
    slides: bool = False
    gain: float = 1.0
    offset: float = 0.0

    def posed(self, joints: np.ndarray) -> np.ndarray:
        """`parent_from_link`, (..., 4, 4), for (..., J) joint values."""
        if self.joint < 0:
            return self.parent_from_link
        value = (joints[..., self.joint] * self.gain + self.offset)[..., None, None]
        first, second = self._motion
        if self.slides:
            return self.parent_from_link + value * first
        return self.parent_from_link + np.sin(value) * first + (1 - np.cos(value)) * second

    @functools.cached_property
    def _motion(self) -> tuple[np.ndarray, np.ndarray]:
        """The terms of Rodrigues' formula, or of a slide, in the parent's frame."""
        twist = np.zeros((4, 4))
        if self.slides:
            twist[:3, 3] = self.axis
        else:
            twist[:3, :3] = cross_matrix(self.axis)
        return self.parent_from_link @ twist, self.parent_from_link @ twist @ twist


@dataclass(frozen=True, eq=False)
class Body:
    """Links, each after its parent; the first is the base."""

    links: tuple[Link, ...]
    joints: tuple[Joint, ...] = ()

    @property
    def names(self) -> list[str]:
        return [link.name for link in self.links]

    @property
    def limits(self) -> np.ndarray:
        """(2, J): the lower and the upper limits."""
        return np.array([[j.lower for j in self.joints], [j.upper for j in self.joints]])

    def index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"no link is called '{name}'. {suggest(name, self.names)}")
        return self.names.index(name)

    def forward(self, joints: np.ndarray) -> np.ndarray:
        """`base_from_link`, (..., L, 4, 4), for (..., J) joint values."""
        poses = [np.broadcast_to(np.eye(4), (*joints.shape[:-1], 4, 4))]
        for link in self.links[1:]:
            poses.append(poses[link.parent] @ link.posed(joints))
        return np.stack(poses, axis=-3)

    def pose_of(self, link: int, joints: np.ndarray) -> np.ndarray:
        """`base_from_link` of one link, (..., 4, 4)."""
        pose = np.broadcast_to(np.eye(4), (*joints.shape[:-1], 4, 4))
        for step in self.chain(link):
            pose = pose @ self.links[step].posed(joints)
        return pose

    def bounds(self, joints: np.ndarray) -> np.ndarray:
        """(2, 3): of all meshes, in the base frame, for (J,) joint values."""
        posed = zip(self.forward(joints), self.links, strict=True)
        points = np.vstack([apply(pose, mesh.vertices) for pose, link in posed for mesh in link.meshes])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def chain(self, link: int) -> list[int]:
        """The links from the base, which is left out, to `link`."""
        return [] if link == 0 else [*self.chain(self.links[link].parent), link]

    def head(self, link: int) -> int:
        """The topmost link that `link` is fixed to. Links with the same head move as one."""
        return link if link == 0 or self.links[link].joint >= 0 else self.head(self.links[link].parent)

    def head_above(self, link: int) -> int:
        """The head of the links that `link`'s joint hangs from, or the root."""
        return self.head(max(self.links[self.head(link)].parent, 0))

    def moving_children(self, head: int) -> list[int]:
        """The links that hang by a moving joint from `head`, or from a link fixed to it."""
        return [i for i, link in enumerate(self.links) if link.joint >= 0 and self.head(link.parent) == head]


def spread_within(limits: np.ndarray, count: int) -> np.ndarray:
    """(count, J) configurations within (2, J) limits, always the same ones."""
    return np.random.default_rng(0).uniform(limits[0], limits[1], (count, limits.shape[1]))
