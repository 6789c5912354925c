"""Reads a test set in the Articulated Object Challenge's layout: true poses, models and images."""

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
from synthgen.formats.archives import read_files
from synthgen.formats.challenge import Info, Key, is_info_file, object_of, read_infos
from synthgen.formats.sequences import FrameImages, PoseSequence, SequenceFrame
from synthgen.geometry.camera import make_intrinsics
from synthgen.images import as_rgb_array, read_depth

INTRINSICS_FILE = "intrinsics.json"  # Our exports add it to each sequence's folder.
_MODEL_PATH = re.compile(
    r"(?:.*/)?models/(?P<object>[^/]+)/[^/]*?(?P<part>\d+)\.(?P<suffix>ply|obj|stl|off)", re.IGNORECASE
)
_MAX_SEQUENCE_DEPTH = 2  # Folders between a test set's root and a sequence's folder.


def read_challenge(
    location: Path, models: Path | None = None, K: np.ndarray | None = None, max_frames: int | None = None
) -> list[PoseSequence]:
    """Return the sequences in a folder or an archive, each with its first `max_frames` frames that have a true pose.

    `models` takes the place of the test set's folder of that name, and the (3, 3) `K` that of its intrinsics.
    """

    def is_needed(path: str) -> bool:
        return is_info_file(path) or (models is None and _is_model_file(path))

    files = read_files(location, is_needed)
    infos = read_infos(location, files)
    if models is None and not any(_is_model_file(path) for path in files):
        models = _find_models_above(location)
    model_files = _read_model_files(models) if models else files
    models_source = models or location
    vertices_by_object = _parse_models(model_files, models_source)

    infos_by_sequence: dict[str, dict[Key, Info]] = defaultdict(dict)
    for key in sorted(infos):
        infos_by_sequence[key.sequence][key] = infos[key]
    sequences = []
    for name, sequence_infos in infos_by_sequence.items():
        parts = range(1 + max(key.part for key in sequence_infos))
        title = object_of(name)
        vertices = vertices_by_object[title.lower()]
        for part in parts:
            if part not in vertices:
                raise InputError(
                    f"There is no model of part {part} of {name}, such as models/{title}/{part:03d}.ply, in "
                    f"{models_source}. Say where the folder {title} is with --models DIR."
                )
        frames = _collect_frames(name, sequence_infos, parts, _SequenceImages(location, name, K))
        if frames:
            sequence = PoseSequence(
                name=name,
                vertices=[vertices[part] for part in parts],
                shots=frames[:max_frames],
                parts=[f"{part:03d}" for part in parts],
            )
            sequences.append(sequence)
    if not sequences:
        raise InputError(f"None of the info files in {location} has a pose.")
    return sequences


def _collect_frames(name: str, infos: dict[Key, Info], parts: range, images: "_SequenceImages") -> list[SequenceFrame]:
    """Return those frames of the sequence `name` in which any part has a true pose."""
    frames = []
    for number in sorted({key.frame for key in infos}):
        truths = [infos.get(Key(name, number, part), Info(None)) for part in parts]
        if any(truth.camera_from_model is not None for truth in truths):
            frames.append(SequenceFrame(frame=number, infos=truths, pictures=functools.partial(images.load, number)))
    return frames


def _is_model_file(path: str) -> bool:
    return bool(_MODEL_PATH.fullmatch(path))


def _find_models_above(location: Path) -> Path | None:
    """Return an export's `models` folder, if `location` is its folder `test` or `test/SEQUENCE`."""
    if location.is_dir():
        for parent in location.resolve().parents[:2]:
            if (parent / "models").is_dir():
                return parent / "models"
    return None


def _read_model_files(models: Path) -> dict[str, bytes]:
    """Return the meshes in a folder of any name, by the paths that they would have if it were called `models`."""
    files = read_files(models, lambda path: _is_model_file(f"models/{path}"))
    return {f"models/{path}": data for path, data in files.items()}


def _parse_models(files: dict[str, bytes], source: Path) -> dict[str, dict[int, np.ndarray]]:
    """Return the (n, 3) vertices of the meshes among `files`, by the object's name in lower case and by the part."""
    vertices: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for path, data in files.items():
        if match := _MODEL_PATH.fullmatch(path):
            parts = vertices[match["object"].lower()]
            parts[int(match["part"])] = _parse_vertices(data, match["suffix"].lower(), f"{source}: {path}")
    return vertices


def _parse_vertices(data: bytes, suffix: str, where: str) -> np.ndarray:
    """Return the (n, 3) distinct vertices of a mesh file, which must be in metres."""
    import trimesh

    from synthgen.bodies.visuals import MAX_MESH_LENGTH

    try:
        mesh = trimesh.load_scene(io.BytesIO(data), suffix).to_geometry()
        vertices = np.unique(np.asarray(mesh.vertices), axis=0)
        longest_side = np.ptp(vertices, axis=0).max()
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise InputError(f"{where} cannot be read ({error!r}).") from error
    if not 0 < longest_side <= MAX_MESH_LENGTH:
        raise InputError(f"{where} is {longest_side:.0f} long, and must be in metres, as the poses are.")
    return vertices


class _SequenceImages:
    """Loads a sequence's images. Nothing is looked for until then, since scoring needs only the poses."""

    def __init__(self, location: Path, name: str, K: np.ndarray | None) -> None:
        self._location = location
        self._name = name
        self._K = K

    def load(self, frame: int) -> FrameImages:
        """Return a frame's colour image, depth and K."""
        file_name = f"{frame:05d}.png"
        depth = read_depth(self._folder / "depth_filled" / file_name)
        image = as_rgb_array(self._folder / "rgb_noseg" / file_name)
        return {"image": image, "depth": depth, "K": self._intrinsics(frame)}

    @functools.cached_property
    def _folder(self) -> Path:
        """The folder with the sequence's name, or else the test set's root, which is then the sequence's own."""
        if not self._location.is_dir():
            raise InputError(f"To run an estimator on the images in {self._location}, unpack it first.")
        for depth in range(_MAX_SEQUENCE_DEPTH + 1):
            for path in self._location.glob("*/" * depth + glob.escape(self._name)):
                if path.is_dir():
                    return path
        return self._location

    @functools.cached_property
    def _intrinsics_by_frame(self) -> Any:
        path = self._folder / INTRINSICS_FILE
        if not path.is_file():
            raise InputError(
                f"{self._folder} has no {INTRINSICS_FILE}. Give --intrinsics FX FY CX CY. Readers of the challenge's "
                "own images use 540 540 323.65 238.19, or 525 525 320 240."
            )
        return json.loads(path.read_bytes())

    def _intrinsics(self, frame: int) -> np.ndarray:
        if self._K is not None:
            return self._K
        try:
            return make_intrinsics(*self._intrinsics_by_frame[str(frame)])
        except (KeyError, TypeError, ValueError, RecursionError):
            raise InputError(f'{self._folder / INTRINSICS_FILE}: expected "{frame}": [fx, fy, cx, cy].') from None
