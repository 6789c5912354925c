"""Writes a dataset of a jointed object in the Articulated Object Challenge's layout."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import trimesh

from synthgen.dataset import png
from synthgen.dataset.layout import SPLITS
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, measured_pass
from synthgen.errors import InputError, suggest
from synthgen.files import write_json
from synthgen.formats.challenge import Info, Key, encode_info, pack_submission
from synthgen.formats.challenge_reader import INTRINSICS_FILE
from synthgen.formats.dataset_sequences import load_part_meshes, object_title, split_to_sequence
from synthgen.formats.output import ExportDestination
from synthgen.formats.sequences import PoseSequence
from synthgen.formats.splits import count_samples, open_splits
from synthgen.formats.threads import map_in_threads
from synthgen.formats.undistortion import Undistortion, announce_undistortion
from synthgen.progress import progress_bar

_MM_PER_METRE = 1000  # The challenge's images of depth and of object coordinates are in millimetres.


def export_challenge(
    location: str | os.PathLike[str],
    out: Path,
    robot: str | os.PathLike[str] | None = None,
    split: str | None = None,
    partial: bool = False,
) -> int:
    """Write each split, or only `split`, as a sequence in the folder `out`. Return the number of images.

    If `out` ends in .tgz, write only the true poses, as a submission. `robot` is the URDF, if it has moved.
    """
    if out.suffix.lower() in (".zip", ".tar"):
        raise InputError(f"--out must be a folder or end in .tgz, and {out} is another kind of archive.")
    if split is not None and split not in SPLITS:
        raise InputError(f"No split is called '{split}'. {suggest(split, SPLITS)}")
    is_submission = out.name.lower().endswith((".tgz", ".tar.gz"))
    destination = ExportDestination(out, is_folder=not is_submission)
    splits = open_splits(location, partial, [split] if split else SPLITS)
    first = next(iter(splits.values()))
    meshes = load_part_meshes(first, location, Path(robot) if robot else None)
    if not is_submission:
        if measured_pass(first.passes) not in first.passes:
            raise InputError("The challenge's images have depth. Render with --passes depth.")
        announce_undistortion(first.manifest, "The challenge")
    sequences = [split_to_sequence(data, location, meshes) for data in splits.values()]

    with destination.draft() as draft:
        if is_submission:
            draft.write_bytes(pack_submission(_collect_infos(sequences)))
        else:
            for data, sequence in zip(splits.values(), sequences, strict=True):
                _write_sequence(data, sequence, draft)
            faces = [mesh.faces for mesh in meshes.values()]
            _write_models(sequences[0].vertices, faces, draft / "models" / object_title(first))
    return count_samples(splits)


def _collect_infos(sequences: Iterable[PoseSequence]) -> dict[Key, Info]:
    infos = {}
    for sequence in sequences:
        for frame in sequence.shots:
            for part, info in enumerate(frame.infos):
                infos[Key(sequence.name, frame.frame, part)] = info
    return infos


def _write_models(vertices: list[np.ndarray], faces: list[np.ndarray], folder: Path) -> None:
    """Write a PLY file for each part."""
    folder.mkdir(parents=True)
    for part in range(len(vertices)):
        mesh = trimesh.Trimesh(vertices[part], faces[part], process=False)
        (folder / f"{part:03d}.ply").write_bytes(mesh.export(file_type="ply"))


def _write_sequence(data: Dataset, sequence: PoseSequence, root: Path) -> None:
    folder = root / "test" / sequence.name
    (folder / "info").mkdir(parents=True)
    write_frame = functools.partial(_write_frame, data, sequence, root)
    with map_in_threads(write_frame, range(len(data))) as results:
        intrinsics = list(progress_bar(results, total=len(data), unit=" images", leave=False))
    write_json(folder / INTRINSICS_FILE, {str(frame): values for frame, values in enumerate(intrinsics)})


def _write_frame(data: Dataset, sequence: PoseSequence, root: Path, frame: int) -> list[float]:
    """Write a frame's info files and images, as a pinhole camera sees them. Return its fx, fy, cx and cy."""
    sample = data[frame]
    camera = sample.label["camera"]
    K = camera["K"]
    if "distortion" in camera:
        undistortion = Undistortion(camera)
        K = undistortion.K.tolist()
        passes = {name: undistortion.resample_nearest(sample[name]) for name in data.passes}
        sample = Sample(passes, image=undistortion.resample_colour(sample.image))

    infos = sequence.shots[frame].infos
    for part, info in enumerate(infos):
        key = Key(sequence.name, frame, part)
        (root / key.path).write_bytes(encode_info(key, info))
    mask_ids = [data.manifest["mask_ids"][f"robot/{name}"] for name in sequence.parts]
    for name, pixels in _convert_images(sample, frame, mask_ids, infos).items():
        path = root / "test" / sequence.name / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(png.encode(pixels))
    (fx, _, cx), (_, fy, cy), _ = K
    return [fx, fy, cx, cy]


def _convert_images(sample: Sample, frame: int, mask_ids: list[int], infos: list[Info]) -> dict[str, np.ndarray]:
    """Return a frame's images as the challenge stores them, by their paths in the sequence's folder."""
    depth = sample[measured_pass(sample)]
    images = {
        f"rgb_noseg/{frame:05d}.png": sample.image,
        f"depth_filled/{frame:05d}.png": np.rint(_MM_PER_METRE * depth).astype(np.uint16),
    }
    if "mask" not in sample:
        return images
    for part, (mask_id, info) in enumerate(zip(mask_ids, infos, strict=True)):
        mask = sample.mask == mask_id
        images[f"mask/{frame:05d}_{part:03d}.png"] = mask.view(np.uint8)
        if "coords" in sample:
            images[f"obj/{frame:05d}_{part:03d}.png"] = _convert_coords(sample.coords, mask, info.extent)
    return images


def _convert_coords(coords: np.ndarray, mask: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return a part's (H, W, 3) object coordinates in millimetres from its centre, as int16 stored in uint16.

    Ours run from 0 to 1 across the part's bounding box, whose sides are `extent` metres long.
    """
    millimetres = np.rint(_MM_PER_METRE * (coords[mask] - 0.5) * extent)
    image = np.zeros(coords.shape, np.uint16)
    image[mask] = millimetres.astype(np.int16).view(np.uint16)
    return image
