"""The two estimators for jointed objects, with noisy true coordinates in the network's place."""

import numpy as np
import pytest
from helpers import samples_of, world_of
from jointed_truth import assert_near, true_joints

from synthgen.fitting.crops import sample_pixels
from synthgen.fitting.simplified_body import simplify_body
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.fit import fit_chain, fit_parts
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.rgbd import RgbdImage, centre_and_distance

pytestmark = pytest.mark.slow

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


def render(task, changes, index):
    """Return a task's world, and one sample of it."""
    return world_of(task, changes), samples_of(task, index + 1, changes)[index]


def noisy_inputs(world, sample, missed_part=None):
    """Return an estimator's linkage, image and windows. The coordinates are noisy, and a fifth of them are outliers."""
    rng = np.random.default_rng(0)
    linkage = Linkage(simplify_body(world.arm.body, world.arm.length).body)
    part_count = len(linkage.names)
    image = RgbdImage(sample.image, sample.sensor_depth, np.array(sample.label["camera"]["K"]))
    rows, columns = np.nonzero((sample.mask > 0) & (sample.mask <= part_count))
    centre, distance = centre_and_distance(np.column_stack([columns, rows]), sample.depth[rows, columns])
    pixels = image.window(centre, distance, world.arm.length, side=128).cell_pixels()

    part = sample_pixels(sample.mask, pixels).astype(int) - 1
    is_object = (part >= 0) & (part < part_count) & (part != missed_part)
    part = part.clip(0, part_count - 1)
    # The pass `coords` runs from 0 to 1 across a part's bounds.
    shares = np.dstack([sample_pixels(sample.coords[..., axis].copy(), pixels) for axis in range(3)])
    is_outlier = rng.random((*part.shape, 1)) < 0.2
    shares = np.where(is_outlier, rng.random(shares.shape), shares)
    bounds = np.array(list(world.part_bounds.values()))
    low = bounds[part, 0]
    high = bounds[part, 1]
    coords = low + shares * (high - low) + rng.normal(0, 0.01, shares.shape)
    maps = PartMaps(pixels, foreground=is_object.astype(float), part=part, coords=coords, std=np.full(part.shape, 0.02))
    return linkage, image, [maps]


def test_the_chain_finds_every_joint_through_mimics_and_links_without_a_mesh(tmp_path):
    (tmp_path / "tongs.urdf").write_text(GRIPPER)
    changes = SMALL | {"scene.robot.model": str(tmp_path / "tongs.urdf"), "camera.keep.visible": ["links"]}
    world, sample = render("jointed", changes, index=1)
    found = fit_chain(*noisy_inputs(world, sample))
    assert_near(found.camera_from_part, sample)
    assert found.joints == {
        "lift": pytest.approx(true_joints(sample)["lift"], abs=0.004),
        "open": pytest.approx(true_joints(sample)["open"], abs=0.03),
    }


def test_only_the_chain_places_a_part_that_the_network_missed():
    world, sample = render("train", SMALL, index=0)
    inputs = noisy_inputs(world, sample, missed_part=1)
    chain = fit_chain(*inputs)
    assert_near(chain.camera_from_part, sample, degrees=3)
    per_part = fit_parts(*inputs, present=True)
    assert list(per_part.camera_from_part) == ["engine", "tank", "wagon"]
    assert per_part.joints == {"hinge_3": pytest.approx(true_joints(sample)["hinge_3"], abs=0.08)}
