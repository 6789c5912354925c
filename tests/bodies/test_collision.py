"""Collision tests, against FCL."""

import functools
import itertools

import fcl
import numpy as np
import pytest
import trimesh
from helpers import labels_of, world_of
from oracles import Cell

from synthgen.bodies.collision import NO_CONTACT

pytestmark = pytest.mark.slow


def boxes_overlap(first, second):
    return (first.bounds[0] <= second.bounds[1]).all() and (second.bounds[0] <= first.bounds[1]).all()


def touching(meshes):
    """The pairs that FCL finds in collision, other than neighbours in the arm."""

    @functools.cache  # Building a tree takes most of the time, so it is done only for meshes that come close.
    def fcl_object(name):
        return fcl.CollisionObject(trimesh.collision.mesh_to_BVH(meshes[name]), fcl.Transform())

    chain = ["robot/base_link", *(f"robot/link_{i}" for i in range(1, 7)), "robot/clamp", "robot/jaws"]
    by_design = [set(pair) for pair in itertools.pairwise(chain)] + [{"robot/link_5", "robot/clamp"}]
    pairs = [pair for pair in itertools.combinations(meshes, 2) if set(pair) not in by_design]
    close = [(a, b) for a, b in pairs if boxes_overlap(meshes[a], meshes[b])]
    return [(a, b) for a, b in close if fcl.collide(fcl_object(a), fcl_object(b))]


@pytest.mark.parametrize("task", ["coarse", "fine"])
def test_no_link_goes_through_the_floor_the_block_or_another_link(task):
    cell = Cell()
    for label in labels_of(task, 120, {"robot.tool_down.height_mm": 60}):
        meshes = cell.meshes(label)
        assert not touching(meshes)
        assert min(mesh.bounds[0, 2] for mesh in meshes.values()) > -1e-6


def test_the_collision_test_finds_all_that_fcl_finds_and_little_more():
    world = world_of("coarse")
    cell = Cell()
    joints = np.random.default_rng(0).uniform(*world.limits, (150, 6))
    joints[:, 1:3] = np.random.default_rng(1).uniform([0.6, 0.4], [1.9, 1.2], (150, 2))  # folded, where it is close
    far_block = {"size": [0.01] * 3, "base_from_object": trimesh.transformations.translation_matrix([5, 0, 0])}
    names = [joint.name for joint in world.arm.body.joints]
    posed = [{"objects": {"robot": {"joints": dict(zip(names, q, strict=True))}, "block": far_block}} for q in joints]
    expected = np.array([bool(touching(cell.meshes(label))) for label in posed])
    found = world.collider.touching_pair(world.world_from_link(joints)) != NO_CONTACT
    assert 20 < expected.sum() < 130
    assert found[expected].all()
    assert found[~expected].mean() < 0.15
