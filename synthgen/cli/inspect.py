"""`synthgen inspect`."""

from pathlib import Path

import click

from synthgen.cli.options import OutputFile


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--out", type=OutputFile(".html", ".htm"), default="report.html", show_default=True)
def inspect(dataset: str, out: Path) -> None:
    """Write one HTML page about a dataset: samples, distributions and rejection rates."""
    from synthgen.viewing.report import inspect_dataset

    inspect_dataset(dataset, out)
    click.echo(f"Wrote {out}.")
