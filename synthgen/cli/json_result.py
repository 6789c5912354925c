"""--json, whose file is either the result of the last run or absent."""

import contextlib
import itertools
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
        """Parse the arguments as click does, and remove the old result whether or not they are valid."""
        typed_args = list(args)  # click empties the list as it parses.
        try:
            remaining_args = super().parse_args(context, args)
        except click.UsageError:
            clear_result_after_mistake(typed_args)
            raise
        if context.params.get("json_file") and not context.resilient_parsing:
            _clear_result(typed_args)
        return remaining_args


def clear_result_after_mistake(args: list[str]) -> None:
    """Remove the old result of a line that cannot be parsed. A file that may not be replaced stays, in silence."""
    with contextlib.suppress(InputError):
        _clear_result(args)


def _clear_result(args: list[str]) -> None:
    json_files = []
    inputs = []
    for previous, word in itertools.pairwise(["", *_split_options(args)]):
        if previous == "--json":
            json_files.append(word)
        else:
            inputs += [word, word.partition("=")[2] or word]  # --camera takes NAME=FILE.
    if json_files:
        from synthgen.outputs import clear_json

        clear_json(json_files[-1], inputs)  # Of a repeated option, click takes the last.


def _split_options(args: list[str]) -> list[str]:
    """Return the arguments with each `--option=value` as two words."""
    words = []
    for arg in args:
        if arg.startswith("--"):
            words.extend(arg.split("=", 1))
        else:
            words.append(arg)
    return words
