"""Keeps the arm's poses in a batch of scenes, and tests boxes against them."""

import numpy as np

from synthgen.bodies.collision import NO_CONTACT
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World


class PosedArm:
    """The arm at every step of n scenes.

    Attributes:
        world_from_link: (n, steps, links, 4, 4). Until the arm is posed, only the fixed links' poses mean anything.
    """

    def __init__(self, world: World, scenes: Scene) -> None:
        self._world = world
        self._scenes = scenes
        mid_pose = world.world_from_link(world.limits.mean(axis=0))
        self.world_from_link = np.tile(mid_pose, (len(scenes), world.spec.robot.steps, 1, 1, 1))

    def world_from_tip(self, rows: np.ndarray) -> np.ndarray:
        """Return the tip's pose at the last step."""
        return self.world_from_link[rows, -1, -1]

    def set_joints(self, rows: np.ndarray, joints: np.ndarray, first_step: int) -> None:
        """Put the arm in a pose for this step and all later ones."""
        world = self._world
        first_view = first_step * world.spec.camera.count
        world_from_link = world.world_from_link(joints)
        self.world_from_link[rows, first_step:] = world_from_link[:, None]
        self._scenes.joints[rows, first_view:] = joints[:, None]
        self._scenes.world_from_part[rows, first_view:, : len(world.links)] = world_from_link[:, None, world.links]

    def hits(self, rows: np.ndarray, links: list[int], world_from_box: np.ndarray, half_size: np.ndarray) -> np.ndarray:
        """Return whether one of the links touches each box, at any step of its row's scene."""
        collider = self._world.collider
        collides = np.zeros(len(rows), bool)
        if len(rows) and links:
            for world_from_link in self.world_from_link[rows].swapaxes(0, 1):
                collides |= collider.link_in_box(world_from_link, links, world_from_box, half_size) != NO_CONTACT
        return collides
