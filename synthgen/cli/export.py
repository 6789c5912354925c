"""`synthgen export`: writes a dataset in another format, or a trained network as ONNX."""

import re
from pathlib import Path
from typing import Any

import click

from synthgen.cli.options import robot_option
from synthgen.errors import InputError
from synthgen.formats.registry import FORMATS, YOLO_LABELS, YOLO_MIN_VISIBLE, check_options, export_dataset
from synthgen.methods.export_onnx import export_onnx

_BOP_NUMBER = r"[1-9]\d{0,5}"  # BOP's file names have six digits.
_BOP_IDS = re.compile(rf"(?P<name>.+)=(?P<numbers>{_BOP_NUMBER}(?:,{_BOP_NUMBER})*)")


def _parse_bop_ids(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, list[int]] | None:
    """Return the numbers of each object that a `--bop-id` names, or None if the option is not given."""
    bop_ids = {}
    for text in values:
        match = _BOP_IDS.fullmatch(text)
        if not match:
            raise click.BadParameter(f"expected an object's name and a number from 1, such as part=5, not '{text}'.")
        bop_ids[match["name"]] = [int(number) for number in match["numbers"].split(",")]
    return bop_ids or None


@click.command()
@click.argument("dataset", metavar="DIR|URL|RUN")
@click.option("--format", type=click.Choice([*FORMATS, "onnx"]), required=True)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    help="A new or empty folder; for Parquet, and for ONNX of the paper's method, a new file.",
)
@click.option("--partial", is_flag=True, help="Export the finished shards of an incomplete dataset.")
# The rest belong to single formats, and are None unless they are given. `FORMATS` says which format takes which.
@click.option("--meshes", type=click.Path(file_okay=False, path_type=Path), help="BOP: where the meshes have moved.")
@click.option(
    "--bop-id",
    "bop_ids",
    metavar="NAME=N[,N...]",
    multiple=True,
    callback=_parse_bop_ids,
    help="BOP: the number of a class or an object, or one for each of an object's shapes.",
)
@click.option(
    "--labels",
    type=click.Choice(YOLO_LABELS),
    help="YOLO: what a label holds. By default segments, which give boxes too.",
)
@click.option(
    "--min-visible",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help=f"YOLO: leave out an object of which less shows. By default {YOLO_MIN_VISIBLE}.",
)
@robot_option
@click.option("--split", type=click.Choice(["train", "validation"]), help="The challenge: only this one.")
def export(dataset: str, format: str, out: Path, partial: bool, **options: Any) -> None:
    """Write a dataset in another format, its labels as one Parquet table, or a trained network as ONNX.

    BOP, COCO and YOLO need the mask pass. `challenge` is the Articulated Object Challenge's layout, or with
    --out NAME.tgz a submission of the true poses. For ONNX, shipped:coarse, shipped:tool and shipped:fine name the
    shipped weights. A network for rigid objects becomes a folder, with detect.onnx and close_up.onnx.
    """
    if format == "onnx":
        check_options(format, [name for name, value in options.items() if value is not None])
        if partial:
            raise InputError("--partial is for datasets, and --format onnx is for a trained network.")
        files = export_onnx(dataset, out)
        click.echo(f"Wrote {' and '.join(map(str, files))}. In onnxruntime it agrees with PyTorch.")
    else:
        count = export_dataset(dataset, format, out, partial=partial, **options)
        click.echo(f"Wrote {count:,} samples to {out}.")
