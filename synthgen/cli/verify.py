"""`synthgen verify`."""

import sys

import click


@click.command()
@click.argument("dataset", metavar="DIR|URL")
@click.option("--repair", is_flag=True, help="Render the missing and damaged shards again, and only those.")
@click.option("--run-code", is_flag=True, help="Let --repair run the xacro and randomizers that the dataset names.")
def verify(dataset: str, repair: bool, run_code: bool) -> None:
    """Check every byte of a dataset. Exits with 0 only if it is complete and intact."""
    from synthgen.farm.check import check_dataset

    faults = check_dataset(dataset, repair=repair, run_code=run_code, on_fault=_print_fault)
    if faults and not repair:
        click.echo(f"{len(faults):,} shard(s) are missing or damaged. Add --repair to render them again.", err=True)
        sys.exit(1)
    if faults:
        click.echo(f"Rendered {len(faults):,} shard(s) again.")
    click.echo(f"{dataset} is complete and intact.")


def _print_fault(shard: int, fault: str) -> None:
    click.echo(f"Shard {shard}: {fault}.")
