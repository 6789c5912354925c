"""The simulated depth sensor's pass."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import samples_of

import synthgen
from synthgen.passes.sensor_depth import simulate_depth_sensor

FEW_BACKGROUNDS = {"backgrounds.painted": 3}
K = np.array([[540, 0, 319.5], [0, 540, 239.5], [0, 0, 1]])


def sensor(depth, noise=0.0, step=0.0, edge_holes=0.0, grazing=90, far=10):
    values = np.array([noise, step, 0.0, edge_holes, np.radians(grazing), 0.2, far])
    return simulate_depth_sensor(np.float32(depth), SimpleNamespace(depth_sensor=values, noise_seed=12345, K=K))


@pytest.mark.slow
def test_the_sensors_pass_needs_no_other_and_is_the_same_in_any_batch():
    small = {"image": {"width": 96, "height": 72}, "labels.passes": ["sensor_depth"]} | FEW_BACKGROUNDS
    spec = synthgen.load_spec("laptop", small | {"textures.count": 4})
    (alone,) = synthgen.generate(spec, [2], seed=1)
    together = samples_of("laptop", 3, small, passes=["mask"])
    assert "depth" not in alone
    assert "mask" in together[2]
    assert np.array_equal(alone.sensor_depth, together[2].sensor_depth)


@pytest.mark.parametrize("distance", [0.5, 1, 3])
def test_noise_and_steps_grow_with_the_square_of_the_distance(distance):
    wall = np.full((480, 640), distance)
    error = sensor(wall, noise=0.002) - distance
    assert error.std() == pytest.approx(0.002 * distance**2, rel=0.1)
    assert abs(error.mean()) < 0.05 * error.std()
    levels = np.unique(sensor(wall * np.linspace(0.95, 1.05, 640), step=0.003))
    assert np.median(np.diff(levels)) == pytest.approx(0.003 * distance**2, rel=0.05)


def test_holes_lie_at_edges_at_grazing_angles_and_out_of_range():
    step = np.where(np.arange(640) < 320, 1.0, 1.3) * np.ones((480, 1))
    holes = sensor(step, edge_holes=0.5) == 0
    assert holes[:, 318:322].mean() == pytest.approx(0.5, abs=0.1)
    assert holes.sum() == holes[:, 318:322].sum()
    assert np.array_equal(sensor(step, far=1.2) == 0, step > 1.2)
    assert np.allclose(sensor(step), step)

    # A floor, seen from above it. Each ray's dot product with its normal is `down`.
    normal = np.array([0, 1, 340 / 540])
    x = (np.arange(640) - 319.5) / 540
    y = (np.arange(480)[:, None] - 239.5) / 540
    down = (y + normal[2]) * np.ones(640)
    incidence = np.degrees(np.arccos(down / np.linalg.norm(normal) / np.sqrt(1 + x**2 + y**2)))
    holes = sensor(0.5 / down, grazing=70) == 0
    assert holes[1:][incidence[1:] > 76].mean() > 0.95
    assert holes[:-1][incidence[:-1] < 62].mean() < 0.01


@pytest.mark.slow
def test_the_depth_sensors_range_holds_a_small_object(tmp_path):
    box = '<link name="base"><visual><geometry><box size="0.06 0.05 0.04"/></geometry></visual></link>'
    (tmp_path / "small.urdf").write_text(f'<robot name="small">{box}</robot>')
    small = {"scene.robot.model": tmp_path / "small.urdf", "image": {"width": 160, "height": 120}}
    for made in samples_of("jointed", 6, small | FEW_BACKGROUNDS):
        assert (made.sensor_depth[made.mask == 1] > 0).mean() > 0.4
