"""`synthgen status`."""

import sys

import click


@click.command()
@click.argument("dataset", metavar="DIR|URL")
def status(dataset: str) -> None:
    """Say how much of a dataset is rendered, without reading its shards. Exits with 0 only if all of it is."""
    from synthgen.dataset.status import dataset_status

    progress = dataset_status(dataset)
    shards = f"{progress.finished_shards:,} of {progress.total_shards:,} shards"
    images = f"{progress.finished_images:,} of {progress.total_images:,} images"
    click.echo(f"{shards}, {images}, {progress.size_bytes / 1e9:,.2f} GB.")
    if not progress.is_complete:
        sys.exit(1)
