"""Writes a dataset of a jointed object in the Articulated Object Challenge's layout."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import trimesh

from synthgen.dataset import png
from synthgen.dataset.layout import SPLITS
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample, measured_pass
from synthgen.errors import InputError
from synthgen.files import refuse_existing, write_json
from synthgen.formats.challenge import Info, Key, info_text, write_submission
from synthgen.formats.challenge_reader import INTRINSICS
from synthgen.formats.common import new_folder
from synthgen.formats.own_sequences import of_dataset
from synthgen.formats.sequences import Sequence
from synthgen.progress import progress_bar
from synthgen.resources import cores


def export_challenge(
    location: str | os.PathLike[str], out: Path, robot: Path | None = None, only: str | None = None
) -> int:
    """Into a folder; or if `out` ends in .tgz, the true poses alone as a submission. `only` names one split.

    Returns the number of images.
    """
    splits = {split: data for split in ([only] if only else SPLITS) if len(data := Dataset(location, split))}
    if not splits or out.suffix.lower() in (".zip", ".tar"):
        raise InputError(
            f"--out is a folder, or ends in .tgz, unlike {out}." if splits else f"{location} has no {only} split."
        )
    read = {split: of_dataset(location, robot, split) for split in splits}
    if out.name.lower().endswith((".tgz", ".tar.gz")):
        refuse_existing(out)
        write_submission({k: v for sequence, _ in read.values() for k, v in _infos(sequence).items()}, out)
        return sum(map(len, splits.values()))
    with new_folder(out) as folder:
        for split, (sequence, _) in read.items():
            _write_sequence(splits[split], sequence, folder)
        sequence, faces = next(iter(read.values()))
        (models := folder / "models" / sequence.object).mkdir(parents=True)
        for part, mesh in enumerate(zip(sequence.vertices, faces, strict=True)):
            trimesh.Trimesh(*mesh, process=False).export(models / f"{part:03d}.ply")
    return sum(map(len, splits.values()))


def _infos(sequence: Sequence) -> dict[Key, Info]:
    return {Key(sequence.name, s.frame, part): info for s in sequence.shots for part, info in enumerate(s.infos)}


def _write_sequence(data: Dataset, sequence: Sequence, root: Path) -> None:
    if measured_pass(data.passes) not in data.passes:
        raise InputError("The challenge's images have depth. Render with --passes depth.")
    ids = [data.manifest["mask_ids"][f"robot/{name}"] for name in sequence.parts]
    folder = root / "test" / sequence.name

    def write(frame: int) -> list[float]:
        sample = data[frame]
        if "distortion" in sample.label["camera"]:
            raise InputError("The challenge has no lens distortion. Render with --set camera.lens=null.")
        for name, pixels in _pictures(sample, ids, sequence.shots[frame].infos).items():
            path = folder / name.format(f"{frame:05d}")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(png.encode(pixels))
        (fx, _, cx), (_, fy, cy), _ = sample.label["camera"]["K"]
        return [fx, fy, cx, cy]

    (folder / "info").mkdir(parents=True)
    for key, info in _infos(sequence).items():
        (root / key.path).write_bytes(info_text(key, info))
    with ThreadPoolExecutor(min(cores(), 16)) as pool:
        lenses = progress_bar(pool.map(write, range(len(data))), total=len(data), unit=" images", leave=False)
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
