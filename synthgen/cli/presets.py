"""`synthgen presets`."""

import re

import click


@click.command()
@click.argument("name", required=False)
@click.option("--schema", is_flag=True, help="Print the JSON Schema of presets, for an editor.")
def presets(name: str | None, schema: bool) -> None:
    """List the shipped presets, scenes and recipes, or print one to edit: synthgen presets fine > mine.yaml"""
    from synthgen.errors import InputError, suggest
    from synthgen.spec.presets import RECIPES, shipped
    from synthgen.spec.tree import read_file

    tasks, parts, scenes = shipped(), shipped("configs/parts"), shipped("scenes")
    recipes = shipped(RECIPES)
    schema_file = tasks["fine"].with_name("schema.json")
    if schema:
        click.echo(schema_file.read_text(), nl=False)
    elif name is None:
        for task, path in tasks.items():
            click.echo(f"{task:15} {read_file(path)['description']}")
        click.echo(f"\nParts for `extends`: {', '.join(parts)}\nScenes: {', '.join(scenes)}")
        click.echo(f"Recipes for `train`: {', '.join(recipes)}")
    elif found := (tasks | parts | scenes | recipes).get(name):
        # The copy may lie anywhere, so it needs the schema's whole path.
        click.echo(re.sub(r"\$schema=\S+", lambda _: f"$schema={schema_file}", found.read_text()), nl=False)
    else:
        raise InputError(
            f"No preset, scene or recipe is called '{name}'. {suggest(name, tasks | parts | scenes | recipes)}"
        )
