"""Writes the files of one image of a BOP export: its colour, its depth, and two masks for each instance."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.dataset import png
from synthgen.dataset.sample import decode
from synthgen.formats.bop import MM_PER_METRE
from synthgen.formats.bop_export.masks import Instance, Silhouette, undistort_background_depth, undistort_mask
from synthgen.formats.bop_results import MIN_VISIBLE_FRACTION
from synthgen.formats.regions import MaskRegions, bounding_box
from synthgen.formats.undistortion import Undistortion
from synthgen.passes.depth import DEPTH_SCALE


@dataclass(frozen=True, eq=False)
class PendingImage:
    """A sample that has been read, and is ready to be written."""

    im_id: int
    files: dict[str, memoryview]  # Its encoded image, mask and depth pass, by suffix.
    depth_pass: str | None  # The name of that pass, if it has one.
    camera: dict[str, Any]  # From its label.
    instances: list[Instance]


@dataclass(frozen=True)
class ImageRecords:
    """An image's entries in its scene's JSON files."""

    camera: dict[str, Any]  # For scene_camera.json.
    truths: list[dict[str, Any]]  # For scene_gt.json.
    infos: list[dict[str, Any]]  # For scene_gt_info.json.
    annotations: list[dict[str, Any]]  # For scene_gt_coco.json, without their ids.


@dataclass(frozen=True, eq=False)
class _PinholeImages:
    rgb_png: bytes | memoryview
    depth_png: bytes | memoryview | None
    mask: np.ndarray  # (H, W) mask ids.
    depth: np.ndarray | None  # (H, W) in metres.


def write_image(folder: Path, image: PendingImage) -> ImageRecords:
    """Write an image's files into its scene's folder, as a pinhole camera sees them, and return its JSON entries."""
    camera = image.camera
    size = (camera["width"], camera["height"])
    if "distortion" in camera:
        undistortion = Undistortion(camera)
        K = undistortion.K
        silhouettes = [Silhouette(instance, K, *size) for instance in image.instances]
        pinhole = _undistort_images(image, undistortion, silhouettes)
    else:
        K = np.array(camera["K"])
        silhouettes = []
        pinhole = _keep_images(image)
    (folder / f"rgb/{image.im_id:06d}.png").write_bytes(pinhole.rgb_png)
    if pinhole.depth_png:
        (folder / f"depth/{image.im_id:06d}.png").write_bytes(pinhole.depth_png)

    truths = []
    infos = []
    annotations = []
    has_depth = None if pinhole.depth is None else pinhole.depth > 0
    regions = MaskRegions(pinhole.mask)
    for gt_id, instance in enumerate(image.instances):
        visible = regions.of([instance.mask_id])
        silhouette = silhouettes[gt_id] if silhouettes else Silhouette(instance, K, *size, known=visible)
        file_name = f"{image.im_id:06d}_{gt_id:06d}.png"
        whole = pinhole.mask == instance.mask_id
        mask_png = _encode_mask(whole)
        (folder / "mask_visib" / file_name).write_bytes(mask_png)
        if len(silhouette.rows):
            whole[silhouette.rows, silhouette.columns] = True
            mask_png = _encode_mask(whole)
        (folder / "mask" / file_name).write_bytes(mask_png)

        camera_from_model = instance.camera_from_object @ instance.model.object_from_model
        truths.append({"obj_id": instance.model.obj_id} | _pose_entries("m2c", camera_from_model))
        info = silhouette.describe(whole, visible, has_depth)
        infos.append(info)
        if info["px_count_visib"]:
            # As the toolkit has it, the mask is of what shows, and the box includes what is hidden.
            annotation = visible.coco_entries() | {
                "bbox": bounding_box(whole),
                "image_id": image.im_id,
                "category_id": instance.model.obj_id,
                "width": camera["width"],
                "height": camera["height"],
                "ignore": info["visib_fract"] < MIN_VISIBLE_FRACTION,
            }
            annotations.append(annotation)

    intrinsics = {"cam_K": K.ravel().tolist(), "depth_scale": DEPTH_SCALE * MM_PER_METRE}
    extrinsics = _pose_entries("w2c", np.array(camera["camera_from_base"]))
    return ImageRecords(camera=intrinsics | extrinsics, truths=truths, infos=infos, annotations=annotations)


def _keep_images(image: PendingImage) -> _PinholeImages:
    """Return the images of a camera without distortion. Files that are PNG already are not encoded again."""
    sample = decode(image.files)
    return _PinholeImages(
        rgb_png=image.files.get("png") or png.encode(sample.image),
        depth_png=image.files[f"{image.depth_pass}.png"] if image.depth_pass else None,
        mask=sample.mask,
        depth=sample[image.depth_pass] if image.depth_pass else None,
    )


def _undistort_images(image: PendingImage, undistortion: Undistortion, silhouettes: list[Silhouette]) -> _PinholeImages:
    sample = decode(image.files)
    mask, instance_depth = undistort_mask(undistortion, sample.mask, image.instances, silhouettes)
    depth = None
    if image.depth_pass == "depth":
        background = undistort_background_depth(undistortion, sample["depth"], sample.mask, image.instances, mask)
        depth = np.where(mask > 0, instance_depth, background)
    elif image.depth_pass:
        depth = undistortion.resample_nearest(sample[image.depth_pass])  # A sensor's noise and holes are to stay.
    return _PinholeImages(
        rgb_png=png.encode(undistortion.resample_colour(sample.image)),
        depth_png=None if depth is None else _encode_depth(depth),
        mask=mask,
        depth=depth,
    )


def _encode_depth(depth: np.ndarray) -> bytes:
    """Return (H, W) depths in metres as a 16-bit PNG. What is too far for that becomes 0, which means no depth."""
    units = np.rint(depth / DEPTH_SCALE)
    return png.encode(np.where(units <= np.iinfo(np.uint16).max, units, 0).astype(np.uint16))


def _encode_mask(mask: np.ndarray) -> bytes:
    return png.encode(mask * np.uint8(255))


def _pose_entries(suffix: str, pose: np.ndarray) -> dict[str, list[float]]:
    """Return a (4, 4) pose as BOP's two keys. The suffix `m2c` means model to camera, and `w2c` world to camera."""
    return {
        f"cam_R_{suffix}": pose[:3, :3].ravel().tolist(),
        f"cam_t_{suffix}": (pose[:3, 3] * MM_PER_METRE).tolist(),
    }
