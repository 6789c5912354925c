"""The images that a request names: in files, in folders or in a frames.json, each with its depth and its lens."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from synthgen.errors import InputError
from synthgen.formats.frames import ImageFrame, camera_of_options, read_image_frames
from synthgen.images import PHOTO_SUFFIXES, open_image
from synthgen.methods.inputs import with_known_lenses
from synthgen.methods.interface import Request
from synthgen.methods.text import HOW_TO_TRAIN_RIGID
from synthgen.outputs import is_drawn_by_synthgen


def requested_frames(request: Request) -> list[ImageFrame]:
    """Return the frames to search. Raise if the request is incomplete, or if one of the files is no image."""
    if len(request.models) != 1:
        raise InputError(f"For rigid objects, give one --model. {HOW_TO_TRAIN_RIGID}")
    if request.frames_file and request.depth:
        raise InputError("A frames.json names each frame's `depth`. Leave out --depth.")
    if request.frames_file:
        frames = read_image_frames(request.frames_file, request.camera_options)
    else:
        images = [image for path in request.files for image in (_images_in(path) if path.is_dir() else [path])]
        camera = camera_of_options(request.camera_options)
        depths = _depths_of(images, request.depth)
        frames = [ImageFrame(image, depth, camera) for image, depth in zip(images, depths, strict=True)]

    # Reading the headers is quick, and a stray file then stops the command before the first image is searched.
    for frame in frames:
        for file in filter(None, [frame.image, frame.depth]):
            with open_image(file):
                pass
    return with_known_lenses(frames, request.intrinsics)


def _images_in(folder: Path) -> list[Path]:
    """Return the images in a folder by name, without hidden files, subfolders or the pictures of earlier answers."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    images = [path for path in entries if path.suffix.lower() in PHOTO_SUFFIXES and not path.is_dir()]
    images = [path for path in images if not is_drawn_by_synthgen(path)]
    if not images:
        subfolders = [path.name for path in entries if path.is_dir()]
        hint = f" Its subfolders, such as {subfolders[0]}, are not searched." if subfolders else ""
        raise InputError(f"{folder} holds no image whose name ends in one of {', '.join(PHOTO_SUFFIXES)}.{hint}")
    return images


def _depths_of(images: Sequence[Path], depth: Path | None) -> Sequence[Path | None]:
    """Return each image's depth image. In a folder, that is the one whose name differs at most in its suffix."""
    if depth is None:
        return [None] * len(images)
    if not depth.is_dir():
        if len(images) > 1:
            raise InputError(
                f"{depth} is the depth of one image, and there are {len(images)}. "
                "Give --depth a folder whose files are named as the images are, or give a frames.json."
            )
        return [depth]

    files_by_stem = defaultdict(list)
    for file in _images_in(depth):
        files_by_stem[file.stem].append(file)
    image_by_stem: dict[str, Path] = {}
    depths = []
    for image in images:
        namesake = image_by_stem.setdefault(image.stem, image)
        if namesake != image:
            raise InputError(f"{namesake} and {image} would share one depth in {depth}. Give a frames.json.")
        matches = [file for file in files_by_stem[image.stem] if not file.samefile(image)]
        if len(matches) != 1:
            raise InputError(f"{depth} must hold one depth image named {image.stem}.*, and holds {len(matches)}.")
        depths.append(matches[0])
    return depths
