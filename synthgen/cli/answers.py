"""Prints what a method has found."""

from pathlib import Path

import click

from synthgen.errors import SynthgenError
from synthgen.methods.interface import Answer


def print_answer(answer: Answer, picture: Path) -> None:
    """Print the answer and where its picture is. If nothing was found, the command then fails with status 1."""
    if answer.text:
        click.echo(answer.text)
    click.echo(f"Wrote {', '.join(map(str, [picture, *answer.exported]))}.")
    if answer.failure:
        raise SynthgenError(answer.failure)
