"""`synthgen export`."""

from pathlib import Path

import click


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--format", "kind", type=click.Choice(["bop", "coco", "parquet"]), required=True)
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, help="A new or empty folder; for Parquet, a new file."
)
@click.option("--meshes", type=click.Path(file_okay=False, path_type=Path), help="BOP: where the meshes have moved.")
def export(dataset: str, kind: str, out: Path, meshes: Path | None) -> None:
    """Write a dataset as BOP or COCO, which need the mask pass, or its labels as one Parquet table."""
    if kind == "bop":
        from synthgen.formats.bop_writer import export_bop

        count = export_bop(dataset, out, meshes)
    elif kind == "parquet":
        from synthgen.formats.parquet import export_parquet

        count = export_parquet(dataset, out)
    else:
        from synthgen.formats.coco import export_coco

        count = export_coco(dataset, out)
    click.echo(f"Wrote {count:,} samples to {out}.")
