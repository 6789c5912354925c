"""The robot that a dataset was rendered with, loaded again from its files."""

from pathlib import Path
from typing import Any

from synthgen.bodies.arm import Arm
from synthgen.bodies.packages import runs_code
from synthgen.errors import InputError
from synthgen.sampling.build import load_arm, robot_digest
from synthgen.spec.load import load_spec


def object_name(manifest: dict[str, Any]) -> str:
    """That of a shipped model, or of the user's file without its suffixes."""
    return Path(manifest["spec"]["scene"]["robot"]["model"]).name.partition(".")[0]


def recorded_arm(manifest: dict[str, Any], robot: Path | None = None, tool: Path | None = None) -> Arm:
    """`robot` and `tool` say where their files are now. A xacro runs code, so only the user may name one."""
    scene = {kind: dict(manifest["spec"]["scene"][kind]) for kind in ("robot", "tool")}
    for kind, given in (("robot", robot), ("tool", tool)):
        path = Path(scene[kind]["model"])
        if given:
            scene[kind]["model"] = str(given)
        elif path.suffix or len(path.parts) > 1:
            if not path.is_file():
                raise InputError(f"The dataset's {kind} is not at {path}. Say where it is with --{kind} FILE.")
            if runs_code(path):
                raise InputError(f"The dataset's {kind} is a xacro, which runs code. To allow it: --{kind} {path}")
    scene["robot"]["packages"] = {name: at for name, at in scene["robot"]["packages"].items() if Path(at).is_dir()}
    arm = load_arm(load_spec("coarse", {"scene.robot": scene["robot"], "scene.tool": scene["tool"]}))
    if robot_digest(arm.body) != manifest["inputs"]["robot"]:
        raise InputError(f"{scene['robot']['model']} or its tool is not as it was when the dataset was rendered.")
    return arm
