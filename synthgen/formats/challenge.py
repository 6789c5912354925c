"""Reads and writes the Articulated Object Challenge's info files, each of which has one part's pose in one image.

The challenge calls an image of a sequence a frame. A submission is a .tgz of info files. The files have OpenGL's camera
axes. Everything here gives and takes OpenCV's.
"""

import io
import os
import re
import tarfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synthgen.errors import InputError
from synthgen.files import write_atomically
from synthgen.formats.archives import read_files
from synthgen.geometry.transforms import is_rotation, rigid_transform

_SEQUENCE_NAME = re.compile(r"\w[\w -]*_Seq_\d+")
_INFO_PATH = re.compile(r"(?P<folder>.*/)?info_(?P<frame>\d+)_(?P<part>\d+)\.(?:txt|info)", re.IGNORECASE)
_IMAGE_SIZE = re.compile(r"\s*image size:?\s+(?P<width>\d+)\s+(?P<height>\d+)", re.IGNORECASE)
# `extent` is also spelled `extend`.
_SECTION_TITLE = re.compile(r"^\s*(occlusion|rotation|center|exten[td])\b[ \t]*:?", re.MULTILINE | re.IGNORECASE)
_NUMBERS_IN_SECTION = {"occlusion": 1, "rotation": 9, "center": 3, "extent": 3}
_MAX_QUOTED_CHARACTERS = 120  # Of a bad section, in a message.
_DEFAULT_SIZE = (640, 480)  # That of the challenge's own images.
_FLIP_Y_AND_Z = np.diag([1.0, -1.0, -1.0, 1.0])  # From OpenGL's camera axes to OpenCV's, and back.


class Key(NamedTuple):
    """Identifies an info file."""

    sequence: str  # Such as Laptop_Seq_1.
    frame: int
    part: int

    @property
    def path(self) -> str:
        """The file's path within a dataset or a submission."""
        return f"test/{self.sequence}/info/info_{self.frame:05d}_{self.part:03d}.txt"


class Info(NamedTuple):
    """The content of an info file. Lengths are in metres."""

    camera_from_model: np.ndarray | None  # (4, 4), or None if the part is not visible, or was not estimated.
    extent: np.ndarray = np.zeros(3)  # The sides of the part's bounding box.
    size: tuple[int, int] = _DEFAULT_SIZE  # The image's width and height.
    occlusion: float | None = None  # The hidden share of the part, from 0 to 1.
    has_partial_pose: bool = False  # Whether the file has `rotation:` or `center:`, but not all that a pose needs.


def object_of(sequence: str) -> str:
    """Return the name of the object that a sequence shows, such as Laptop for Laptop_Seq_1.

    A name without `_Seq_` is returned as it is.
    """
    return sequence.rpartition("_Seq_")[0] or sequence


def is_info_file(path: str) -> bool:
    """Return whether a path is named like an info file."""
    return bool(_INFO_PATH.fullmatch(path))


def parse_info(data: bytes, where: str) -> Info:
    """Parse an info file, which messages call `where`. As in the authors' reader, one without an extent has no pose."""
    try:
        text = "\n".join(data.decode("utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise InputError(f"{where} is not UTF-8 text.") from None
    heading, *titles_and_bodies = _SECTION_TITLE.split(text)
    size = _parse_image_size(heading, where)
    sections = _parse_sections(titles_and_bodies, where)
    if not {"rotation", "center", "extent"} <= sections.keys():
        return Info(None, size=size, has_partial_pose="rotation" in sections or "center" in sections)
    rotation = sections["rotation"].reshape(3, 3)
    pose = rigid_transform(rotation, sections["center"])
    # A NaN, an infinity or a rotation of all zeros is read as "no pose", and not as a mistake in the file.
    if not np.isfinite(pose).all() or not rotation.any():
        return Info(None, size=size)
    if not is_rotation(rotation):
        raise InputError(f"{where}: the matrix below `rotation:` is not a rotation.")
    occlusion = float(sections["occlusion"][0]) if "occlusion" in sections else None
    return Info(_FLIP_Y_AND_Z @ pose, extent=sections["extent"], size=size, occlusion=occlusion)


def encode_info(key: Key, info: Info) -> bytes:
    """Return the content of an info file."""
    width, height = info.size
    lines = ["image size", f"{width} {height}", object_of(key.sequence)]
    if info.camera_from_model is not None:
        pose = _FLIP_Y_AND_Z @ info.camera_from_model
        if info.occlusion is not None:
            lines += _format_section("occlusion", [[info.occlusion]])
        lines += _format_section("rotation", pose[:3, :3])
        lines += _format_section("center", [pose[:3, 3]])
        lines += _format_section("extent", [info.extent])
    return ("\n".join(lines) + "\n").encode()


def read_infos(location: str | os.PathLike[str], files: Mapping[str, bytes] | None = None) -> dict[Key, Info]:
    """Return every info file in a folder or an archive, whatever folders lie above those of the sequences.

    `files` is the content of `location` by path, if the caller has read it already.
    """
    location = Path(location)
    if files is None:
        files = read_files(location, is_info_file)
    root = location.resolve()
    infos: dict[Key, Info] = {}
    paths: dict[Key, str] = {}
    for path, data in sorted(files.items()):
        key = _parse_key(path, root)
        if key is None:
            continue
        if key in paths:
            raise InputError(f"{location}: {paths[key]} and {path} are for the same frame and part. Keep one.")
        paths[key] = path
        infos[key] = parse_info(data, f"{location}/{path}")
    if not infos:
        raise InputError(f"{location} holds no info files, such as {Key('Laptop_Seq_1', 0, 0).path}.")
    incomplete = [paths[key] for key, info in infos.items() if info.has_partial_pose]
    if incomplete:
        warnings.warn(
            f"{len(incomplete):,} file(s) in {location} lack `rotation:`, `center:` or `extent:`, and so have no pose: "
            f"{incomplete[0]} is one.",
            stacklevel=2,
        )
    return infos


def write_submission(infos: Mapping[Key, Info], path: str | os.PathLike[str]) -> None:
    """Write a submission: a .tgz of info files, with the dataset's folders and file names."""
    write_atomically(Path(path), pack_submission(infos))


def pack_submission(infos: Mapping[Key, Info]) -> bytes:
    """Return the content of a submission's .tgz."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for key, info in sorted(infos.items()):
            if not _SEQUENCE_NAME.fullmatch(key.sequence):
                raise InputError(f"A sequence is named like Laptop_Seq_1, not '{key.sequence}'.")
            content = encode_info(key, info)
            member = tarfile.TarInfo(key.path)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _parse_key(path: str, root: Path) -> Key | None:
    """Return the key of a file at `path` below `root`, or None if it is no info file.

    The sequence is named by the file's folder, or by the one above if that is called `info`.
    """
    match = _INFO_PATH.fullmatch(path)
    if not match:
        return None
    folders = [*root.parts, *Path(match["folder"] or "").parts]
    sequence = folders[-2] if folders[-1].lower() == "info" else folders[-1]
    return Key(sequence, int(match["frame"]), int(match["part"]))


def _parse_image_size(heading: str, where: str) -> tuple[int, int]:
    if not heading.strip():
        return _DEFAULT_SIZE
    match = _IMAGE_SIZE.match(heading)
    if not match:
        raise InputError(f"{where}: expected `image size`, and below it the width and the height.")
    return int(match["width"]), int(match["height"])


def _parse_sections(titles_and_bodies: list[str], where: str) -> dict[str, np.ndarray]:
    """Return the numbers of each section that is not empty. Titles and bodies alternate in the list."""
    sections = {}
    for title, body in zip(titles_and_bodies[::2], titles_and_bodies[1::2], strict=True):
        words = body.split()
        if not words:
            continue
        name = title.lower().replace("extend", "extent")
        count = _NUMBERS_IN_SECTION[name]
        try:
            sections[name] = np.array(words, float).reshape(count)
        except ValueError:
            quoted = " ".join(words)[:_MAX_QUOTED_CHARACTERS]
            raise InputError(f"{where}: expected {count} number(s) below `{title}:`, not '{quoted}'.") from None
    return sections


def _format_section(title: str, rows: Iterable[Iterable[float]]) -> list[str]:
    lines = [f"{title}:"]
    for row in rows:
        lines.append(" ".join(f"{value:.8f}" for value in row))
    return lines
