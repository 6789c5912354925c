"""Writes a dataset of a jointed object in the Articulated Object Challenge's layout."""

import os
from pathlib import Path

import numpy as np
import trimesh

from synthgen.dataset import png
from synthgen.dataset.layout import SPLITS
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, measured_pass
from synthgen.errors import InputError
from synthgen.files import write_json
from synthgen.formats.challenge import Info, Key, info_text, pack_submission
from synthgen.formats.challenge_reader import INTRINSICS
from synthgen.formats.common import map_in_threads, open_splits
from synthgen.formats.output import ExportDestination
from synthgen.formats.own_sequences import sequence_of
from synthgen.formats.sequences import Sequence
from synthgen.formats.undistortion import Undistortion, announce_undistortion
from synthgen.progress import progress_bar


def export_challenge(
    location: str | os.PathLike[str],
    out: Path,
    robot: Path | None = None,
    only: str | None = None,
    partial: bool = False,
) -> int:
    """Into a folder; or if `out` ends in .tgz, the true poses alone as a submission. `only` names one split.

    Returns the number of images.
    """
    if out.suffix.lower() in (".zip", ".tar"):
        raise InputError(f"--out is a folder, or ends in .tgz, unlike {out}.")
    is_submission = out.name.lower().endswith((".tgz", ".tar.gz"))
    output = ExportDestination(out, is_folder=not is_submission)
    splits = open_splits(location, partial, [only] if only else SPLITS)
    first = next(iter(splits.values()))
    if not is_submission and first.manifest["spec"]["labels"]["target"] == "parts":
        if measured_pass(first.passes) not in first.passes:
            raise InputError("The challenge's images have depth. Render with --passes depth.")
        announce_undistortion(first.manifest, "The challenge")
    read = {split: sequence_of(data, location, robot) for split, data in splits.items()}
    with output.draft() as draft:
        if is_submission:
            infos = {key: info for sequence, _ in read.values() for key, info in _infos(sequence).items()}
            draft.write_bytes(pack_submission(infos))
        else:
            for split, (sequence, _) in read.items():
                _write_sequence(splits[split], sequence, draft)
            _write_models(*next(iter(read.values())), draft)
    return sum(map(len, splits.values()))


def _write_models(sequence: Sequence, faces: list[np.ndarray], root: Path) -> None:
    folder = root / "models" / sequence.object
    folder.mkdir(parents=True)
    for part, mesh in enumerate(zip(sequence.vertices, faces, strict=True)):
        (folder / f"{part:03d}.ply").write_bytes(trimesh.Trimesh(*mesh, process=False).export(file_type="ply"))


def _infos(sequence: Sequence) -> dict[Key, Info]:
    return {Key(sequence.name, s.frame, part): info for s in sequence.shots for part, info in enumerate(s.infos)}


def _write_sequence(data: Dataset, sequence: Sequence, root: Path) -> None:
    ids = [data.manifest["mask_ids"][f"robot/{name}"] for name in sequence.parts]
    folder = root / "test" / sequence.name

    def write(frame: int) -> list[float]:
        """Write a frame's files, and return its fx, fy, cx and cy."""
        sample = data[frame]
        camera = sample.label["camera"]
        K = camera["K"]
        if "distortion" in camera:
            undistortion = Undistortion(camera)
            K = undistortion.K.tolist()
            passes = {name: undistortion.nearest(sample[name]) for name in data.passes}
            sample = Sample(passes, image=undistortion.colour(sample.image))
        infos = sequence.shots[frame].infos
        for part, info in enumerate(infos):
            key = Key(sequence.name, frame, part)
            (root / key.path).write_bytes(info_text(key, info))
        for name, pixels in _pictures(sample, ids, infos).items():
            path = folder / name.format(f"{frame:05d}")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(png.encode(pixels))
        (fx, _, cx), (_, fy, cy), _ = K
        return [fx, fy, cx, cy]

    (folder / "info").mkdir(parents=True)
    with map_in_threads(write, range(len(data))) as results:
        lenses = progress_bar(results, total=len(data), unit=" images", leave=False)
        write_json(folder / INTRINSICS, {str(frame): lens for frame, lens in enumerate(lenses)})


def _pictures(sample: Sample, ids: list[int], infos: list[Info]) -> dict[str, np.ndarray]:
    """By their paths, with a gap for the frame's number."""
    depth = sample[measured_pass(sample)]
    found = {"rgb_noseg/{}.png": sample.image, "depth_filled/{}.png": np.rint(1000 * depth).astype(np.uint16)}
    for part, (number, info) in enumerate(zip(ids, infos, strict=True) if "mask" in sample else ()):
        found[f"mask/{{}}_{part:03d}.png"] = (mask := sample.mask == number).view(np.uint8)
        if "coords" in sample:
            found[f"obj/{{}}_{part:03d}.png"] = coords = np.zeros(sample.coords.shape, np.uint16)
            coords[mask] = np.rint(1000 * (sample.coords[mask] - 0.5) * info.extent).astype(np.int16).view(np.uint16)
    return found
