"""The parts of a preset that describe textures, materials and light."""

from typing import Annotated, Literal

from pydantic import Field

from synthgen.spec.values import (
    Folder,
    NonNegative,
    Number,
    Positive,
    Section,
    Share,
    Whole,
    brackets_optional,
    constant,
    in_range,
    uniform,
)

Temperature = Annotated[Number, in_range(1500, 20000)]
Families = Literal["training", "indoor", "dirt", "printed", "packaging", "worktops", "desks", "worn"]
Finish = Literal["steel", "black_steel", "aluminium", "brass", "plastic", "rubber", "glass", "texture"]
Surface = Literal["machined", "brushed", "cast", "smooth"]

# What is drawn from for each finish, unless the material has a `surface`.
USUAL_SURFACES: dict[str, tuple[Surface, ...]] = {
    "steel": ("machined", "machined", "brushed", "cast"),
    "black_steel": ("machined", "cast"),
    "aluminium": ("machined", "machined", "brushed", "cast"),
    "brass": ("machined", "brushed"),
    "plastic": ("smooth",),
    "rubber": ("smooth",),
    "glass": ("smooth",),
    "texture": (),
}


class Textures(Section):
    """The textures that materials draw from."""

    stream = "Textures"

    folder: Folder | None = None
    """Photographs or PBR materials to use in place of the generated textures."""
    count: Whole = Field(96, ge=1, le=10000)
    """How many textures to generate."""
    seed: Whole = Field(0, ge=0)
    families: Families = "training"
    """`indoor` and `dirt` are kept for benchmarks: they are made in other ways than any `training` texture."""
    plain_scenes: Share = constant(0)
    """The share of scenes in which every surface is nearly plain."""
    low_contrast_scenes: Share = constant(0)
    """The share of scenes in which every surface is nearly plain and of nearly the same colour."""


class Material(Section):
    """A surface's colour is `brightness * tint * mix(plain colour, texture, contrast)`."""

    stream = "Material"

    finish: Annotated[tuple[Finish, ...], brackets_optional(str)] = ()
    """What the part is made of, or a list from which one is drawn. `texture` stands for no finish.
    A file that has colours still keeps them as `keep` and `jitter` say. Copies of one file share a finish."""
    surface: Annotated[tuple[Surface, ...], brackets_optional(str)] = ()
    """The marks on a finish, or a list from which one is drawn. By default, those that are usual for it."""
    folder: Folder | None = None
    """Photographs or PBR materials for this material alone, in place of `textures`."""
    families: Families | None = None
    """Generated textures for this material alone. `folder` and `textures.folder` replace them."""
    tile_m: Positive = constant(0.5)
    """The side of one repeat of the texture."""
    rotation_deg: Number = uniform(0, 360)
    contrast: Share = constant(1)
    hue_deg: Number = uniform(0, 360)
    """The hue of the plain colour: 0 is red, 120 green, 240 blue."""
    saturation: Share = uniform(0, 0.6)
    """The saturation of the plain colour."""
    value: Share = uniform(0.25, 0.95)
    """The value of the plain colour, as in HSV."""
    tint: Share = constant(0)
    """How far a random hue colours the surface."""
    brightness: NonNegative = constant(1)
    specular: Share = constant(0.2)
    roughness: Annotated[Number, in_range(0.1, 1)] = constant(0.5)
    metallic: Share = constant(0)
    relief: Annotated[Number, in_range(0, 4)] = constant(1)
    """The strength of a normal map."""
    each_link: Share = constant(0)
    """The chance that each link, or each copy of an object, has a material of its own."""
    keep: Share = constant(0)
    """The chance that a model keeps the colours and textures of its file."""
    jitter: Share = constant(0)
    """The chance that it keeps them, changed by `tint` and `brightness`."""


class Light(Section):
    """A light. Its direction, strength and softness are what they are in the middle of the objects."""

    stream = "Light"

    kind: Literal["distant", "point", "area"] = "distant"
    """A point light shines all around, and an area light is a square that faces the objects."""
    distance_m: Positive = Number(uniform=(0.6, 1.5), times="object_size")
    """Of a point or an area light. The nearer it is, the more its light varies across the scene."""
    azimuth_deg: Number = uniform(0, 360)
    elevation_deg: Annotated[Number, in_range(5, 90)]
    temperature_k: Temperature = constant(6500)
    strength: NonNegative
    """At 1, a white surface that faces the light comes out white."""
    softness_deg: Annotated[Number, in_range(0, 45)] = constant(2)
    """The light's angular diameter."""


class Ambient(Section):
    """The light that comes from all around."""

    stream = "Ambient"

    strength: NonNegative
    temperature_k: Temperature = constant(6500)
    hdri: Folder | None = None
    """Cycles only: a folder of .hdr or .exr panoramas, in place of Blender's own."""


class Raster(Section):
    """Settings of the raster engine."""

    mesh_error_px: float = Field(0.5, ge=0, le=10)
    """How far a simplified mesh may be from the full one in the colour image. With 0, the full one is drawn."""
    contact_shading: float = Field(0, ge=0, le=1)
    """How much darker it gets where parts shut out the light from all around, as in a pile. 1 is about as in Cycles."""


class Cycles(Section):
    """Settings of the Cycles engine."""

    samples: Whole = Field(3, ge=1, le=65536)
    """Paths for each pixel, before denoising."""


class Backgrounds(Section):
    """Pictures that are shown behind the scene."""

    stream = "Backgrounds"

    folder: Folder | None = None
    """Photographs shown in place of the walls, and of the floor if there is a table."""
    painted: Whole = Field(0, ge=0, le=100_000)
    """Without a folder: how many pictures of crowded rooms to paint, from `textures.seed`, and show instead."""
    share: Share = constant(1)
    """The share of scenes that have one."""
