"""What `RigidLocator` does with a user's image, lens and depth, around the pipeline."""

import itertools

import cv2
import numpy as np
import pytest
from box_model import FakePipeline, K, in_camera, pose_of
from oracles import centroid
from PIL import ExifTags, Image

import synthgen
from synthgen.methods.rigid.method import RigidMethod
from synthgen.spec.camera_info import CameraInfo

GREY = np.full((240, 320, 3), 90, np.uint8)
LENSES = {
    "pinhole": ("plumb_bob", [0, 0, 0, 0, 0]),
    "barrel": ("plumb_bob", [-0.3, 0.1, 0.002, -0.001, 0]),
    "rational": ("rational_polynomial", [0.4, 0.05, 0, 0, 0, 0.7, 0.1, 0]),
    "fisheye": ("equidistant", [0, 0, 0, 0]),
}


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    return FakePipeline(tmp_path, monkeypatch)


@pytest.fixture
def locator(pipeline):
    return synthgen.RigidLocator(pipeline.weights)


def camera_with(lens, width, height):
    model, coefficients = LENSES[lens]
    matrix = np.array([[0.9 * width, 0, 0.51 * width], [0, 0.92 * width, 0.48 * height], [0, 0, 1]])
    return CameraInfo(matrix, np.array(coefficients, float), model, (width, height))


def opencv_pixels(camera, points):
    model = cv2.fisheye if camera.model == "equidistant" else cv2
    return model.projectPoints(points[:, None], np.zeros(3), np.zeros(3), camera.K, camera.distortion)[0][:, 0]


@pytest.mark.parametrize(
    ("lens", "width", "height"), [*((lens, 320, 240) for lens in LENSES), ("pinhole", 4001, 301), ("barrel", 2001, 301)]
)
def test_the_pipelines_k_describes_its_image_and_its_depth(pipeline, locator, lens, width, height):
    camera = camera_with(lens, width, height)
    point = np.array([[0.35, 0.25 * height / width, 1.0]])
    ((u, v),) = opencv_pixels(camera, point)
    rows, columns = np.ogrid[:height, :width]
    spot = np.exp(-0.5 * ((columns - u) ** 2 + (rows - v) ** 2) / (2 + width / 500) ** 2)
    image = np.dstack([np.rint(255 * spot).astype(np.uint8)] * 3)
    locator.locate(image, camera, depth=1 + spot / 100)

    (call,) = pipeline.calls
    assert max(call.image.shape) == min(width, 1600)
    expected = (call.K @ point[0])[:2]
    assert centroid(call.image[..., 0].astype(float)) == pytest.approx(expected, abs=0.1)
    assert centroid((call.depth - 1.0001).clip(0)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("lens", LENSES)
def test_a_box_is_in_the_users_own_pixels(pipeline, locator, lens):
    camera = camera_with(lens, 2000, 200)
    pipeline.found = [pose_of("cube", (0.3, 0, 0.9), (20, 30, 40))]
    (found,) = locator.locate(np.zeros((200, 2000, 3), np.uint8), camera)
    corners = opencv_pixels(camera, in_camera(found, list(itertools.product([-1, 1], repeat=3))))
    assert found.box == pytest.approx([*corners.min(axis=0), *corners.max(axis=0)], abs=0.01)


def test_a_second_lens_is_not_undistorted_as_the_first_was(pipeline, locator):
    locator.locate(GREY, K, LENSES["barrel"][1])
    locator.locate(GREY, K.ravel().tolist())
    assert pipeline.calls[0].K[0, 0] < 0.99 * K[0, 0]
    assert np.array_equal(pipeline.calls[1].K, K)


def test_files_of_any_mode_arrive_upright_as_rgb(pipeline, locator, tmp_path):
    ramp = np.tile(np.arange(240, dtype=np.uint8)[:, None], (1, 320))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    Image.fromarray(ramp).save(tmp_path / "grey.png")
    Image.fromarray(ramp).convert("RGBA").save(tmp_path / "rgba.png")
    Image.fromarray(ramp.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.rot90(ramp)).save(tmp_path / "turned.png", exif=turned)
    for name in ("grey", "rgba", "deep", "turned"):
        locator.locate(tmp_path / f"{name}.png", K)
        assert np.array_equal(pipeline.calls[-1].image, np.dstack([ramp] * 3)), name


def test_depth_arrives_as_metres_with_zero_for_a_hole(pipeline, locator):
    metres = np.full((240, 320), 0.8)
    metres[0, :3] = np.nan, np.inf, -1
    locator.locate(GREY, K, depth=metres)
    locator.locate(GREY, K, depth=np.full((240, 320, 1), 800, np.uint16))
    with pytest.warns(UserWarning, match="no depth at all"):
        locator.locate(GREY, K, depth=np.zeros((240, 320)))
    assert pipeline.calls[0].depth[0, :4] == pytest.approx([0, 0, 0, 0.8])
    assert pipeline.calls[1].depth[0, 0] == pytest.approx(0.8)
    assert pipeline.calls[2].depth is None


def test_integers_and_files_are_in_the_cameras_unit_of_depth(pipeline, locator, tmp_path):
    camera = CameraInfo(K, depth_scale=1e-4)
    tenths = np.full((240, 320), 8000, np.uint16)
    Image.fromarray(tenths).save(tmp_path / "depth.png")
    for depth in (tenths, tmp_path / "depth.png", np.full((240, 320), 0.8)):
        locator.locate(GREY, camera, depth=depth)
        assert pipeline.calls[-1].depth[0, 0] == pytest.approx(0.8)


def test_a_depth_that_no_copy_has_used_gives_a_warning(pipeline, locator):
    pipeline.found = [pose_of("cube", (0, 0, 0.9))]
    with pytest.warns(UserWarning, match="from colour alone"):
        locator.locate(GREY, K, depth=np.full((240, 320), 9.0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": GREY[:40]}, "64 px or more"),
        ({"image": GREY / 255}, "uint8"),
        ({"K": None}, "K is 3 x 3"),
        ({"K": K.T}, "K cannot be"),
        ({"K": K * [[2], [2], [1]]}, "another size"),
        ({"K": CameraInfo(source="left.yaml")}, "left.yaml has no K"),
        ({"K": CameraInfo(K, size=(320, 200))}, "cropped or turned"),
        ({"K": CameraInfo(K), "distortion": np.zeros(5)}, "its own distortion"),
        ({"distortion": [0.1, 0.2]}, "five numbers"),
        ({"depth": np.ones((120, 160))}, "Register the depth"),
        ({"depth": np.full((240, 320), 800.0)}, "Check its unit"),
        ({"counts": {"cub": 1}}, "Did you mean 'cube'"),
        ({"counts": {"cube": 1.5}}, "whole number"),
        ({"counts": ["cube"]}, "maps names"),
    ],
)
def test_a_mistake_is_named_before_any_search(pipeline, locator, change, message):
    with pytest.raises(synthgen.InputError, match=message):
        locator.locate(**{"image": GREY, "K": K} | change)
    assert not pipeline.calls


def test_the_estimator_takes_a_crop_whose_principal_point_is_off_centre(pipeline):
    estimator = RigidMethod().rigid_estimator(str(pipeline.weights), "cpu")
    estimator.estimate(GREY[:, :170], K, counts={"plate": 2})
    assert [(each.name, each.obj_id) for each in estimator.classes] == [("cube", 1), ("plate", 2)]
    assert np.array_equal(pipeline.calls[0].K, K)
    assert pipeline.calls[0].counts == {"plate": 2}
