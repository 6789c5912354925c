"""Presents a split of one of our datasets of a jointed object as one of the challenge's sequences."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from synthgen.dataset.layout import SPLITS
from synthgen.dataset.reader import Dataset, open_test_split
from synthgen.dataset.sample import decode, measured_pass
from synthgen.errors import InputError
from synthgen.formats.challenge import Info
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.sequences import FrameImages, PoseSequence, SequenceFrame, challenge_title, order_parts
from synthgen.geometry.transforms import rigid_transform
from synthgen.recorded.classes import has_robot

if TYPE_CHECKING:
    from synthgen.bodies.mesh import Mesh


def read_dataset_sequence(
    location: str | os.PathLike[str], robot: Path | None = None, split: str | None = None, max_frames: int | None = None
) -> PoseSequence:
    """Open a split, by default the held-out one, as a sequence. `robot` is the dataset's URDF, if it has moved."""
    if split == "all":
        raise InputError("Each split is a sequence of its own. Give --split train or validation.")
    data = open_test_split(location, split)
    meshes = load_part_meshes(data, location, robot)
    return split_to_sequence(data, location, meshes, max_frames)


def object_title(data: Dataset) -> str:
    """Return the name of a dataset's jointed object as the challenge writes it, such as Laptop."""
    from synthgen.recorded.models import object_name

    return challenge_title(object_name(data.manifest))


def load_part_meshes(data: Dataset, location: str | os.PathLike[str], robot: Path | None) -> dict[str, "Mesh"]:
    """Return each part's mesh in its link's frame, by the link's name, in the order of the challenge's part numbers."""
    from synthgen.bodies.mesh import weld_geometry
    from synthgen.recorded.models import recorded_arm

    if not has_robot(data.manifest):
        raise InputError(f"{location} has neither a jointed object nor a robot. Its rigid objects suit BOP's format.")
    if data.manifest["spec"]["labels"]["target"] != "parts":
        raise InputError(f"{location} is not of a jointed object. Render with --task laptop, or jointed --robot URDF.")
    links = recorded_arm(data, robot).body.links
    meshes = {link.name: weld_geometry(link.meshes) for link in links if link.meshes}
    return {name: meshes[name] for name in order_parts(object_title(data), meshes)}


def split_to_sequence(
    data: Dataset, location: str | os.PathLike[str], meshes: dict[str, "Mesh"], max_frames: int | None = None
) -> PoseSequence:
    """Return the first `max_frames` samples of an open split as a sequence, given the `meshes` of its parts.

    The training split is sequence 1, and the validation split 2. A part's origin is moved to the middle of its bounds.
    """
    frame_count = min(len(data), max_frames) if max_frames else len(data)
    frames = []
    for index in range(frame_count):
        raise_if_interrupted()
        label = data.label(index)
        body = label["objects"]["robot"]
        frame = SequenceFrame(
            frame=index,
            infos=[_part_info(label["camera"], body["links"][name], mesh) for name, mesh in meshes.items()],
            pictures=functools.partial(_load_images, data, location, index),
            joints=body["joints"],
        )
        frames.append(frame)
    return PoseSequence(
        name=f"{object_title(data)}_Seq_{SPLITS.index(data.split) + 1}",
        vertices=[mesh.vertices - mesh.bounds.mean(axis=0) for mesh in meshes.values()],
        shots=frames,
        parts=list(meshes),
    )


def _part_info(camera: dict[str, Any], link: dict[str, Any], mesh: "Mesh") -> Info:
    """Return a part's true pose, from the entries of a label for the camera and for the part's link."""
    link_from_model = rigid_transform(None, mesh.bounds.mean(axis=0))
    return Info(
        camera_from_model=np.array(camera["camera_from_base"]) @ link["base_from_link"] @ link_from_model,
        extent=np.ptp(mesh.bounds, axis=0),
        size=(camera["width"], camera["height"]),
        occlusion=1 - link["visible"],
    )


def _load_images(data: Dataset, location: str | os.PathLike[str], index: int) -> FrameImages:
    depth_pass = measured_pass(data.passes)
    if depth_pass not in data.passes:
        raise InputError(f"{location} has no depth. Render it with --passes depth.")
    sample = decode(data.files(index, {"jpg", "png", "json", f"{depth_pass}.png"}))
    camera = sample.label["camera"]
    return {
        "image": sample.image,
        "depth": sample[depth_pass],
        "K": camera["K"],
        "distortion": camera.get("distortion"),
    }
