"""`synthgen preview`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from synthgen.cli.scene_options import scene_options
from synthgen.viewing import PREVIEW_PICTURE

if TYPE_CHECKING:
    from synthgen.spec.model import Spec


@click.command()
@scene_options
@click.option("--n", type=click.IntRange(1, 400), default=24, show_default=True, help="Scenes to show.")
@click.option("--first", type=click.IntRange(0), default=0, show_default=True, help="The first scene's index.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=PREVIEW_PICTURE, show_default=True)
@click.option("--labels/--no-labels", default=True, help="Draw the labels on the images.")
def preview(spec: "Spec", preset_name: str, out: Path, **options: Any) -> None:
    """Make a contact sheet of a dataset's first scenes, with the labels drawn on.

    Each pile is shown from one of its views; --n 1 shows them all.

    With --out NAME.blend, save the --first scene as Cycles has it instead, to open in Blender.
    """
    from synthgen.viewing.preview import preview_spec

    preview_spec(spec, out, **options)
    click.echo(f"Wrote {out}.")
