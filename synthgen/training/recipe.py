"""How a network is built and trained. The fields' names are keys in users' files and in stored weights."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from synthgen.spec.values import Section, Whole, validation_error

PositiveFloat = Annotated[float, Field(gt=0)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
BinnedTarget = Literal["object_in_base", "object_from_tool", "tool_in_image"]  # values of a preset's `labels.target`

_Settings = TypeVar("_Settings", bound=Section)


class NetworkChoice(BaseModel):
    """A `design`, beside a section of settings for each design. Only a design's own method knows what those mean."""

    model_config = ConfigDict(frozen=True, extra="allow")

    design: str

    def settings(self, design: str, kind: type[_Settings]) -> _Settings:
        """Return the section of one design, as the class that its method has for it."""
        return kind.model_validate(getattr(self, design, {}))


class BinSizes(Section):
    """For networks that answer with bins. By default they are the paper's, for the dataset's task."""

    step_mm: PositiveFloat | None = None
    angle_step_deg: Annotated[float, Field(ge=0.5, le=90)] | None = None
    softness: NonNegativeFloat = 0
    """A classifier's targets are Gaussians this many bins wide, which wrap around for the angle."""


class OptimizerSettings(Section):
    kind: Literal["sgd", "adamw", "muon"]
    """Muon takes the hidden weight matrices, and leaves the rest to AdamW."""
    rate: PositiveFloat
    momentum: float = Field(0.9, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 0
    warmup: float = Field(0, ge=0, le=1)
    """The share of the run in which the learning rate rises from zero."""
    decay: float = Field(0, ge=0, le=1)
    """The share of the run in which it falls to zero."""


class Epochs(Section):
    """The paper's schedule: some epochs at the full learning rate, and then some at half of it."""

    full_rate: NonNegativeFloat
    half_rate: NonNegativeFloat = 0

    @property
    def total(self) -> float:
        return self.full_rate + self.half_rate

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if not self.total:
            raise validation_error("full_rate or half_rate must be above zero.")
        return self


class Augmentation(Section):
    """Nothing here mirrors an image, which would change the robot's handedness."""

    color: NonNegativeFloat = 0
    """How far the channels are mixed and scaled."""
    noise: NonNegativeFloat = 0
    """The largest standard deviation of the noise, where 1 is white."""


class Recipe(Section):
    description: str = ""
    network: NetworkChoice
    bins: BinSizes = BinSizes()
    batch_size: Whole = Field(ge=4)
    """Over all ranks together."""
    optimizer: OptimizerSettings
    augmentation: Augmentation = Augmentation()
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` is bf16 where the processor has instructions for it."""
    minutes: PositiveFloat = 30
    """The budget, unless the command or `epochs` gives one."""
    epochs: dict[BinnedTarget, Epochs] = Field(default_factory=dict)
    """By the dataset's `labels.target`. Under another budget, the two stages keep their shares."""
