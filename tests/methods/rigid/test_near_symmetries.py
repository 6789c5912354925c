import numpy as np
import trimesh
from depth_scenes import LEG_SWAP, as_object, largest_error, part
from scipy.spatial.transform import Rotation

from synthgen.methods.rigid.near_symmetries import are_distinct, near_symmetries

ABOUT_Z = {"symmetries_continuous": [{"axis": [0, 0, 1], "offset": [0, 0, 0]}]}


def turn(axis, degrees):
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix()
    return motion


def test_a_bracket_nearly_matches_itself_with_its_legs_swapped():
    bracket = part("bracket")
    assert largest_error(bracket, near_symmetries(bracket)[0], LEG_SWAP) < 0.03


def test_a_box_without_declared_symmetries_has_its_three_half_turns_first():
    box = as_object(trimesh.creation.box([0.08, 0.05, 0.02]))
    best_three = near_symmetries(box)[:3]
    for axis in "xyz":
        assert min(largest_error(box, motion, turn(axis, 180)) for motion in best_three) < 0.03


def test_true_symmetries_are_left_out():
    cylinder = as_object(trimesh.creation.cylinder(radius=0.02, height=0.1), ABOUT_Z)
    [flip] = near_symmetries(cylinder)
    assert flip[2, 2] < -0.99


def test_poses_are_distinct_only_if_no_symmetry_joins_them():
    cylinder = as_object(trimesh.creation.cylinder(radius=0.02, height=0.1), ABOUT_Z)
    others = np.array([turn("z", 77), turn("x", 5) @ turn("z", 200), turn("x", 20), turn("y", 180)])
    assert are_distinct(cylinder, np.eye(4), others).tolist() == [False, False, True, True]
