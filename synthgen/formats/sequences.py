"""A jointed object's test images with their true poses: from the challenge's layout, or from one of our datasets."""

import functools
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.dataset.layout import MANIFEST, SPLITS
from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import decode
from synthgen.dataset.store import open_store
from synthgen.errors import InputError
from synthgen.formats.archives import files_in
from synthgen.formats.challenge import Info, Key, is_info, read_infos
from synthgen.geometry.camera import from_focal_and_centre
from synthgen.geometry.transforms import rigid
from synthgen.images import photograph, read_depth

INTRINSICS = "intrinsics.json"
_MODEL = re.compile(r"(?:.*/)?models/([^/]+)/[^/]*?(\d+)\.(ply|obj|stl|off)", re.IGNORECASE)
_LONGEST = 15.0  # metres
_CHALLENGES_ORDER = {"Cabinet": ["door", "base", "drawer"]}
Pictures = dict[str, Any]  # `image`, `depth`, `K` and perhaps `distortion`


@dataclass(frozen=True, eq=False)
class Shot:
    frame: int
    infos: list[Info]  # one for each part
    pictures: Callable[[], Pictures]
    joints: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Sequence:
    name: str
    vertices: list[np.ndarray]  # of each part's model, in the frame that its poses are of
    shots: list[Shot]
    parts: list[str]

    @property
    def object(self) -> str:
        return self.name.rpartition("_Seq_")[0] or self.name


def title_of(name: str) -> str:
    """An object's name as the challenge writes it."""
    return re.sub(r"\W", "_", name[:1].upper() + name[1:])


def in_order(title: str, parts: Iterable[str]) -> list[str]:
    """Parts count from the root, except where the challenge is known to count otherwise."""
    names = [*parts]
    return order if sorted(order := _CHALLENGES_ORDER.get(title, [])) == sorted(names) else names


def holds_sequences(location: str) -> bool:
    """Whether it is a jointed object's dataset, or may be in the challenge's layout."""
    if _is_dataset(location):
        return bool(read_manifest(open_store(location))["spec"]["labels"]["target"] == "parts")
    path = Path(location)
    return path.is_file() or any(any(path.glob(f"{'*/' * depth}info/info_*")) for depth in range(4))


def read_sequences(
    location: str,
    robot: Path | None = None,
    split: str | None = None,
    models: Path | None = None,
    intrinsics: tuple[float, float, float, float] | None = None,
    most: int | None = None,
) -> list[Sequence]:
    """`robot` and `split` are for one of our datasets, and the next two for the challenge's layout."""
    if _is_dataset(location):
        if models or intrinsics:
            raise InputError(f"--models and --intrinsics are for the challenge's layout. {location} has its own.")
        return [of_dataset(location, robot, split, most)[0]]
    if robot or split:
        raise InputError(
            f"--robot and --split are not for the challenge's layout. {location} may be one sequence's folder."
        )
    return of_challenge(Path(location), models, from_focal_and_centre(*intrinsics) if intrinsics else None, most)


def _is_dataset(location: str) -> bool:
    return "://" in location or Path(location, MANIFEST).is_file()


def of_dataset(
    location: str | os.PathLike[str], robot: Path | None = None, split: str | None = None, most: int | None = None
) -> tuple[Sequence, list[np.ndarray]]:
    """A split, and its parts' faces. By default that is `validation`, or all of a dataset that has none.

    The training split is sequence 1, and the validation split 2. A part's origin is moved to the middle of its bounds.
    """
    from synthgen.bodies.mesh import bare
    from synthgen.sampling.recorded import object_name, recorded_arm

    data = Dataset(location, split or "validation")
    if split == "all":
        raise InputError("Each split is a sequence of its own. Give --split train or validation.")
    if not len(data) and split is None:
        data = Dataset(location, "train")
    if data.manifest["spec"]["labels"]["target"] != "parts":
        raise InputError(f"{location} is not of a jointed object. Render with --task laptop, or jointed --robot URDF.")
    title = title_of(object_name(data.manifest))
    meshes = {link.name: bare(link.meshes) for link in recorded_arm(data.manifest, robot).body.links if link.meshes}
    meshes = {name: meshes[name] for name in in_order(title, meshes)}
    depth = next((name for name in ("sensor_depth", "depth") if name in data.passes), None)

    def pictures(index: int) -> Pictures:
        if not depth:
            raise InputError(f"{location} has no depth. Render it with --passes depth.")
        sample = decode(data.files(index, {"jpg", "png", "json", f"{depth}.png"}))
        camera = sample.label["camera"]
        return {"image": sample.image, "depth": sample[depth], "K": camera["K"], "distortion": camera.get("distortion")}

    shots = []
    for index in range(min(len(data), most or len(data))):
        label, infos = data.label(index), []
        camera, thing = label["camera"], label["objects"]["robot"]
        for name, mesh in meshes.items():
            link, size = thing["links"][name], (camera["width"], camera["height"])
            pose = np.array(camera["camera_from_base"]) @ link["base_from_link"] @ rigid(None, mesh.bounds.mean(axis=0))
            infos.append(Info(pose, np.ptp(mesh.bounds, axis=0), size, 1 - link["visible"]))
        shots.append(Shot(index, infos, functools.partial(pictures, index), thing["joints"]))
    vertices = [mesh.vertices - mesh.bounds.mean(axis=0) for mesh in meshes.values()]
    sequence = Sequence(f"{title}_Seq_{SPLITS.index(data.split) + 1}", vertices, shots, [*meshes])
    return sequence, [mesh.faces for mesh in meshes.values()]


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
        title = name.rpartition("_Seq_")[0] or name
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
                shots.append(Shot(frame, truths, functools.partial(folder.pictures, frame)))
        if shots:
            found.append(Sequence(name, [own[part] for part in parts], shots[:most], [f"{p:03d}" for p in parts]))
    if not found:
        raise InputError(f"None of the info files in {location} has a pose.")
    return found


def _vertices(data: bytes, suffix: str, where: str) -> np.ndarray:
    import trimesh

    try:
        points = np.unique(np.asarray(trimesh.load_scene(io.BytesIO(data), suffix).to_geometry().vertices), axis=0)
        size = np.ptp(points, axis=0).max()
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise InputError(f"{where} cannot be read ({error!r}).") from error
    if not 0 < size <= _LONGEST:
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
        places = [self._location / above / self._name for above in ("", "test")]
        return next((p for p in [*places, *self._location.glob(f"*/*/{self._name}")] if p.is_dir()), self._location)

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
        except (KeyError, TypeError, ValueError):
            raise InputError(f'{self._path / INTRINSICS}: expected "{frame}": [fx, fy, cx, cy].') from None
