"""Keeps the arm's poses in a batch of scenes, and tests boxes against them."""

import numpy as np

from synthgen.bodies.collision import NO_CONTACT
from synthgen.geometry import outlines
from synthgen.geometry.transforms import invert
from synthgen.sampling.grasps import Grasps
from synthgen.sampling.rejection import Candidates
from synthgen.sampling.scene import Scene
from synthgen.sampling.scenery import find_part_in_prisms
from synthgen.sampling.world import World


class PosedArm:
    """The arm at every step of n scenes.

    Attributes:
        world_from_link: (n, steps, links, 4, 4). Until the arm is posed, only the fixed links' poses mean anything.
        grasps: What the hand holds, which moves with it and counts as a part of it.
    """

    def __init__(self, world: World, scenes: Scene) -> None:
        self._world = world
        self._scenes = scenes
        mid_pose = world.world_from_link(world.limits.mean(axis=0))
        self.world_from_link = np.tile(mid_pose, (len(scenes), world.spec.robot.steps, 1, 1, 1))
        self.grasps = Grasps.empty(np.zeros(len(scenes)))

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
        if world.held_slot:
            world_from_part = world_from_link[:, -1] @ self.grasps.tip_from_part[rows]
            self._scenes.world_from_part[rows, first_view:, world.held_slot.part] = world_from_part[:, None]

    def hits(self, rows: np.ndarray, links: list[int], world_from_box: np.ndarray, half_size: np.ndarray) -> np.ndarray:
        """Return whether one of the links touches each box, at any step of its row's scene."""
        collider = self._world.collider
        collides = np.zeros(len(rows), bool)
        if len(rows) and links:
            for world_from_link in self.world_from_link[rows].swapaxes(0, 1):
                collides |= collider.link_in_box(world_from_link, links, world_from_box, half_size) != NO_CONTACT
        if self._world.held_slot and not set(links).isdisjoint(collider.moving):
            collides |= self._held_thing_hits(rows, world_from_box, half_size)
        return collides

    def _held_thing_hits(self, rows: np.ndarray, world_from_box: np.ndarray, half_size: np.ndarray) -> np.ndarray:
        grasps = self.grasps[rows]
        box_from_held = (
            invert(world_from_box)[:, None] @ self.world_from_link[rows, :, -1] @ grasps.tip_from_box[:, None]
        )
        return grasps.is_held & _boxes_touch(box_from_held, half_size[:, None], grasps.half_size[:, None]).any(axis=1)

    def reject_held_thing_hitting(self, candidates: Candidates, steps: range) -> None:
        """Reject the poses in which the thing in the hand goes through the support, the arm, the mount or the cell."""
        world = self._world
        if not world.held_slot:
            return
        name = world.name_of(world.held_slot)
        body = world.arm.body
        arm_links = [link for link in world.links if body.head(world.arm.tip) not in body.chain(link)]
        for step in steps:
            rows = candidates.rows
            grasps = self.grasps[rows]
            world_from_link = self.world_from_link[rows, step]
            world_from_box = world_from_link[:, -1] @ grasps.tip_from_box
            up = world_from_box[:, 2, :3]
            depth = (outlines.corners(grasps.outline) @ -up[:, :2, None]).max(axis=(1, 2))
            depth += np.abs(up[:, 2]) * grasps.half_size[:, 2]
            links = world.collider.link_in_box(world_from_link, arm_links, world_from_box, grasps.half_size)
            hits = {"the floor or the table": depth > world_from_box[:, 2, 3], "the arm": links != NO_CONTACT}
            if "mount" in self._scenes.names:
                mount = self._scenes.part("mount")
                mount_from_box = invert(self._scenes.world_from_part[rows, 0, mount]) @ world_from_box
                hits["the mount"] = _boxes_touch(mount_from_box, self._scenes.scale[rows, mount] / 2, grasps.half_size)
            parts = find_part_in_prisms(world, self._scenes, rows, world_from_box, grasps.half_size, grasps.outline)
            hits |= {scenery: parts == part for scenery, part in world.scenery_parts.items()}
            reason = f"{name}, in the hand, goes through"
            candidates.reject_each({f"{reason} {what}": is_hit & grasps.is_held for what, is_hit in hits.items()})


def _boxes_touch(a_from_b: np.ndarray, half_a: np.ndarray, half_b: np.ndarray) -> np.ndarray:
    """Return whether pairs of boxes, turned any way, touch. This is the separating axis test."""
    b_axes = a_from_b[..., :3, :3].swapaxes(-1, -2)
    a_axes = np.broadcast_to(np.eye(3), b_axes.shape)
    crossed = np.cross(a_axes[..., None, :], b_axes[..., None, :, :]).reshape(*b_axes.shape[:-2], 9, 3)
    axes = np.concatenate([a_axes, b_axes, crossed], axis=-2)
    reach = np.abs(axes) @ half_a[..., None] + np.abs(axes @ a_from_b[..., :3, :3]) @ half_b[..., None]
    return (np.abs(axes @ a_from_b[..., :3, 3:]) <= reach + 1e-12).all(axis=(-1, -2))
