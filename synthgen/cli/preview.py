"""`synthgen preview`."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from synthgen.cli.scene_options import scene_options
from synthgen.errors import InputError

if TYPE_CHECKING:
    from synthgen.spec.model import Spec

_PICTURE = "sheet.png"


@click.command()
@scene_options
@click.option("--n", type=click.IntRange(1, 400), default=24, show_default=True, help="Scenes to show.")
@click.option("--first", type=click.IntRange(0), default=0, show_default=True, help="The first scene's index.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=_PICTURE, show_default=True)
@click.option("--labels/--no-labels", default=True, help="Draw the labels on the images.")
def preview(spec: "Spec", name: str, job: dict[str, Any], n: int, first: int, out: Path, labels: bool) -> None:
    """Make a contact sheet of a dataset's first scenes, with the labels drawn on.

    With --out NAME.blend, save the --first scene as Cycles has it instead, to open in Blender.
    """
    from synthgen.farm.stream import generate, save_blend
    from synthgen.outputs import PICTURE_FORMATS, check_output, check_picture, write_picture
    from synthgen.viewing.sheet import contact_sheet

    if out.suffix.lower() == ".blend":
        check_output(out)
        save_blend(spec, first, out, job["seed"], job["device"])
    elif out.suffix.lower() in PICTURE_FORMATS:
        check_picture(out, default_name=_PICTURE)
        with contextlib.closing(generate(spec, range(first, first + n), **job)) as samples:  # type: ignore[type-var]
            with _files_opened() as inputs:
                first_sample = next(samples)
            check_picture(out, inputs, _PICTURE)
            sheet = contact_sheet(itertools.chain([first_sample], samples), labels)
        write_picture(out, sheet, _PICTURE)
    else:
        raise InputError(f"--out {out}: the name must end in .png, .jpg, .webp or .blend.")
    click.echo(f"Wrote {out}.")


@contextlib.contextmanager
def _files_opened() -> Iterator[set[str]]:
    """Collects the paths that this process opens in the block.

    Nothing else tells all the pictures that a scene uses: mesh files name their own textures, and trimesh reads them.
    """
    paths: set[str] = set()
    listening = True

    def listen(event: str, arguments: tuple[Any, ...]) -> None:
        if listening and event == "open" and isinstance(arguments[0], str | os.PathLike):
            paths.add(os.fspath(arguments[0]))

    sys.addaudithook(listen)  # Python cannot remove a hook.
    try:
        yield paths
    finally:
        listening = False
