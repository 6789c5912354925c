"""One of our datasets of a jointed object, as the challenge would hold it."""

import functools
import os
from pathlib import Path

import numpy as np

from synthgen.dataset.layout import SPLITS
from synthgen.dataset.reader import Dataset, held_out
from synthgen.dataset.sample import decode, measured_pass
from synthgen.errors import InputError
from synthgen.formats.challenge import Info
from synthgen.formats.interrupts import raise_if_interrupted
from synthgen.formats.sequences import Pictures, Sequence, SequenceFrame, in_order, title_of
from synthgen.geometry.transforms import rigid


def of_dataset(
    location: str | os.PathLike[str], robot: Path | None = None, split: str | None = None, most: int | None = None
) -> tuple[Sequence, list[np.ndarray]]:
    """As `sequence_of`, for a split by its name. By default it is the one that is `held_out`."""
    if split == "all":
        raise InputError("Each split is a sequence of its own. Give --split train or validation.")
    return sequence_of(held_out(location, split), location, robot, most)


def sequence_of(
    data: Dataset, location: str | os.PathLike[str], robot: Path | None = None, most: int | None = None
) -> tuple[Sequence, list[np.ndarray]]:
    """An open split, and its parts' faces.

    The training split is sequence 1, and the validation split 2. A part's origin is moved to the middle of its bounds.
    """
    from synthgen.bodies.mesh import bare
    from synthgen.recorded.models import object_name, recorded_arm

    if data.manifest["spec"]["labels"]["target"] != "parts":
        raise InputError(f"{location} is not of a jointed object. Render with --task laptop, or jointed --robot URDF.")
    title = title_of(object_name(data.manifest))
    meshes = {link.name: bare(link.meshes) for link in recorded_arm(data, robot).body.links if link.meshes}
    meshes = {name: meshes[name] for name in in_order(title, meshes)}
    depth = measured_pass(data.passes)

    def pictures(index: int) -> Pictures:
        if depth not in data.passes:
            raise InputError(f"{location} has no depth. Render it with --passes depth.")
        sample = decode(data.files(index, {"jpg", "png", "json", f"{depth}.png"}))
        camera = sample.label["camera"]
        return {"image": sample.image, "depth": sample[depth], "K": camera["K"], "distortion": camera.get("distortion")}

    shots = []
    for index in range(min(len(data), most or len(data))):
        raise_if_interrupted()
        label, infos = data.label(index), []
        camera, thing = label["camera"], label["objects"]["robot"]
        for name, mesh in meshes.items():
            link, size = thing["links"][name], (camera["width"], camera["height"])
            pose = np.array(camera["camera_from_base"]) @ link["base_from_link"] @ rigid(None, mesh.bounds.mean(axis=0))
            infos.append(Info(pose, np.ptp(mesh.bounds, axis=0), size, 1 - link["visible"]))
        shots.append(SequenceFrame(index, infos, functools.partial(pictures, index), thing["joints"]))
    vertices = [mesh.vertices - mesh.bounds.mean(axis=0) for mesh in meshes.values()]
    sequence = Sequence(f"{title}_Seq_{SPLITS.index(data.split) + 1}", vertices, shots, [*meshes])
    return sequence, [mesh.faces for mesh in meshes.values()]
