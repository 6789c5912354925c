"""The three criteria of the Articulated Object Challenge, and the mistakes that scoring points out."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import synthgen
from synthgen.errors import InputError
from synthgen.evaluate.articulated.criteria import CRITERIA, score_estimates
from synthgen.formats.challenge import Info, Key, write_submission
from synthgen.formats.sequence_reader import read_sequences


def pose(shift=(0, 0, 0), degrees=0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = np.add(shift, (0, 0, 2))
    return matrix


@pytest.fixture
def plates(tmp_path):
    """Two frames of two plates, 0.3 x 0.4 m and so 0.5 m across. The second plate is absent from the second frame."""
    for part in range(2):
        (tmp_path / "models/Plates").mkdir(parents=True, exist_ok=True)
        trimesh.creation.box([0.3, 0.4, 1e-4]).export(tmp_path / f"models/Plates/part_{part}.stl")
    truth = {Key("Plates_Seq_1", frame, part): Info(pose()) for frame, part in np.ndindex(2, 2)}
    write_submission(truth | {Key("Plates_Seq_1", 1, 1): Info(None)}, tmp_path / "truth.tgz")
    return read_sequences(str(tmp_path / "truth.tgz"), models=tmp_path / "models"), truth


@pytest.mark.parametrize(
    ("estimate", "right"),
    [
        (pose((0, 0, 0.049)), "ad 5cm5deg iou"),
        (pose((0, 0, 0.051)), "iou"),
        (pose(degrees=4.9), "ad 5cm5deg iou"),
        (pose(degrees=5.1), "ad iou"),
        (pose(degrees=11.3), "ad iou"),  # a corner moves by 0.5 sin(a / 2), which is 0.05 at 11.48 degrees
        (pose(degrees=11.7), "iou"),
        (pose((0.099, 0, 0)), "iou"),  # two thirds of the width overlap at 0.1
        (pose((0.101, 0, 0)), ""),
        (pose((0, 0, -4)), ""),
        (None, ""),
    ],
)
def test_each_criterion_turns_where_it_should_and_one_part_fails_its_image(plates, estimate, right):
    sequences, truth = plates
    del truth[Key("Plates_Seq_1", 1, 1)]
    scores = score_estimates(sequences, truth | {Key("Plates_Seq_1", 0, 1): Info(estimate)})
    for criterion in CRITERIA:
        assert scores[criterion] == (1 if criterion in right.split() else 0.5)


def test_slips_in_a_submission_are_pointed_out(plates):
    sequences, truth = plates
    with pytest.warns(UserWarning, match="OpenGL's axes"):
        score_estimates(sequences, {key: Info(np.diag([1, -1, -1, 1]) @ pose()) for key in truth})
    with pytest.warns(UserWarning, match="1 estimates have no truth"):
        score_estimates(sequences, truth | {Key("Plates_Seq_1", 2, 0): Info(pose())})
    with pytest.raises(InputError, match="Did you mean 'Plates_Seq_1'"):
        score_estimates(sequences, {Key("Plate_Seq_1", 0, 0): Info(pose())})


def test_poses_of_the_links_in_place_of_the_models_are_pointed_out(cabinets):
    data = synthgen.Dataset(cabinets)
    estimates = {}
    for frame in range(len(data)):
        label = data.label(frame)
        base_from_door = label["objects"]["robot"]["links"]["door"]["base_from_link"]
        estimates[Key("Cabinet_Seq_1", frame, 0)] = Info(np.array(label["camera"]["camera_from_base"]) @ base_from_door)
    with pytest.warns(UserWarning, match="door of Cabinet_Seq_1 is always 308 mm off"):
        score_estimates(read_sequences(str(cabinets)), estimates)


@pytest.mark.parametrize("name", ["Plates", "Tool"])  # `shipped:tool` is one of the block's networks.
def test_an_object_without_a_shipped_network_needs_a_model(tmp_path, name):
    (tmp_path / "models" / name).mkdir(parents=True)
    trimesh.creation.box([0.3, 0.4, 0.1]).export(tmp_path / "models" / name / "part_0.stl")
    write_submission({Key(f"{name}_Seq_1", 0, 0): Info(pose())}, tmp_path / "truth.tgz")
    with pytest.raises(InputError, match=f"No network is shipped for {name.lower()}"):
        synthgen.evaluate_dataset(tmp_path / "truth.tgz", part_models=tmp_path / "models")
