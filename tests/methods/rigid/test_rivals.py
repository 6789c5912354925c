import numpy as np
import pytest
import trimesh
from depth_scenes import as_object, coarse_mask, part, pose_at
from scipy.spatial.transform import Rotation

from synthgen.methods.rigid.pose_fit import PoseFit
from synthgen.methods.rigid.rivals import MAX_MARGIN, rank_rivals


def turned(rigid_object, degrees, **evidence):
    pose = pose_at(rigid_object, Rotation.from_euler("z", degrees, degrees=True), np.array([0, 0, 0.4]))
    return PoseFit(rigid_object, pose, np.eye(6), coarse_mask(np.ones((8, 8))), evidence)


def test_the_photograph_overrules_a_narrow_lead_of_the_network():
    leader = turned(part("bracket"), 0, likelihood=3.0, shading_correlation=0.5, edge_support=0.2)
    rival = turned(part("bracket"), 180, likelihood=2.7, shading_correlation=0.8, edge_support=0.2)
    [best] = rank_rivals([leader, rival], count=1)
    assert best.camera_from_object is rival.camera_from_object
    assert 0 < best.evidence["rival_margin"] < MAX_MARGIN


def test_neither_the_same_pose_nor_a_hopeless_one_is_a_rival():
    likelihoods = {0: 3.0, 5: 2.9, 90: 0.5, 180: 2.6}
    fits = [turned(part("bracket"), degrees, likelihood=each) for degrees, each in likelihoods.items()]
    best, rival = rank_rivals(fits, count=4)
    assert rival is fits[3]
    assert best.evidence["rival_margin"] == pytest.approx(0.4)


def test_a_pose_that_a_symmetry_gives_is_no_rival():
    half_turn = np.diag([-1.0, -1, 1, 1]).ravel().tolist()
    plain = as_object(trimesh.creation.box([0.1, 0.05, 0.02]))
    box = type(plain)(**plain.model_dump() | {"symmetry_entries": {"symmetries_discrete": [half_turn]}})
    [best] = rank_rivals([turned(box, 0, likelihood=3.0), turned(box, 180, likelihood=3.0)], count=4)
    assert best.evidence["rival_margin"] == MAX_MARGIN
