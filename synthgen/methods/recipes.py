"""Loads a recipe, whose `network` section has settings for every method's designs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import create_model

from synthgen.methods.registry import METHODS
from synthgen.spec.load import Override, read_with_overrides, validate_as
from synthgen.spec.presets import RECIPES, find
from synthgen.spec.values import Section
from synthgen.training.recipe import Recipe


def load_recipe(name: str | Path, overrides: Iterable[Override] = ()) -> Recipe:
    """Load and validate a shipped recipe or a YAML file, with `overrides` laid over it."""
    tree = read_with_overrides(name, overrides, RECIPES)
    validated = validate_as(_recipe_of_all_designs(), tree, str(find(name, RECIPES)), "default")
    return Recipe.model_validate(validated.model_dump())


def _recipe_of_all_designs() -> type[Recipe]:
    """A `Recipe` that knows the keys below `network`, so that a mistake in one is reported with its place."""
    settings = {design: kind for method in METHODS for design, kind in method.network_settings().items()}
    fields: dict[str, Any] = {design: (kind, kind()) for design, kind in settings.items()}
    design: dict[str, Any] = {"design": (Literal[tuple(settings)], ...)}
    network = create_model("Network", __base__=Section, **design, **fields)
    return create_model("Recipe", __base__=Recipe, network=(network, ...))
