"""`synthgen inspect`."""

from pathlib import Path

import click

from synthgen.cli.options import ending_in


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--out", type=ending_in(".html", ".htm"), default="report.html", show_default=True)
def inspect(dataset: str, out: Path) -> None:
    """Write one HTML page about a dataset: samples, distributions and rejection rates."""
    from synthgen.files import write_atomically
    from synthgen.outputs import check_output
    from synthgen.viewing.report import report

    check_output(out, [dataset])
    write_atomically(out, report(dataset).encode())
    click.echo(f"Wrote {out}.")
