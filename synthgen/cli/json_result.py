"""--json, whose file is either the result of the last run or absent."""

import contextlib
from pathlib import Path

import click

from synthgen.errors import InputError

json_option = click.option(
    "--json", "json_file", type=click.Path(dir_okay=False, path_type=Path), help="Also write the result as JSON."
)


class JsonCommand(click.Command):
    """A command with `json_option`. It removes the old result before it does anything that could fail.

    Every other word of the command line counts as an input, which also works for a line that cannot be parsed.
    """

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        results, others = _split(args)
        try:
            rest = super().parse_args(context, args)
        except click.UsageError:
            with contextlib.suppress(InputError):
                _clear(results, others)
            raise
        if context.params.get("json_file") and not context.resilient_parsing:
            _clear(results, others)
        return rest


def _split(args: list[str]) -> tuple[list[str], list[str]]:
    """The values of --json, and all other words."""
    words = [word for arg in args for word in (arg.split("=", 1) if arg.startswith("--") else [arg])]
    results = []
    others = []
    for previous, word in zip(["", *words], words, strict=False):
        if previous == "--json":
            results.append(word)
        else:
            others.append(word)
    return results, others


def _clear(results: list[str], inputs: list[str]) -> None:
    from synthgen.outputs import clear_json

    if results:
        clear_json(results[-1], inputs)  # Of a repeated option, click takes the last.
