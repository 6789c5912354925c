"""`synthgen status`."""

import sys

import click


@click.command()
@click.argument("dataset", metavar="DIR|URL")
def status(dataset: str) -> None:
    """Say how much of a dataset is rendered, without reading its shards. Exits with 0 only if all of it is."""
    from synthgen.dataset.manifest import layout_of, read_manifest
    from synthgen.dataset.store import open_store
    from synthgen.dataset.survey import survey

    store = open_store(dataset)
    layout = layout_of(read_manifest(store))
    done = survey(store, layout).done
    images, size = layout.images(done), sum(sum(receipt.sizes) for receipt in done.values())
    total = layout.n * layout.views
    click.echo(f"{len(done):,} of {layout.shards:,} shards, {images:,} of {total:,} images, {size / 1e9:,.2f} GB.")
    sys.exit(images < total)
