"""The colour camera's flaws, against the same formulas in floating point."""

from types import SimpleNamespace

import numpy as np
import pytest

from synthgen.render.sensor import develop


def camera(**flaws):
    return SimpleNamespace(**{"blur": 0, "vignetting": 0, "gain": np.ones(3), "noise": 0, "noise_seed": 7} | flaws)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("vignetting", [0, 0.4])
@pytest.mark.parametrize("gain", [(1, 1, 1), (0.3, 1.1, 2.5)])
def test_gain_and_vignetting_scale_the_light(channels, vignetting, gain):
    image = np.random.default_rng(0).integers(0, 256, (61, 81, channels), np.uint8)
    y, x = np.mgrid[-30:31, -40:41]
    falloff = 1 + ((1 - vignetting) ** (1 / 2.2) - 1) * (x**2 + y**2) / 50**2
    expected = (image[..., :3] * falloff[..., None] * np.power(gain, 1 / 2.2)).clip(0, 255)
    errors = develop(image, camera(gain=np.array(gain), vignetting=vignetting))[..., :3] - expected
    assert np.abs(errors).max() < 2
    assert np.abs(errors.mean(axis=(0, 1))).max() < 0.1


@pytest.mark.parametrize("noise", [0.003, 0.03])
def test_noise_is_normal_and_has_no_bias(noise):
    errors = develop(np.full((300, 400, 4), 120, np.uint8), camera(noise=noise))[..., :3] - 120.0
    assert abs(errors.mean()) < 0.05
    assert errors.var() == pytest.approx((255 * noise) ** 2 + 1 / 12, rel=0.02)  # Rounding adds the twelfth.
    assert (errors**4).mean() / errors.var() ** 2 == pytest.approx(3, abs=0.1)
