"""`synthgen presets`."""

import click


@click.command()
@click.argument("name", required=False)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of presets, for an editor.")
def presets(name: str | None, schema: bool) -> None:
    """List the shipped presets, scenes and recipes, or print one to edit: synthgen presets fine > mine.yaml"""
    from synthgen.spec.catalog import list_presets, preset_schema_text, preset_text

    if schema:
        click.echo(preset_schema_text(), nl=False)
    elif name is not None:
        click.echo(preset_text(name), nl=False)
    else:
        catalog = list_presets()
        for preset, description in catalog.presets.items():
            click.echo(f"{preset:15} {description}")
        click.echo()
        click.echo(f"Parts for `extends`: {', '.join(catalog.parts)}")
        click.echo(f"Scenes: {', '.join(catalog.scenes)}")
        click.echo(f"Recipes for `train`: {', '.join(catalog.recipes)}")
