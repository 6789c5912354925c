"""`synthgen verify`."""

import sys

import click


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--repair", is_flag=True, help="Render the missing and damaged shards again, and only those.")
@click.option("--run-code", is_flag=True, help="Let --repair run the xacro and randomizers that the dataset names.")
def verify(dataset: str, repair: bool, run_code: bool) -> None:
    """Check every byte of a dataset. Exits with 0 only if it is complete and intact."""
    from synthgen.dataset.store import open_store
    from synthgen.dataset.survey import verify_dataset

    store = open_store(dataset)
    faults = verify_dataset(store)
    for shard, fault in faults.items():
        click.echo(f"Shard {shard}: {fault}.")
    if faults and repair:
        from synthgen.farm.repair import repair_dataset

        repair_dataset(store, faults, run_code)
        click.echo(f"Rendered {len(faults):,} shard(s) again.")
    elif faults:
        click.echo(f"{len(faults):,} shard(s) are missing or damaged. Add --repair to render them again.", err=True)
        sys.exit(1)
    click.echo(f"{dataset} is complete and intact.")
