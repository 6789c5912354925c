"""The values that a number of a manifest's spec can take.

Such a number is a constant or a distribution, as plain data. Reading a dataset must not import the spec's models.
"""

from typing import Any

SpecNumber = float | dict[str, Any]
_SIZE_DECIMALS = 6  # Values that agree this far are the same, whatever rounding the robot's size brought.


def extreme_values(number: SpecNumber, robot_size: float = 1.0) -> list[float]:
    """Return the ends of a number's range, or all of its choices. `robot_size` scales one that is relative to it."""
    if not isinstance(number, dict):
        return [number]
    if "normal" in number:
        values = [number["normal"]["min"], number["normal"]["max"]]
    else:
        values = number.get("uniform") or number.get("log_uniform") or number.get("choice") or [number["constant"]]
    if "times" in number:
        return [value * robot_size for value in values]
    return list(values)


def discrete_values(number: SpecNumber, robot_size: float) -> set[float]:
    """Return the values that a number takes again and again. A continuous distribution has none."""
    values = {round(value, _SIZE_DECIMALS) for value in extreme_values(number, robot_size)}
    is_choice = isinstance(number, dict) and "choice" in number
    return values if is_choice or len(values) == 1 else set()


def scene_scale(manifest: dict[str, Any]) -> float:
    """Return the size of a dataset's work around the tool, relative to the paper's.

    It is the robot's size if the tip's height or the first object's size follows that. In release 0.1.0 neither did.
    """
    spec = manifest["spec"]
    numbers = [spec["robot"]["tool_down"]["height_mm"]]
    first_object: dict[str, Any] = next(iter(spec["objects"].values()), {})
    numbers += (first_object.get("size_mm") or {}).values()
    follows_robot = any(isinstance(number, dict) and "times" in number for number in numbers)
    return manifest["robot_size"] if follows_robot else 1.0
