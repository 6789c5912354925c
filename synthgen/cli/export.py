"""`synthgen export`."""

from pathlib import Path

import click

from synthgen.cli.options import robot_option
from synthgen.errors import InputError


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
@click.option("--meshes", type=click.Path(file_okay=False, path_type=Path), help="BOP: where the meshes have moved.")
@robot_option
@click.option("--split", type=click.Choice(["train", "validation"]), help="The challenge: only this one.")
def export(dataset: str, kind: str, out: Path, meshes: Path | None, robot: Path | None, split: str | None) -> None:
    """Write a dataset in another format, its labels as one Parquet table, or a trained network as ONNX.

    BOP and COCO need the mask pass. `challenge` is the Articulated Object Challenge's layout, or with
    --out NAME.tgz a submission of the true poses. For ONNX, shipped:coarse, shipped:tool and shipped:fine name the
    shipped weights.
    """
    if (split or robot) and kind != "challenge":
        raise InputError("--split and --robot are for --format challenge.")
    if meshes and kind != "bop":
        raise InputError("--meshes is for --format bop.")
    if kind == "onnx":
        from synthgen.learn.model import Model
        from synthgen.learn.portable import export_onnx
        from synthgen.learn.weights import method_of

        if (method := method_of(dataset)) != "bins":
            raise InputError(
                f"Only the paper's networks can be written as ONNX, and {dataset} is for --method {method}."
            )
        export_onnx(Model.load(dataset, "cpu"), out)
        click.echo(f"Wrote {out}. In onnxruntime it agrees with PyTorch.")
        return
    if kind == "bop":
        from synthgen.formats.bop_writer import export_bop

        count = export_bop(dataset, out, meshes)
    elif kind == "unloc":
        from synthgen.formats.unloc import export_unloc

        count = export_unloc(dataset, out)
    elif kind == "challenge":
        from synthgen.formats.challenge_writer import export_challenge

        count = export_challenge(dataset, out, robot, split)
    elif kind == "parquet":
        from synthgen.formats.parquet import export_parquet

        count = export_parquet(dataset, out)
    else:
        from synthgen.formats.coco import export_coco

        count = export_coco(dataset, out)
    click.echo(f"Wrote {count:,} samples to {out}.")
