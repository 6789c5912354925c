"""What `synthgen locate` and `synthgen calibrate` do, with any method, for files on a disk."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from synthgen.errors import InputError, require_train_extra
from synthgen.files import write_json
from synthgen.formats.ros.bag import is_bag, is_recording
from synthgen.geometry.planar import Pose
from synthgen.methods.interface import CALIBRATION_PICTURE, LOCATED_PICTURE, Answer, File, Method, Request, file_names
from synthgen.methods.registry import METHODS, method_to_run
from synthgen.methods.text import HOW_TO_TRAIN_RIGID
from synthgen.outputs import check_picture, clear_json, write_picture

CameraFiles = File | Mapping[str, File] | Mapping[str | None, File]

_NEEDS_MODEL = (
    f"Give one --model to search these images with. {HOW_TO_TRAIN_RIGID} "
    "For a jointed object, give one such as shipped:laptop. "
    "For the block, the dense method needs each photograph's joint values: give a frames.json."
)


def locate_files(
    files: File | Sequence[File],
    models: File | Sequence[File] = (),
    *,
    method: str | None = None,
    tool: tuple[float, float, float] | None = None,
    depth: File | None = None,
    depth_scale: float | None = None,
    intrinsics: tuple[float, float, float, float] | None = None,
    camera: CameraFiles | None = None,
    rectified: bool = False,
    present: bool = False,
    json_file: File | None = None,
    out: File | None = None,
    device: str = "auto",
) -> Answer:
    """Do what `synthgen locate` does with photographs, folders of them or a frames.json, and return the answer.

    `tool` is the clamp's x, y and heading, in metres and radians. `camera` is a camera file, or several by the
    cameras' names. The other options are the command's. The answer's data and picture are written to `json_file` and
    `out`, if those are given. If nothing is found, its `failure` says why.
    """
    paths = tuple(map(Path, file_names(files)))
    sources = file_names(models)
    camera_files = _camera_files(camera)
    if json_file:
        clear_json(json_file, [*paths, *sources, *camera_files.values()])
    has_frames_file = any(path.suffix.lower() == ".json" for path in paths)
    if not paths or (has_frames_file and (len(paths) > 1 or tool)):
        raise InputError("Give either one frames.json, or images with or without --tool.")
    if any(map(is_recording, paths)):
        raise InputError("Only `calibrate` reads a bag. Give `locate` images, or a frames.json.")
    if camera and intrinsics:
        raise InputError("Give either --camera or --intrinsics.")

    options = {"tool": tool, "depth": depth, "intrinsics": intrinsics, "present": present}
    options |= {"camera": bool(camera), "rectified": rectified}
    given = {name for name, value in options.items() if value}
    fitting = [each for each in METHODS if given <= set(each.options)]
    chosen = method_to_run(method, sources, fitting or METHODS)
    estimator = _estimator(chosen, method)
    if unused := given - set(chosen.options):
        raise InputError(f"--{min(unused)} does nothing with --method {estimator}. Leave it out, or change --model.")
    folders = [path for path in file_names(paths) + file_names(depth or ()) if os.path.isdir(path)]
    if not sources and not method and not has_frames_file and (camera or intrinsics or depth or folders):
        raise InputError(_NEEDS_MODEL)
    if folders and not chosen.reads_folders:
        raise InputError(f"{folders[0]} is a folder, and --method {estimator} reads none. Give its files.")
    request = Request(
        paths,
        sources,
        estimator,
        device,
        frames_file=paths[0] if has_frames_file else None,
        tool=Pose(*tool) if tool else None,
        depth=Path(depth) if depth else None,
        depth_scale=depth_scale,
        intrinsics=intrinsics,
        present=present,
        camera_files=camera_files,
        rectified=rectified,
    )
    return _run(chosen, chosen.locate, request, json_file, out, LOCATED_PICTURE)


def calibrate_file(
    frames: File | Sequence[File],
    model: File | None = None,
    *,
    camera: CameraFiles | None = None,
    rectified: bool = False,
    robot: File | None = None,
    topics: str | Sequence[str] = (),
    max_frames: int | None = None,
    json_file: File | None = None,
    export: File | None = None,
    out: File | None = None,
    device: str = "auto",
) -> Answer:
    """Do what `synthgen calibrate` does with a frames.json or a bag, and return the answer, as `locate_files` does.

    A bag may be split over several files. The cameras' files for ROS are written into the folder `export`.
    """
    paths = tuple(map(Path, file_names(frames)))
    sources = file_names(model or ())
    camera_files = _camera_files(camera)
    inputs: list[File] = [*paths, *sources, *camera_files.values(), *file_names(robot or ())]
    if json_file:
        clear_json(json_file, inputs)
    has_frames_file = not all(map(is_bag, paths))
    if not paths or (has_frames_file and len(paths) > 1):
        raise InputError("Give either one frames.json, or the files of one bag.")
    if has_frames_file and (topics or max_frames):
        raise InputError(f"--topic and --max-frames choose from a bag, and {paths[0]} is none.")
    if max_frames is not None and max_frames < 1:
        raise InputError(f"--max-frames must be 1 or more, not {max_frames}.")

    chosen = method_to_run(None, sources, [each for each in METHODS if each.calibrates])
    request = Request(
        paths,
        sources,
        _estimator(chosen, None),
        device,
        frames_file=paths[0] if has_frames_file else None,
        camera_files=camera_files,
        rectified=rectified,
        robot=os.fspath(robot) if robot else None,
        topics=file_names(topics),
        max_frames=max_frames,
    )
    if not export:
        return _run(chosen, chosen.calibrate, request, json_file, out, CALIBRATION_PICTURE)

    from synthgen.formats.ros.exports import clear_exports, write_exports

    clear_exports(export, [*inputs, *chosen.input_files(request)])
    answer = _run(chosen, chosen.calibrate, request, json_file, out, CALIBRATION_PICTURE)
    return replace(answer, exported=write_exports(export, answer.data["cameras"]))


def _run(
    method: Method,
    command: Callable[[Request], Answer],
    request: Request,
    json_file: File | None,
    out: File | None,
    default_picture: str,
) -> Answer:
    with _recorded_warnings() as messages:
        inputs = [*method.input_files(request), *request.camera_files.values()]
        if out:
            check_picture(out, inputs, default_picture)
        require_train_extra("torch")
        # Starting a GPU takes longer than a CPU needs for one answer.
        answer = command(replace(request, device="cpu") if request.device == "auto" else request)
        for message in [*answer.warnings, *answer.data.get("warnings", ())]:
            warnings.warn(message, stacklevel=3)
    answer = replace(answer, data=answer.data | {"warnings": messages}, warnings=messages)
    if json_file:
        write_json(Path(json_file), answer.data)
    if out:
        write_picture(out, answer.picture, default_picture)
    return answer


@contextlib.contextmanager
def _recorded_warnings() -> Iterator[list[str]]:
    """Yield a list that holds the text of each warning in the block, once it ends. Each is then given, once."""
    messages: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            # The result holds our own warnings even if the caller hides them, or has seen them before.
            warnings.simplefilter("always", UserWarning)
            yield messages
    finally:
        for warning in caught:
            if str(warning.message) not in messages:
                messages.append(str(warning.message))
                warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def _camera_files(camera: CameraFiles | None) -> dict[str | None, Path]:
    if isinstance(camera, Mapping):
        return {None if name is None else str(name): Path(file) for name, file in camera.items()}
    return {None: Path(camera)} if camera else {}


def _estimator(method: Method, name: str | None) -> str:
    return name if name in method.estimators else next(iter(method.estimators))
