"""`synthgen export`."""

from pathlib import Path

import click


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--format", "kind", type=click.Choice(["bop", "coco"]), required=True)
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--meshes", type=click.Path(file_okay=False, path_type=Path), help="BOP: where the meshes have moved.")
def export(dataset: str, kind: str, out: Path, meshes: Path | None) -> None:
    """Write a dataset in another format. It must have been rendered with the mask pass."""
    if kind == "bop":
        from synthgen.formats.bop_writer import export_bop

        count = export_bop(dataset, out, meshes)
    else:
        from synthgen.formats.coco import export_coco

        count = export_coco(dataset, out)
    click.echo(f"Wrote {count:,} images to {out}.")
