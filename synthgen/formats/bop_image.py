"""Writes the pictures of one image of a BOP export."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.dataset import png
from synthgen.dataset.manifest import DEPTH_SCALE
from synthgen.dataset.sample import decode
from synthgen.formats.bop_masks import Instance, Silhouette, undistort_depth, undistort_mask
from synthgen.formats.bop_results import LEAST_VISIBLE
from synthgen.formats.common import bounding_box, coco_region
from synthgen.formats.undistortion import Undistortion


@dataclass(frozen=True, eq=False)
class PinholeView:
    """A sample that is ready to be written."""

    im_id: int
    files: dict[str, memoryview]  # Its image, its mask and perhaps one depth pass, by suffix.
    camera: dict[str, Any]  # From its label.
    instances: list[Instance]


@dataclass(frozen=True)
class Records:
    """An image's entries in its scene's JSON files."""

    camera: dict[str, Any]
    truths: list[dict[str, Any]]
    infos: list[dict[str, Any]]
    annotations: list[dict[str, Any]]  # COCO's, without their ids.


def write_image(folder: Path, view: PinholeView) -> Records:
    """Write rgb, depth and both masks of each instance into a scene's folder, as a pinhole camera sees them."""
    camera = view.camera
    undistortion = Undistortion(camera) if "distortion" in camera else None
    K = undistortion.K if undistortion else np.array(camera["K"])
    silhouettes = [Silhouette(instance, K, camera["width"], camera["height"]) for instance in view.instances]
    sample = decode(view.files)
    mask = sample.mask
    depth_pass = next((name for name in sample if name.endswith("depth")), None)
    depth = sample[depth_pass] if depth_pass else None
    # Files that need no change are copied.
    rgb_file: bytes | memoryview | None = view.files.get("png")
    depth_file: bytes | memoryview | None = view.files.get(f"{depth_pass}.png")
    if undistortion:
        rgb_file = png.encode(undistortion.colour(sample.image))
        mask, instance_depth = undistort_mask(undistortion, sample.mask, view.instances, silhouettes)
        if depth is not None:
            if depth_pass == "depth":
                other_depth = undistort_depth(undistortion, depth, sample.mask, view.instances, mask)
                depth = np.where(mask > 0, instance_depth, other_depth)
            else:
                depth = undistortion.nearest(depth)  # A sensor's noise and holes are to stay.
            units = np.rint(depth / DEPTH_SCALE)
            depth_file = png.encode(np.where(units < 2**16, units, 0).astype(np.uint16))
    (folder / f"rgb/{view.im_id:06d}.png").write_bytes(rgb_file or png.encode(sample.image))
    if depth_file:
        (folder / f"depth/{view.im_id:06d}.png").write_bytes(depth_file)

    intrinsics = {"cam_K": K.ravel().tolist(), "depth_scale": DEPTH_SCALE * 1000}
    records = Records(intrinsics | _pose("w2c", np.array(camera["camera_from_base"])), [], [], [])
    has_depth = None if depth is None else depth > 0
    for gt_id, (instance, silhouette) in enumerate(zip(view.instances, silhouettes, strict=True)):
        visible = mask == instance.mask_id
        whole, info = silhouette.describe(visible, has_depth)
        for kind, pixels in (("mask", whole), ("mask_visib", visible)):
            (folder / f"{kind}/{view.im_id:06d}_{gt_id:06d}.png").write_bytes(png.encode(pixels * np.uint8(255)))
        model = instance.model
        camera_from_model = instance.camera_from_object @ model.object_from_model
        records.truths.append({"obj_id": model.obj_id} | _pose("m2c", camera_from_model))
        records.infos.append(info)
        if info["px_count_visib"]:
            # As the toolkit has it, the mask is of what shows, and the box includes what is hidden.
            annotation = coco_region(visible) | {"bbox": bounding_box(whole)}
            annotation |= {"image_id": view.im_id, "category_id": model.obj_id}
            annotation |= {"width": camera["width"], "height": camera["height"]}
            records.annotations.append(annotation | {"ignore": info["visib_fract"] < LEAST_VISIBLE})
    return records


def _pose(kind: str, pose: np.ndarray) -> dict[str, list[float]]:
    return {f"cam_R_{kind}": pose[:3, :3].ravel().tolist(), f"cam_t_{kind}": (pose[:3, 3] * 1000).tolist()}
