"""`synthgen export`."""

import re
from pathlib import Path

import click

from synthgen.cli.options import robot_option
from synthgen.errors import InputError
from synthgen.formats.interrupts import remember_interrupts


def _parse_bop_ids(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[int]]:
    numbers = {}
    for text in given:
        match = re.fullmatch(r"(.+)=([1-9]\d{0,5}(?:,[1-9]\d{0,5})*)", text)
        if not match:
            raise click.BadParameter(f"expected an object's name and a number from 1, such as part=5, not '{text}'.")
        numbers[match[1]] = [int(number) for number in match[2].split(",")]
    return numbers


@click.command()
@click.argument("dataset", metavar="DIR|URL|RUN")
@click.option(
    "--format", "kind", type=click.Choice(["bop", "coco", "unloc", "challenge", "parquet", "onnx"]), required=True
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    help="A new or empty folder; for Parquet and ONNX, a new file.",
)
@click.option("--partial", is_flag=True, help="Export the finished shards of an incomplete dataset.")
@click.option("--meshes", type=click.Path(file_okay=False, path_type=Path), help="BOP: where the meshes have moved.")
@click.option(
    "--bop-id",
    "bop_ids",
    metavar="NAME=N[,N...]",
    multiple=True,
    callback=_parse_bop_ids,
    help="BOP: an object's number, or one for each of its shapes.",
)
@robot_option
@click.option("--split", type=click.Choice(["train", "validation"]), help="The challenge: only this one.")
def export(
    dataset: str,
    kind: str,
    out: Path,
    partial: bool,
    meshes: Path | None,
    bop_ids: dict[str, list[int]],
    robot: Path | None,
    split: str | None,
) -> None:
    """Write a dataset in another format, its labels as one Parquet table, or a trained network as ONNX.

    BOP and COCO need the mask pass. `challenge` is the Articulated Object Challenge's layout, or with
    --out NAME.tgz a submission of the true poses. For ONNX, shipped:coarse, shipped:tool and shipped:fine name the
    shipped weights.
    """
    if (split or robot) and kind != "challenge":
        raise InputError("--split and --robot are for --format challenge.")
    if (meshes or bop_ids) and kind != "bop":
        raise InputError("--meshes and --bop-id are for --format bop.")
    if partial and kind == "onnx":
        raise InputError("--partial is for datasets, and --format onnx is for a trained network.")
    # The imports are inside the block, since that is where libraries most often swallow a Ctrl-C.
    with remember_interrupts():
        if kind == "onnx":
            _export_network(dataset, out)
            return
        if kind == "bop":
            from synthgen.formats.bop_writer import export_bop

            count = export_bop(dataset, out, meshes, partial, bop_ids)
        elif kind == "unloc":
            from synthgen.formats.unloc import export_unloc

            count = export_unloc(dataset, out, partial)
        elif kind == "challenge":
            from synthgen.formats.challenge_writer import export_challenge

            count = export_challenge(dataset, out, robot, split, partial)
        elif kind == "parquet":
            from synthgen.formats.parquet import export_parquet

            count = export_parquet(dataset, out, partial)
        else:
            from synthgen.formats.coco import export_coco

            count = export_coco(dataset, out, partial)
    click.echo(f"Wrote {count:,} samples to {out}.")


def _export_network(run: str, out: Path) -> None:
    from synthgen.errors import require_train_extra
    from synthgen.methods.registry import method_of_weights

    require_train_extra("torch")
    method_of_weights(run).export_onnx(run, out)
    click.echo(f"Wrote {out}. In onnxruntime it agrees with PyTorch.")
