"""The kinds of value in a preset: sections, distributions, counts and paths."""

import os
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_serializer,
    model_validator,
)
from pydantic_core import PydanticCustomError

from synthgen.errors import suggest
from synthgen.spec.tree import DISTRIBUTIONS

PRESET_ERROR = "preset"  # Pydantic's type for our own errors, whose messages are shown as they are.
_MAX_STDS_FROM_MEAN = 5  # A range further out holds less than a millionth of a normal, and is surely a mistake.
_QUANTILES = np.linspace(0.05, 0.95, 10)  # A distribution's values at these are averaged to estimate its mean.
_MAX_WHOLE = 1e20  # This keeps `1e999999` from becoming an integer of a million digits.


def validation_error(message: str, *below: str | int) -> PydanticCustomError:
    """Return a validation error to raise. `below` is the path from the value being validated to the key at fault."""
    return PydanticCustomError(PRESET_ERROR, "{message}", {"message": message, "below": below})


class Section(BaseModel):
    """A frozen mapping that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    # A section whose numbers are drawn names their random streams. Changing that name would change every scene.
    stream: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {}
        for key, value in data.items():
            if key not in cls.model_fields:
                hint = "Put a space after the colon." if ":" in key else suggest(key, cls.model_fields)
                raise validation_error(f"unknown key. {hint}", key)
            # `key: null`, or a section with nothing in it, means the default.
            if value is not None or not _is_optional_section(cls, key):
                given[key] = value
        return given


def _is_optional_section(model: type[BaseModel], key: str) -> bool:
    default = model.model_fields[key].get_default(call_default_factory=True)
    return isinstance(default, Section | dict | tuple) and not isinstance(default, Number)


def _check_is_pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise validation_error("expected [low, high]. Decimals take a point, not a comma.")
    return value


def _check_is_ordered(pair: tuple[float, float]) -> tuple[float, float]:
    low, high = pair
    if low > high:
        raise validation_error(f"the range is reversed. Did you mean [{high:g}, {low:g}]?")
    return pair


Range = Annotated[tuple[float, float], BeforeValidator(_check_is_pair), AfterValidator(_check_is_ordered)]


class Normal(Section):
    """A normal distribution, truncated to [min, max]."""

    mean: float
    std: float = Field(gt=0)
    min: float
    max: float

    @model_validator(mode="after")
    def _has_mass(self) -> Self:
        if self.min >= self.max:
            raise validation_error(f"the range is reversed or empty: min is {self.min:g} and max is {self.max:g}.")
        margin = _MAX_STDS_FROM_MEAN * self.std
        if not self.min - margin < self.mean < self.max + margin:
            raise validation_error("[min, max] lies more than five standard deviations from the mean.")
        return self


class Number(Section):
    """A constant, or a distribution that is drawn from anew for every scene."""

    constant: float | None = None
    uniform: Range | None = None
    log_uniform: Range | None = None
    normal: Normal | None = None
    choice: Annotated[tuple[float, ...], Field(min_length=1)] | None = None
    weights: tuple[Annotated[float, Field(ge=0)], ...] | None = None
    """One for each choice. Without them the choices are equally likely."""
    times: Literal["robot_size", "object_size"] | None = None
    """`robot_size` multiplies by the arm's length over scene.robot.reference_length_m, which is 1 for the IRB120.
    `object_size` multiplies by the typical diagonal of the scene's objects over 100 mm."""
    at_least: float | None = None
    """With `times`: the product never falls below this."""

    @model_validator(mode="before")
    @classmethod
    def _bare_constant(cls, data: Any) -> Any:
        if isinstance(data, list):
            items = ", ".join(map(str, data))
            raise validation_error(f"a list is ambiguous. Write {{uniform: [{items}]}} or {{choice: [{items}]}}.")
        return data if isinstance(data, dict | Number) else {"constant": data}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds_given = [kind for kind in DISTRIBUTIONS if getattr(self, kind) is not None]
        if len(kinds_given) != 1:
            raise validation_error(f"give a number, or exactly one of {', '.join(DISTRIBUTIONS)}.")
        if self.log_uniform and self.log_uniform[0] <= 0:
            raise validation_error("both ends must be above zero.", "log_uniform")
        if self.weights is not None and (len(self.weights) != len(self.choice or ()) or not any(self.weights)):
            raise validation_error("give one weight for each choice, not all zero.", "weights")
        if self.at_least is not None and (self.times is None or self.at_least > self.support[0]):
            raise validation_error("goes with `times`, and may not exceed the lowest value before it.", "at_least")
        return self

    @model_serializer(mode="wrap")
    def _as_typed(self, serialize: Any) -> Any:
        """Write only the keys that are set, and a constant as a bare number."""
        given = {key: value for key, value in serialize(self).items() if value is not None}
        return given["constant"] if given.keys() == {"constant"} else given

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        """Let the JSON Schema accept a bare number too."""
        schema = handler(core_schema)
        handler.resolve_ref_schema(schema)["type"] = ["number", "object"]
        return schema

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and the highest value, before `times`."""
        if self.normal:
            return self.normal.min, self.normal.max
        values = self.uniform or self.log_uniform or self.choice or (self.constant or 0.0,)
        return min(values), max(values)

    def mean(self, robot_size: float = 1.0) -> float:
        """Return an estimate of the mean, for a robot of this size and for objects of size 1."""
        mean = float(self.quantile(_QUANTILES).mean()) if self.constant is None else self.constant
        return mean * robot_size if self.times == "robot_size" else mean

    def quantile(self, u: np.ndarray) -> np.ndarray:
        """Map uniform draws in (0, 1) to values, before `times`, through the inverse of the distribution function."""
        low, high = self.support
        if self.log_uniform:
            return low * (high / low) ** u
        if self.normal:
            from scipy.special import ndtr, ndtri

            mean = self.normal.mean
            std = self.normal.std
            cdf_low = ndtr((low - mean) / std)
            cdf_high = ndtr((high - mean) / std)
            standard_scores = ndtri(cdf_low + u * (cdf_high - cdf_low))
            return np.clip(mean + std * standard_scores, low, high)
        if self.choice:
            cumulative = np.cumsum(self.weights or [1.0] * len(self.choice))
            chosen = np.searchsorted(cumulative, u * cumulative[-1], side="right")
            return np.array(self.choice)[chosen]
        return low + u * (high - low)


def constant(value: float) -> Number:
    """Return a Number that is always `value`."""
    return Number(constant=value)


def uniform(low: float, high: float) -> Number:
    """Return a Number that is drawn uniformly from [low, high]."""
    return Number(uniform=(low, high))


def in_range(low: float, high: float = np.inf) -> AfterValidator:
    """Return a validator that refuses a Number which can take a value outside [low, high]."""

    def check(number: Number) -> Number:
        for value in number.support:
            if not low <= value <= high:
                allowed = f"at least {low:g}" if high == np.inf else f"between {low:g} and {high:g}"
                raise validation_error(f"must be {allowed}, but can be {value:g}.")
        return number

    return AfterValidator(check)


Positive = Annotated[Number, in_range(1e-6)]
NonNegative = Annotated[Number, in_range(0)]
Share = Annotated[Number, in_range(0, 1)]


def parse_whole_number(value: Any) -> Any:
    """Convert text such as `6e5` to an int if it is a whole number other than zero. Return anything else unchanged."""
    if not isinstance(value, str):
        return value
    try:
        number = Decimal(value)
    except InvalidOperation:
        return value
    if number and number.is_finite() and abs(number) < _MAX_WHOLE and number % 1 == 0:
        return int(number)
    return value


Whole = Annotated[int, BeforeValidator(parse_whole_number)]


class NamedPath(str):
    """An absolute path whose last part names something, and so stays as it is even if it is a symbolic link."""


def _existing_path(value: str, is_folder: bool = False) -> str:
    """Check that a path exists, and make it absolute. It is relative to the file that it was typed in."""
    typed_in = getattr(value, "folder", Path.cwd())
    path = (typed_in / os.path.expanduser(value)).resolve()
    is_right_kind = path.is_dir() if is_folder else path.is_file()
    if is_right_kind and isinstance(value, NamedPath):
        return str(Path(value).parent.resolve() / Path(value).name)
    if is_right_kind:
        return str(path)
    kind = "folder" if is_folder else "file"
    if path.exists():
        raise validation_error(f"{path} is not a {kind}.")
    neighbours = sorted(other.name for other in path.parent.glob("*") if other.is_dir() == is_folder)
    hint = suggest(path.name, neighbours) if neighbours else ""
    raise validation_error(f"no such {kind}: {path}. {hint}")


def name_or_file(*names: str) -> BeforeValidator:
    """Return a validator that accepts one of the built-in `names`, or the path of a file."""

    def check(value: Any) -> Any:
        if not isinstance(value, str) or value in names:
            return value
        if not Path(value).suffix and "/" not in value:
            raise validation_error(f"'{value}' is neither a file nor a built-in name. {suggest(value, names)}")
        return _existing_path(value)

    return BeforeValidator(check)


def _existing_folder(value: Any) -> Any:
    return _existing_path(value, is_folder=True) if isinstance(value, str) else value


Folder = Annotated[str, BeforeValidator(_existing_folder)]


def brackets_optional(*item_types: type) -> BeforeValidator:
    """Return a validator that lets a list of one item, of any of these types, be typed without its brackets."""

    def wrap(value: Any) -> Any:
        return [value] if isinstance(value, item_types) else value

    return BeforeValidator(wrap)
