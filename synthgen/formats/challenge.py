"""The Articulated Object Challenge's info files, one for each frame and part, and submissions of them.

The files have OpenGL's camera axes. Everything here gives and takes OpenCV's.
"""

import io
import os
import re
import tarfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen.errors import InputError
from synthgen.files import write_atomically
from synthgen.formats.archives import files_in
from synthgen.geometry.transforms import is_rotation, rigid

_SEQUENCE = re.compile(r"(\w[\w -]*)_Seq_\d+")
_INFO = re.compile(r"(.*/)?info_(\d+)_(\d+)\.(?:txt|info)", re.IGNORECASE)
_SECTION = re.compile(r"^\s*(occlusion|rotation|center|exten[td])\b[ \t]*:?", re.MULTILINE | re.IGNORECASE)
_COUNTS = {"occlusion": 1, "rotation": 9, "center": 3, "extent": 3}
_FLIP = np.diag([1.0, -1.0, -1.0, 1.0])


class Key(NamedTuple):
    sequence: str  # such as Laptop_Seq_1
    frame: int
    part: int

    @property
    def path(self) -> str:
        return f"test/{self.sequence}/info/info_{self.frame:05d}_{self.part:03d}.txt"


class Info(NamedTuple):
    camera_from_model: np.ndarray | None  # None: not visible, or not estimated
    extent: np.ndarray = np.zeros(3)
    size: tuple[int, int] = (640, 480)
    occlusion: float | None = None
    unfinished: bool = False  # its file has some of a pose


def object_of(sequence: str) -> str:
    """Laptop, for Laptop_Seq_1. A folder that is named otherwise stands for its object."""
    return sequence.rpartition("_Seq_")[0] or sequence


def parse_info(data: bytes, where: str) -> Info:
    """As in the authors' reader, a file that ends before its extent has no pose."""
    try:
        head, *rest = _SECTION.split("\n".join(data.decode("utf-8-sig").splitlines()))
    except UnicodeDecodeError:
        raise InputError(f"{where} is not UTF-8 text.") from None
    size = re.match(r"\s*image size:?\s+(\d+)\s+(\d+)", head, re.IGNORECASE)
    if not size and head.strip():
        raise InputError(f"{where}: expected `image size`, and below it the width and the height.")
    values = {}
    for title, text in zip(rest[::2], rest[1::2], strict=True):
        name = title.lower().replace("extend", "extent")
        if not text.strip():
            continue
        try:
            values[name] = np.array(text.split(), float).reshape(_COUNTS[name])
        except ValueError:
            shown = " ".join(text.split())[:120]
            raise InputError(f"{where}: expected {_COUNTS[name]} number(s) below `{title}:`, not '{shown}'.") from None
    info = Info(None, size=(int(size[1]), int(size[2]))) if size else Info(None)
    if {"rotation", "center", "extent"} - values.keys():
        return info._replace(unfinished=bool(values.keys() & {"rotation", "center"}))
    pose = rigid(values["rotation"].reshape(3, 3), values["center"])
    if not np.isfinite(pose).all() or not values["rotation"].any():
        return info
    if not is_rotation(pose[:3, :3]):
        raise InputError(f"{where}: the matrix below `rotation:` is not a rotation.")
    occlusion = float(values["occlusion"][0]) if "occlusion" in values else None
    return Info(_FLIP @ pose, values["extent"], info.size, occlusion)


def info_text(key: Key, info: Info) -> bytes:
    lines = ["image size", "{} {}".format(*info.size), object_of(key.sequence)]
    if info.camera_from_model is not None:
        pose = _FLIP @ info.camera_from_model
        sections = {} if info.occlusion is None else {"occlusion": [[info.occlusion]]}
        for title, rows in (
            sections | {"rotation": pose[:3, :3], "center": [pose[:3, 3]], "extent": [info.extent]}
        ).items():
            lines += [f"{title}:", *(" ".join(f"{value:.8f}" for value in row) for row in rows)]
    return "\n".join([*lines, ""]).encode()


def is_info(name: str) -> bool:
    return bool(_INFO.fullmatch(name))


def read_infos(location: str | os.PathLike[str], files: Mapping[str, bytes] | None = None) -> dict[Key, Info]:
    """Every info file in a folder or an archive, or among its `files`, whatever lies above the sequences' folders."""
    location, found, names = Path(location), {}, dict[Key, str]()
    above = location.resolve().parts
    for name, data in sorted((files_in(location, is_info) if files is None else files).items()):
        if match := _INFO.fullmatch(name):
            folders = [*above, *Path(match[1] or "").parts]
            key = Key(folders[-1 - (folders[-1].lower() == "info")], int(match[2]), int(match[3]))
            if names.setdefault(key, name) != name:
                raise InputError(f"{location}: {names[key]} and {name} are for the same frame and part. Keep one.")
            found[key] = parse_info(data, f"{location}/{name}")
    if not found:
        raise InputError(f"{location} holds no info files, such as {Key('Laptop_Seq_1', 0, 0).path}.")
    if cut := [names[key] for key, info in found.items() if info.unfinished]:
        message = f"{len(cut):,} file(s) in {location} lack `rotation:`, `center:` or `extent:`, and so have no pose"
        warnings.warn(f"{message}: {cut[0]} is one.", stacklevel=2)
    return found


def write_submission(infos: Mapping[Key, Info], path: str | os.PathLike[str]) -> None:
    """A .tgz with the dataset's folders and file names."""
    write_atomically(Path(path), pack_submission(infos))


def pack_submission(infos: Mapping[Key, Info]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for key, info in sorted(infos.items()):
            if not _SEQUENCE.fullmatch(key.sequence):
                raise InputError(f"A sequence is named like Laptop_Seq_1, not '{key.sequence}'.")
            member, text = tarfile.TarInfo(key.path), info_text(key, info)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
    return packed.getvalue()
