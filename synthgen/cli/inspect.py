"""`synthgen inspect`."""

from pathlib import Path

import click

from synthgen.errors import InputError


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default="report.html", show_default=True)
def inspect(dataset: str, out: Path) -> None:
    """Write one HTML page about a dataset: samples, distributions and rejection rates."""
    from synthgen.files import write_atomically
    from synthgen.viewing.report import report

    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: the name must end in .html.")
    write_atomically(out, report(dataset).encode())
    click.echo(f"Wrote {out}.")
