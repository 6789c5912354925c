"""The estimators for jointed objects: the fit alone, training, `locate` and `evaluate`."""

import json

import cv2
import numpy as np
import pytest
from helpers import refuse, samples_of, succeed, world_of
from PIL import Image

import synthgen
from synthgen.errors import InputError
from synthgen.fitting.simplified_body import simplify_body
from synthgen.methods.estimators import Articulation
from synthgen.methods.jointed.fit import fit_chain, fit_parts
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.matches import Maps
from synthgen.methods.jointed.rgbd import Rgbd, around, at

SMALL = {"image": {"width": 320, "height": 240}}
GRIPPER = """<robot name="tongs">
  <link name="grip"><visual><origin xyz="0 0 0.04"/><geometry><box size="0.2 0.3 0.08"/></geometry></visual></link>
  <link name="slider"/>
  <link name="left"><visual><origin xyz="0.1 0 0"/><geometry><box size="0.24 0.04 0.06"/></geometry></visual></link>
  <link name="right"><visual><origin xyz="0.1 0 0"/><geometry><box size="0.24 0.04 0.06"/></geometry></visual></link>
  <joint name="lift" type="prismatic"><parent link="grip"/><child link="slider"/><origin xyz="0 0 0.12"/>
    <axis xyz="0 0 1"/><limit lower="0" upper="0.1"/></joint>
  <joint name="open" type="revolute"><parent link="slider"/><child link="left"/><origin xyz="0 0.06 0"/>
    <axis xyz="0 0 1"/><limit lower="0" upper="1"/></joint>
  <joint name="follow" type="revolute"><parent link="slider"/><child link="right"/><origin xyz="0 -0.06 0"/>
    <axis xyz="0 0 1"/><limit lower="-1" upper="0"/><mimic joint="open" multiplier="-1"/></joint>
</robot>"""


def true_poses(sample):
    camera_from_base = np.array(sample.label["camera"]["camera_from_base"])
    return {
        k: camera_from_base @ link["base_from_link"] for k, link in sample.label["objects"]["robot"]["links"].items()
    }


def assert_near(poses, sample, metres=0.01, degrees=2):
    for name, true in true_poses(sample).items():
        apart = np.linalg.inv(true) @ poses[name]
        assert np.linalg.norm(apart[:3, 3]) < metres, name
        assert np.degrees(np.linalg.norm(cv2.Rodrigues(apart[:3, :3])[0])) < degrees, name


def spoilt_truth(task, changes, index, unlabelled=None):
    """In the network's place: the true coordinates with noise, a fifth of them on the wrong place."""
    world, sample = world_of(task, changes), samples_of(task, index + 1, changes)[index]
    linkage, rng = Linkage(simplify_body(world.arm.body, world.arm.length).body), np.random.default_rng(0)
    image = Rgbd(sample.image, sample.sensor_depth, np.array(sample.label["camera"]["K"]))
    rows, columns = np.nonzero((sample.mask > 0) & (sample.mask <= len(linkage.names)))
    cells = image.patch(
        *around(np.column_stack([columns, rows]), sample.depth[rows, columns]), world.arm.length, 128
    ).cells()
    part = at(sample.mask, cells).astype(int) - 1
    on, part = (part >= 0) & (part < len(linkage.names)) & (part != unlabelled), part.clip(0, len(linkage.names) - 1)
    shares = np.dstack([at(sample.coords[..., axis].copy(), cells) for axis in range(3)])
    shares = np.where(rng.random((*on.shape, 1)) < 0.2, rng.random(shares.shape), shares)
    low, high = np.array([*world.part_bounds.values()])[part].transpose(2, 0, 1, 3)
    coords = low + shares * (high - low) + rng.normal(0, 0.01, shares.shape)
    return sample, linkage, image, [Maps(cells, 1.0 * on, part, coords, np.full(on.shape, 0.02))]


def test_the_chain_finds_every_joint_through_mimics_and_links_without_a_mesh(tmp_path):
    (tmp_path / "tongs.urdf").write_text(GRIPPER)
    changes = SMALL | {"scene.robot.model": str(tmp_path / "tongs.urdf"), "camera.keep.visible": ["links"]}
    sample, *given = spoilt_truth("jointed", changes, 1)
    found = fit_chain(*given)
    assert_near(found.camera_from_part, sample)
    true = sample.label["objects"]["robot"]["joints"]
    assert found.joints == {
        "lift": pytest.approx(true["lift"], abs=0.004),
        "open": pytest.approx(true["open"], abs=0.03),
    }


def test_only_the_chain_places_a_part_that_the_network_missed():
    sample, *given = spoilt_truth("train", SMALL, 0, unlabelled=1)
    assert_near(fit_chain(*given, least=0).camera_from_part, sample, degrees=3)
    alone, true = fit_parts(*given, least=0), sample.label["objects"]["robot"]["joints"]
    assert [*alone.camera_from_part] == ["engine", "tank", "wagon"]
    assert alone.joints == {"hinge_3": pytest.approx(true["hinge_3"], abs=0.08)}


@pytest.mark.parametrize("name", ["laptop", "cupboard", "train"])
def test_the_shipped_networks_find_their_objects_and_nothing_where_there_is_none(name, cabinets):
    locator = synthgen.PartsLocator(f"shipped:{name}", device="cpu")
    (sample,) = samples_of(name, 1, {"extends": "unseen"})
    K = sample.label["camera"]["K"]
    assert_near(locator.locate(sample.image, sample.sensor_depth, K).camera_from_part, sample, 0.02, 3)
    others = synthgen.Dataset(cabinets)
    assert not any(locator.locate(others[i].image, others[i].sensor_depth, K).found for i in range(3))
    assert not locator.locate(sample.image, 0 * sample.depth, K).found


def test_locate_reads_files_and_reports_joint_values(cabinets, tmp_path):
    sample = synthgen.Dataset(cabinets)[1]
    Image.fromarray(sample.image).save(tmp_path / "color.png")
    cv2.imwrite(str(tmp_path / "depth.png"), np.uint16(np.rint(4000 * sample.sensor_depth)))
    frames = [{"image": "color.png", "depth": "depth.png", "K": sample.label["camera"]["K"]}]
    (tmp_path / "frames.json").write_text(json.dumps({"frames": frames}))
    options = ["--model", "shipped:cabinet", "--depth-scale", 0.00025, "--json", "found.json"]
    said = succeed("locate", "frames.json", *options, cwd=tmp_path)
    found, true = json.loads((tmp_path / "found.json").read_text()), sample.label["objects"]["robot"]["joints"]
    assert_near(found["camera_from_part"], sample, 0.02)
    assert found["joints"] == {
        "hinge": pytest.approx(true["hinge"], abs=0.04),
        "slide": pytest.approx(true["slide"], abs=0.01),
    }
    assert f"slide: {1000 * found['joints']['slide']:.1f} mm" in said
    assert (np.asarray(Image.open(tmp_path / "located.png")) != sample.image).any(axis=2).sum() > 500
    assert "--intrinsics" in refuse("locate", "color.png", "--depth", "depth.png", *options, cwd=tmp_path)
    assert "one --model" in refuse("locate", "color.png", "--depth", "depth.png", cwd=tmp_path)

    locator, K = synthgen.PartsLocator("shipped:cabinet", "cpu"), frames[0]["K"]
    for depth, lens, message in [
        (sample.depth[::2, ::2], K, "Register the depth"),
        (1000 * sample.depth, K, "Check its unit"),
        (tmp_path / "color.png", K, "one channel of 16 bits"),
        (sample.depth, np.transpose(K), "K is 3 x 3"),
    ]:
        with pytest.raises(InputError, match=message):
            locator.locate(sample.image, depth, lens)


def test_draw_takes_a_lens_in_every_form_that_locate_does(cabinets):
    locator, sample = synthgen.PartsLocator("shipped:cabinet", "cpu"), synthgen.Dataset(cabinets)[1]
    found, K = Articulation(true_poses(sample), {}, 1.0), np.array(sample.label["camera"]["K"])
    ros_K, opencv_distortion = K.ravel().tolist(), np.array([[1e-3, 0, 0, 0, 0]])
    drawn = (np.asarray(locator.draw(found, sample.image, ros_K, opencv_distortion)) != sample.image).any(axis=2)
    on_parts = cv2.dilate(np.uint8((sample.mask > 0) & (sample.mask <= 3)), np.ones((5, 5))) > 0
    assert drawn.sum() > 500 and on_parts[drawn].mean() > 0.7


def test_evaluate_writes_a_submission_that_score_agrees_with(cabinets, tmp_path):
    succeed("export", cabinets, "--format", "challenge", "--out", "export", cwd=tmp_path)
    succeed("evaluate", tmp_path / "export", "--json", "run.json", "--submission", "mine.tgz", cwd=tmp_path)
    succeed("score", "mine.tgz", cabinets, "--json", "scored.json", cwd=tmp_path)
    run, scored = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("run", "scored"))
    assert [*run["methods"]] == ["chain", "per-part"] and run["ad"] >= 5 / 6
    assert all(run[key] == scored[key] for key in ("ad", "5cm5deg", "iou"))
    page = (tmp_path / "evaluation.html").read_text()
    assert "Worst cases" in page
    assert str(tmp_path) not in page
    assert "another object" in refuse("evaluate", cabinets, "--model", "shipped:train", cwd=tmp_path)


def test_training_needs_no_options_and_learns(cabinets, tmp_path):
    tiny = {"network.parts": {"side": 64, "width": 8, "windows": 2}, "batch_size": 4, "precision": "fp32"}
    synthgen.train(cabinets, tmp_path / "run", overrides=tiny, images=240)
    model, data = synthgen.PartsLocator(tmp_path / "run", "cpu").model, synthgen.Dataset(cabinets)
    assert model.card.name == "cabinet" and model.validate(data, 6)["success/labels"] > 0.4
    with pytest.raises(InputError, match="jointed object"):
        synthgen.train(cabinets, tmp_path / "other", "default", minutes=1)
