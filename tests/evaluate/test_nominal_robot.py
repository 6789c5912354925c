"""Test sets whose robot differs from the model that its controller and the methods have."""

import numpy as np
import pytest
import yourdfpy
from helpers import ROOT, labels_of, world_of

import synthgen
from synthgen.dataset.cases import read_cases
from synthgen.errors import InputError
from synthgen.geometry.planar import Pose
from synthgen.recorded.models import recorded_arm


def tip_of(model, joints):
    """The clamp's tip by yourdfpy. It is 115 mm beyond the flange."""
    robot = yourdfpy.URDF.load(ROOT / f"assets/{model}/{model}.urdf", load_meshes=False)
    robot.update_cfg(joints)
    return (robot.get_transform("tool0") @ [0, 0, 0.115, 1])[:3]


def test_labels_have_the_tool_where_it_is_drawn_and_where_the_controller_has_it():
    distances = []
    for label in labels_of("lab-hard", 4):
        joints = label["objects"]["robot"]["joints"]
        drawn, nominal = (np.array(label["tool"][key])[:3, 3] for key in ("base_from_tool", "base_from_nominal_tool"))
        np.testing.assert_allclose(drawn, tip_of("irb120worn", joints), atol=1e-6)
        np.testing.assert_allclose(nominal, tip_of("irb120", joints), atol=1e-6)
        distances.append(np.linalg.norm(drawn - nominal))
    assert 0.001 < np.mean(distances) < 0.004


def test_the_manifest_describes_the_nominal_robot_so_that_its_networks_are_accepted():
    worn = world_of("lab-hard").tool_frame
    for name, matrix in world_of("lab").tool_frame.items():
        assert worn[name] == matrix if name == "link" else np.allclose(worn[name], matrix, atol=1e-8)


@pytest.mark.slow
def test_a_method_is_told_the_controllers_tool_and_must_find_the_block_relative_to_the_true_one(tmp_path):
    small = {"image.width": 64, "image.height": 64, "textures.count": 2, "camera.lens": None}
    synthgen.render_dataset(synthgen.load_spec("lab-hard", small), tmp_path / "data", n=1, workers=1)
    (case,) = read_cases(tmp_path / "data").cases
    label = synthgen.Dataset(tmp_path / "data", "all").label(8)
    told = case.shots[8].tool
    true_tool = Pose.of(np.array(label["tool"]["base_from_tool"]))
    assert told == pytest.approx(Pose.of(np.array(label["tool"]["base_from_nominal_tool"])))
    assert np.hypot(told.x - true_tool.x, told.y - true_tool.y) > 2e-4
    assert case.truth.relative_to(told) == pytest.approx(Pose(**label["target"]).relative_to(true_tool))
    assert "link_6" in recorded_arm(synthgen.Dataset(tmp_path / "data", "all")).body.names  # Exports need it.


def test_a_nominal_robot_with_other_links_is_refused():
    with pytest.raises(InputError, match="scene.robot.nominal: it lacks the link link_6"):
        world_of("lab-hard", {"scene.robot.nominal": ROOT / "assets/laptop/laptop.urdf"})
