"""From a bag through `calibrate` to tf, and to a render from the calibrated camera."""

import json

import cv2
import numpy as np
import pytest
from helpers import ROOT, invoke, samples_of
from pytransform3d import rotations, transformations
from ros_bags import JOINTS, Recorder, encode, stop_and_go

import synthgen
from synthgen.bodies.urdf import load_urdf

pytestmark = pytest.mark.slow

SIDE = 640
MOUNT_TO_OPTICAL = [
    ("camera_link", "color_frame", (0, 0.015, 0), (0, 0, 0, 1)),
    ("color_frame", "color_optical_frame", (0, 0, 0), (-0.5, 0.5, -0.5, 0.5)),
]


def through_fisheye(image, K):
    """Return what an ideal equidistant lens with the same K sees of a pinhole's image."""
    offsets = (np.indices((SIDE, SIDE))[::-1].transpose(1, 2, 0) - K[:2, 2]) / K[0, 0]
    angles = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-12
    source = offsets * np.tan(angles) / angles * K[0, 0] + K[:2, 2]
    return cv2.remap(image, source.astype(np.float32), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def test_a_fisheyes_bag_gives_the_pose_for_tf_and_a_preset_that_renders_from_it(tmp_path):
    lens = {"principal_point_px": 5, "k1": 0, "p1": 0, "p2": 0}
    near = {"views": 1, "radius_m": 1.3, "focal_length_mm": 24, "lens": lens, "effects": {"blur_px": 0.5}}
    samples = samples_of("lab", 1, {"image": {"width": SIDE, "height": SIDE}, "camera": near})
    K = np.array(samples[0].label["camera"]["K"])
    base_from_camera = np.linalg.inv(samples[0].label["camera"]["camera_from_base"])
    poses = [[sample.label["objects"]["robot"]["joints"][name] for name in JOINTS] for sample in samples]

    bag = Recorder()
    images = [encode(through_fisheye(sample.image, K), "JPEG") for sample in samples]
    for time in np.arange(0, 5, 0.1):
        bag.add("/joint_states", time, bag.joint_state(time, JOINTS, stop_and_go(poses, time)))
        image = bag.compressed_image(None, images[round(time / 2 - 0.25)], "jpeg", "color_optical_frame")
        bag.add("/color/image_raw/compressed", time, image)
    bag.add("/color/camera_info", 0, bag.camera_info(0, (SIDE, SIDE), K, [0, 0, 0, 0], "equidistant"))
    bag.add("/tf_static", 0, bag.static_transforms(*MOUNT_TO_OPTICAL))
    with pytest.warns(UserWarning) as caught:
        printed = invoke("calibrate", bag.write(tmp_path), "--json", "camera.json", "--export", "ros", cwd=tmp_path)

    result = json.loads((tmp_path / "camera.json").read_text())
    assert "no usable stamps" in result["warnings"][0]
    assert result["warnings"] == [str(warning.message) for warning in caught if warning.category is UserWarning]
    assert result["K"][0][0] < 0.97 * K[0, 0]
    assert synthgen.read_camera(tmp_path / "ros/camera_info.yaml").as_data()["distortion_model"] == "equidistant"

    mount = result["ros"]["mount"]
    assert mount["ros2"] in printed
    assert (mount["parent"], mount["child"]) == ("base_link", "camera_link")
    pose = np.eye(4)
    for *_, translation, quaternion in [(mount["translation"], mount["quaternion"]), *MOUNT_TO_OPTICAL]:
        pose = pose @ transformations.transform_from_pq(
            [*translation, *rotations.quaternion_wxyz_from_xyzw(quaternion)]
        )
    assert pose == pytest.approx(base_from_camera, abs=0.008)

    # Unprojected through the true camera, the base's pixels in the new render lie on the base.
    (rendered,) = samples_of(tmp_path / "ros/preset.yaml", 1, {"backgrounds.painted": 1}, passes=["mask", "depth"])
    rows, columns = np.nonzero(rendered.mask == 1)
    pixels = np.column_stack([columns, rows, np.ones(len(rows))])
    in_camera = pixels @ np.linalg.inv(result["K"]).T * rendered.depth[rows, columns, None]
    in_base = in_camera @ base_from_camera[:3, :3].T + base_from_camera[:3, 3]
    base = load_urdf(ROOT / "assets/irb120/irb120.urdf").links[0]
    vertices = np.vstack([mesh.vertices for mesh in base.meshes])
    assert len(in_base) > 1000
    assert (in_base > vertices.min(axis=0) - 0.004).all() and (in_base < vertices.max(axis=0) + 0.004).all()
    assert in_base[:, 2].min() == pytest.approx(0, abs=0.004)
