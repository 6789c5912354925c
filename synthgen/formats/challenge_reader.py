"""Reads the Articulated Object Challenge's layout: true poses, models and images."""

import functools
import glob
import io
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.errors import InputError
from synthgen.formats.archives import files_in
from synthgen.formats.challenge import Info, Key, is_info, object_of, read_infos
from synthgen.formats.sequences import Pictures, Sequence, SequenceFrame
from synthgen.geometry.camera import from_focal_and_centre
from synthgen.images import photograph, read_depth

INTRINSICS = "intrinsics.json"
_MODEL = re.compile(r"(?:.*/)?models/([^/]+)/[^/]*?(\d+)\.(ply|obj|stl|off)", re.IGNORECASE)


def of_challenge(
    location: Path, models: Path | None = None, K: np.ndarray | None = None, most: int | None = None
) -> list[Sequence]:
    """From a folder or an archive. `models` stands for its folder of that name, and `K` for its intrinsics."""
    files = files_in(location, lambda name: is_info(name) or (not models and _MODEL.fullmatch(name)))
    infos = read_infos(location, files)
    if not models and location.is_dir() and not any(map(_MODEL.fullmatch, files)):  # a folder within an export
        models = next(filter(Path.is_dir, (above / "models" for above in location.resolve().parents[:2])), None)
    if models:
        files = {f"models/{k}": v for k, v in files_in(models, lambda name: _MODEL.fullmatch(f"models/{name}")).items()}
    vertices: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for name, data in files.items():
        if match := _MODEL.fullmatch(name):
            vertices[match[1].lower()][int(match[2])] = _vertices(
                data, match[3].lower(), f"{models or location}: {name}"
            )
    by_sequence: dict[str, list[Key]] = defaultdict(list)
    for key in sorted(infos):
        by_sequence[key.sequence].append(key)
    found = []
    for name, keys in by_sequence.items():
        title = object_of(name)
        own, parts = vertices[title.lower()], range(1 + max(key.part for key in keys))
        if lacking := [part for part in parts if part not in own]:
            raise InputError(
                f"There is no model of part {lacking[0]} of {name}, such as models/{title}/{lacking[0]:03d}.ply, in "
                f"{models or location}. Say where the folder {title} is with --models DIR."
            )
        folder, shots = _Folder(location, name, K), []
        for frame in dict.fromkeys(key.frame for key in keys):
            truths = [infos.get(Key(name, frame, part), Info(None)) for part in parts]
            if any(truth.camera_from_model is not None for truth in truths):
                shots.append(SequenceFrame(frame, truths, functools.partial(folder.pictures, frame)))
        if shots:
            found.append(Sequence(name, [own[part] for part in parts], shots[:most], [f"{p:03d}" for p in parts]))
    if not found:
        raise InputError(f"None of the info files in {location} has a pose.")
    return found


def _vertices(data: bytes, suffix: str, where: str) -> np.ndarray:
    import trimesh

    from synthgen.bodies.urdf import LARGEST_MESH

    try:
        points = np.unique(np.asarray(trimesh.load_scene(io.BytesIO(data), suffix).to_geometry().vertices), axis=0)
        size = np.ptp(points, axis=0).max()
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise InputError(f"{where} cannot be read ({error!r}).") from error
    if not 0 < size <= LARGEST_MESH:
        raise InputError(f"{where} is {size:.0f} long, and must be in metres, as the poses are.")
    return points


class _Folder:
    """A sequence's images."""

    def __init__(self, location: Path, name: str, K: np.ndarray | None) -> None:
        self._location, self._name, self._K = location, name, K

    def pictures(self, frame: int) -> Pictures:
        name = f"{frame:05d}.png"
        depth = read_depth(self._path / "depth_filled" / name)
        return {"image": photograph(self._path / "rgb_noseg" / name), "depth": depth, "K": self._intrinsics(frame)}

    @functools.cached_property
    def _path(self) -> Path:
        if not self._location.is_dir():
            raise InputError(f"To run an estimator on the images in {self._location}, unpack it first.")
        places = (p for depth in range(3) for p in self._location.glob("*/" * depth + glob.escape(self._name)))
        return next(filter(Path.is_dir, places), self._location)

    @functools.cached_property
    def _stored(self) -> Any:
        if not (self._path / INTRINSICS).is_file():
            raise InputError(
                f"{self._path} has no {INTRINSICS}. Give --intrinsics FX FY CX CY. Readers of the challenge's own "
                "images use 540 540 323.65 238.19, or 525 525 320 240."
            )
        return json.loads((self._path / INTRINSICS).read_bytes())

    def _intrinsics(self, frame: int) -> np.ndarray:
        try:
            return from_focal_and_centre(*self._stored[str(frame)]) if self._K is None else self._K
        except (KeyError, TypeError, ValueError, RecursionError):
            raise InputError(f'{self._path / INTRINSICS}: expected "{frame}": [fx, fy, cx, cy].') from None
