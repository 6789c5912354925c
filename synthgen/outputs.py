"""Keeps a command's results from overwriting the user's other files.

Check a path before the slow work, and write to it afterwards.
"""

import contextlib
import os
import re
import stat
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from synthgen.dataset.layout import Receipt
from synthgen.errors import InputError
from synthgen.files import write_atomically

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_SOFTWARE = "synthgen"  # What a picture's metadata names as its maker.
_EXIF_SOFTWARE = 0x0131  # The number of EXIF's Software tag.
_MAX_WEBP_SIDE = 16383  # Pixels. The format allows no more.
_PNG_COMPRESSION = 1  # The fastest level that compresses at all.
_LOSSY_QUALITY = 90  # Of JPEG and WebP, out of 100. Lower values blur thin lines and text.
_SNIFF_BYTES = 4096  # This much of a file's start is read to tell text from binary data.
_MAX_TEXT_BYTES = 1 << 20  # No text file that synthgen signs is nearly this long.
_NON_JSON_SUFFIXES = {
    *PICTURE_FORMATS,
    *(".bmp", ".tif", ".tiff", ".tga", ".gif", ".heic", ".avif", ".dng", ".hdr", ".exr"),
    *(".blend", ".urdf", ".xacro", ".stl", ".obj", ".mtl", ".ply", ".dae", ".glb", ".gltf"),
    *(".tar", ".tgz", ".gz", ".zip", ".parquet", ".safetensors", ".onnx", ".npz", ".bag", ".db3", ".mcap"),
    *(".html", ".htm", ".csv", ".yaml", ".yml", ".py"),
}
# The JSON files of datasets, training runs and BOP's format, and keys of frames.json, camera files and COCO's files.
_DATA_NAMES = re.compile(
    r"(manifest|frames|curves|intrinsics|models_info|dataset_info|scene_(gt|camera).*|.*_targets_.*)\.json"
)
_DATA_KEYS = {"urdf", "frames", "fx", "k", "cam_k", "camera_matrix", "format_version", "annotations"}
# Keys that the results of `locate`, `evaluate` and the two kinds of `score` have had since the first release.
_RESULT_KEYS = ({"x", "y", "theta", "confidence"}, {"dataset", "models"}, {"ad", "sequences"}, {"split", "objects"})

Location = str | os.PathLike[str]


def check_output(path: Location, inputs: Iterable[Location] = ()) -> None:
    """Raise InputError unless `path` can be written, and is new or a regular file that is none of `inputs`.

    A .blend is never replaced, since it is there to be edited.
    """
    path = Path(path)
    _check_folder_is_writable(path)
    if not os.path.lexists(path):
        return
    if path.is_symlink():
        raise _overwrite_error(path, "is a symbolic link")
    if not stat.S_ISREG(path.stat().st_mode):
        raise _overwrite_error(path, "is not a regular file")
    if any(_same_file(path, input_path) for input_path in inputs):
        raise _overwrite_error(path, "is one of the inputs")
    if path.suffix.lower() == ".blend":
        raise _overwrite_error(path, "exists")


def clear_json(path: Location, inputs: Iterable[Location] = ()) -> None:
    """Check that a result may be written to `path` as JSON, and remove the one that is there.

    Call it first, so that a run that fails or is killed leaves no old result to be taken for its own.
    `inputs` are the files and folders that the run reads.
    """
    path = Path(path)
    inputs = list(inputs)
    check_output(path, inputs)
    if path.suffix.lower() in _NON_JSON_SUFFIXES:
        raise InputError(f"{path} is named like another kind of file than JSON. Give a name that ends in .json.")
    reason = _reason_to_keep(path, inputs) if path.exists() else None
    if reason:
        raise _overwrite_error(path, reason)
    path.unlink(missing_ok=True)


def check_picture(path: Location, inputs: Iterable[Location] = (), default_name: str | None = None) -> None:
    """Raise InputError unless a picture may be written to `path`.

    Beyond what `check_output` asks, a file that exists must be empty, be a picture that synthgen drew, or have the
    command's `default_name`.
    """
    path = Path(path)
    if path.suffix.lower() not in PICTURE_FORMATS:
        raise InputError(f"{path}: a picture's name must end in one of {', '.join(PICTURE_FORMATS)}.")
    check_output(path, inputs)
    has_content = path.exists() and path.stat().st_size > 0
    if has_content and path.name != default_name and not is_drawn_by_synthgen(path):
        raise _overwrite_error(path, "is not a picture that synthgen drew")


def write_picture(path: Location, image: "Image", default_name: str | None = None) -> None:
    """Write PNG, JPEG or WebP, as the suffix says, with metadata that lets a later run replace it."""
    from PIL.Image import Exif
    from PIL.PngImagePlugin import PngInfo

    from synthgen.images import encode_image

    path = Path(path)
    check_picture(path, default_name=default_name)
    file_format = PICTURE_FORMATS[path.suffix.lower()]
    if file_format == "WEBP" and max(image.size) > _MAX_WEBP_SIDE:
        raise InputError(f"{path}: WebP cannot hold {image.width} x {image.height} pixels. Write a .png or a .jpg.")
    if file_format == "PNG":
        text = PngInfo()
        text.add_text("Software", _SOFTWARE)
        data = encode_image(image, file_format, pnginfo=text, compress_level=_PNG_COMPRESSION)
    else:
        exif = Exif()
        exif[_EXIF_SOFTWARE] = _SOFTWARE
        data = encode_image(image, file_format, exif=exif, quality=_LOSSY_QUALITY)
    write_atomically(path, data)


def check_text(path: Location, inputs: Iterable[Location] = ()) -> None:
    """Raise InputError unless a text file may be written to `path`.

    Beyond what `check_output` asks, a file that exists must be just as `write_text` left it.
    """
    path = Path(path)
    check_output(path, inputs)
    if path.exists():
        with path.open("rb") as file:
            content = file.read(_MAX_TEXT_BYTES)
        without_last_line = b"".join(content.splitlines(keepends=True)[:-1])
        if content != _signed(without_last_line, path):
            raise _overwrite_error(path, "is edited or is not synthgen's")


def write_text(path: Location, text: str) -> None:
    """Write whole lines of YAML, URDF or shell commands, with a last one that lets a later run replace the file."""
    check_text(path)
    write_atomically(Path(path), _signed(text.encode(), Path(path)))


def _signed(content: bytes, path: Path) -> bytes:
    note = f"Written by synthgen, which replaces it only while it is unedited ({zlib.crc32(content):08x})."
    comment = f"<!-- {note} -->" if path.suffix == ".urdf" else f"# {note}"
    return content + f"{comment}\n".encode()


def _overwrite_error(path: Path, reason: str) -> InputError:
    return InputError(f"{path} {reason}, and would be overwritten. Write to another file.")


def _check_folder_is_writable(path: Path) -> None:
    """Check the nearest folder that exists above `path`. Any below it are made when the file is written."""
    folder = next((parent for parent in path.parents if os.path.lexists(parent)), path)
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: {folder} is not a folder.")
    if not os.path.lexists(path) and not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: the folder {folder.absolute()} is read-only.")


def _same_file(path: Location, other: Location) -> bool:
    """Return whether two paths name one file, even through symbolic links, hard links or mounts."""
    try:
        return os.path.samefile(path, other)
    except OSError:
        return False


def is_drawn_by_synthgen(path: Path) -> bool:
    """Return whether `write_picture` wrote this file."""
    from synthgen.images import open_image

    with contextlib.suppress(InputError), open_image(path) as image:
        software = image.info.get("Software") if image.format == "PNG" else image.getexif().get(_EXIF_SOFTWARE)
        return software == _SOFTWARE
    return False


def _reason_to_keep(path: Path, inputs: list[Location]) -> str | None:
    """Return why a JSON result must not replace this regular file, or None if it may."""
    with path.open("rb") as file:
        start = file.read(_SNIFF_BYTES)
    if not start:  # As `mktemp` leaves it.
        return None
    if b"\0" in start:
        return "is another kind of file than JSON"
    content = _read_json_object(path) if start.lstrip().startswith(b"{") else {}
    if _is_result(content):
        return None
    has_data_key = any(key.lower() in _DATA_KEYS for key in content)
    if _DATA_NAMES.fullmatch(path.name) or Receipt.parse(path.name) or has_data_key:
        return "is data and not a result"
    folders = {*path.absolute().parents, *path.resolve().parents}
    for input_path in inputs:
        if os.path.isdir(input_path) and any(_same_file(folder, input_path) for folder in folders):
            return f"is part of the input {input_path}"
    if path.suffix.lower() == ".json" or (content and not path.suffix):
        return None
    return "is not an earlier result"


def _read_json_object(path: Path) -> dict[str, Any]:
    try:
        return dict(orjson.loads(path.read_bytes()))
    except orjson.JSONDecodeError:
        return {}


def _is_result(content: dict[str, Any]) -> bool:
    """Return whether one of synthgen's commands wrote this JSON object for --json."""
    if "urdf" in map(str.lower, content):  # A frames.json may hold any other keys too.
        return False
    # `calibrate` and `locate` write lists of cameras or frames, which are known by a key of their first entry.
    for list_name, key in (("cameras", "agree"), ("frames", "camera_from_part"), ("frames", "why_not")):
        match content.get(list_name):
            case [dict() as first, *_] if key in first and "depth" not in first:
                return True
    return any(keys <= content.keys() for keys in _RESULT_KEYS)
