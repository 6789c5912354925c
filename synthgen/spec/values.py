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


def problem(message: str, *below: str | int) -> PydanticCustomError:
    """A validation error, about the key `below` the value being validated if one is given."""
    return PydanticCustomError("preset", "{message}", {"message": message, "below": below})


class Section(BaseModel):
    """A frozen mapping that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    # A section whose numbers are drawn names their random streams. Changing that name would change every scene.
    stream: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                hint = "Put a space after the colon." if ":" in key else suggest(key, cls.model_fields)
                raise problem(f"unknown key. {hint}", key)
        if isinstance(data, dict):  # `key: null`, or a section with nothing in it, means the default
            return {
                key: value for key, value in data.items() if value is not None or not _is_optional_section(cls, key)
            }
        return data


def _is_optional_section(model: type[BaseModel], key: str) -> bool:
    default = model.model_fields[key].get_default(call_default_factory=True)
    return isinstance(default, Section | dict | tuple) and not isinstance(default, Number)


def _pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise problem("expected [low, high]. Decimals take a point, not a comma.")
    return value


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise problem(f"the range is reversed. Did you mean [{pair[1]:g}, {pair[0]:g}]?")
    return pair


Range = Annotated[tuple[float, float], BeforeValidator(_pair), AfterValidator(_ordered)]


class Normal(Section):
    """A normal distribution, truncated to [min, max]."""

    mean: float
    std: float = Field(gt=0)
    min: float
    max: float

    @model_validator(mode="after")
    def _has_mass(self) -> Self:
        if self.min >= self.max:
            raise problem(f"the range is reversed or empty: min is {self.min:g} and max is {self.max:g}.")
        if not self.min - 5 * self.std < self.mean < self.max + 5 * self.std:
            raise problem("[min, max] lies more than five standard deviations from the mean.")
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
    times: Literal["robot_size"] | None = None
    """Multiply by the arm's length over scene.robot.reference_length_m: 1 for the IRB120."""

    @model_validator(mode="before")
    @classmethod
    def _bare_constant(cls, data: Any) -> Any:
        if isinstance(data, list):
            items = ", ".join(map(str, data))
            raise problem(f"a list is ambiguous. Write {{uniform: [{items}]}} or {{choice: [{items}]}}.")
        return data if isinstance(data, dict | Number) else {"constant": data}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in DISTRIBUTIONS) != 1:
            raise problem(f"give a number, or exactly one of {', '.join(DISTRIBUTIONS)}.")
        if self.log_uniform and self.log_uniform[0] <= 0:
            raise problem("both ends must be above zero.", "log_uniform")
        if self.weights is not None and (len(self.weights) != len(self.choice or ()) or not any(self.weights)):
            raise problem("give one weight for each choice, not all zero.", "weights")
        return self

    @model_serializer(mode="wrap")
    def _as_typed(self, serialize: Any) -> Any:
        given = {key: value for key, value in serialize(self).items() if value is not None}
        return given["constant"] if given.keys() == {"constant"} else given

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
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

    def quantile(self, u: np.ndarray) -> np.ndarray:
        """The values, before `times`, that uniform draws in (0, 1) stand for."""
        low, high = self.support
        if self.log_uniform:
            return low * (high / low) ** u
        if self.normal:
            from scipy.special import ndtr, ndtri

            mean, std = self.normal.mean, self.normal.std
            first, last = ndtr((low - mean) / std), ndtr((high - mean) / std)
            return np.clip(mean + std * ndtri(first + u * (last - first)), low, high)
        if self.choice:
            cumulative = np.cumsum(self.weights or [1.0] * len(self.choice))
            return np.array(self.choice)[np.searchsorted(cumulative, u * cumulative[-1], side="right")]
        return low + u * (high - low)


def constant(value: float) -> Number:
    return Number(constant=value)


def uniform(low: float, high: float) -> Number:
    return Number(uniform=(low, high))


def within(low: float, high: float = np.inf) -> AfterValidator:
    """Holds every value of a distribution to [low, high]."""

    def check(number: Number) -> Number:
        for value in number.support:
            if not low <= value <= high:
                allowed = f"at least {low:g}" if high == np.inf else f"between {low:g} and {high:g}"
                raise problem(f"must be {allowed}, but can be {value:g}.")
        return number

    return AfterValidator(check)


Positive = Annotated[Number, within(1e-6)]
NonNegative = Annotated[Number, within(0)]
Share = Annotated[Number, within(0, 1)]


def whole(value: Any) -> Any:
    """Lets a whole number be typed as `6e5`."""
    try:
        number = Decimal(value) if isinstance(value, str) else None
    except InvalidOperation:
        return value
    return int(number) if number and number.is_finite() and abs(number) < 1e20 and number % 1 == 0 else value


Whole = Annotated[int, BeforeValidator(whole)]


def existing(value: str, folder: bool = False) -> str:
    """The absolute form of a path, which is relative to the file that it was typed in."""
    path = (getattr(value, "folder", Path.cwd()) / os.path.expanduser(value)).resolve()
    kind = "folder" if folder else "file"
    if path.is_dir() if folder else path.is_file():
        return str(path)
    if path.exists():
        raise problem(f"{path} is not a {kind}.")
    beside = sorted(p.name for p in path.parent.glob("*") if p.is_dir() == folder)
    raise problem(f"no such {kind}: {path}. {suggest(path.name, beside) if beside else ''}")


def name_or_file(*names: str) -> BeforeValidator:
    """Accepts one of the built-in `names`, or the path of a file."""

    def check(value: Any) -> Any:
        if not isinstance(value, str) or value in names:
            return value
        if not Path(value).suffix and "/" not in value:
            raise problem(f"'{value}' is neither a file nor a built-in name. {suggest(value, names)}")
        return existing(value)

    return BeforeValidator(check)


Folder = Annotated[str, BeforeValidator(lambda v: existing(v, folder=True) if isinstance(v, str) else v)]


def listed(value: Any) -> Any:
    """Lets a list of one be typed without its brackets."""
    return [value] if isinstance(value, str) else value
