"""A BOP export shows of an object that reaches through the near plane what the renderer drew of it."""

import json

import cv2
import numpy as np
import pytest
import trimesh

import synthgen
from synthgen.formats.registry import export_dataset

K = [[40, 0, 31.5], [0, 40, 23.5], [0, 0, 1]]
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:BOP has no lens")]


def camera_along_x(x, k1):
    link_from_camera = [[0, 0, 1, x], [-1, 0, 0, 0.001], [0, -1, 0, 0.101], [0, 0, 0, 1]]
    return {"K": K, "distortion": [k1, 0, 0, 0, 0], "link_from_camera": link_from_camera}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A housing has a shell from x = 1.1 to 1.3 m, and a finger ahead of that. A block lies beyond both.

    The camera is in the shell, or so close before it that the near plane cuts it, without and with distortion.
    """
    folder = tmp_path_factory.mktemp("housing")
    shell = trimesh.creation.box(bounds=[[-0.1, -0.1, 0], [0.1, 0.1, 0.2]])
    finger = trimesh.creation.box(bounds=[[0.15, 0.03, 0], [0.25, 0.06, 0.2]])
    trimesh.util.concatenate([shell, finger]).export(folder / "housing.ply")
    place = {"radius_m": 0, "heading_deg": 0, "reachable": False}
    housing = {"shape": str(folder / "housing.ply"), "unit": "m", "upright": True, "place": place | {"x_mm": 1275}}
    changes = {
        "image": {"width": 64, "height": 48},
        "textures.count": 4,
        "objects.block": {"size_mm": 100, "place": place | {"x_mm": 1700, "y_mm": -100}},
        "objects.housing": housing,
        "camera.calibrated": [camera_along_x(x, k1) for k1 in (0, -0.01) for x in (1.2, 1.095)],
        "camera.keep": None,
    }
    spec = synthgen.load_spec("coarse", changes)
    synthgen.render_dataset(spec, folder / "data", n=1, seed=1, passes="mask,depth", workers=1)
    export_dataset(folder / "data", "bop", folder / "bop")
    return folder


@pytest.mark.parametrize("im_id", range(4), ids=["within", "cut", "within-distorted", "cut-distorted"])
def test_a_housing_round_the_camera_has_the_rendered_mask_and_hides_nothing(exported, im_id):
    data = synthgen.Dataset(exported / "data")
    sample = data[im_id]
    scene = exported / "bop/train/000000"
    infos = json.loads((scene / "scene_gt_info.json").read_text())[str(im_id)]
    depth_scale = json.loads((scene / "scene_camera.json").read_text())[str(im_id)]["depth_scale"]
    depth = cv2.imread(str(scene / f"depth/{im_id:06d}.png"), cv2.IMREAD_UNCHANGED) * depth_scale / 1000
    for gt_id, name in enumerate(["block", "housing"]):
        rendered = sample.mask == data.manifest["mask_ids"][name]
        assert rendered.sum() > 40
        for kind in ("mask", "mask_visib"):
            mask = cv2.imread(str(scene / f"{kind}/{im_id:06d}_{gt_id:06d}.png"), cv2.IMREAD_GRAYSCALE) > 0
            assert (mask != rendered).sum() <= 0.1 * rendered.sum(), (name, kind)
        assert np.median(np.abs(depth - sample.depth)[rendered]) < 1e-3
        # Nothing hides either. Only the finger's ends lie outside the image.
        assert infos[gt_id]["visib_fract"] > 0.8
