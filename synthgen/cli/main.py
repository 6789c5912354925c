"""The `synthgen` command. Commands import what they need when they run, so that `--help` is instant."""

import os
import signal
import warnings
from typing import Any

import click

import synthgen
from synthgen.cli.calibrate import calibrate
from synthgen.cli.doctor import doctor
from synthgen.cli.evaluate import evaluate
from synthgen.cli.export import export
from synthgen.cli.failures import fail_on_signal, report_failures
from synthgen.cli.inspect import inspect
from synthgen.cli.json_result import JsonCommand, clear_result_after_mistake
from synthgen.cli.locate import locate
from synthgen.cli.presets import presets
from synthgen.cli.preview import preview
from synthgen.cli.render import render
from synthgen.cli.score import score
from synthgen.cli.status import status
from synthgen.cli.train import train
from synthgen.cli.verify import verify
from synthgen.resources import collect_garbage_less_often


class _Commands(click.Group):
    """A group whose commands end with one message and an exit status when they fail."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        typed_args = list(args)  # click empties the list as it parses.
        with report_failures():  # --help and --version print from here.
            try:
                return super().parse_args(context, args)
            except click.UsageError:
                # After a mistake before its name, the command never runs, and so cannot remove its old --json file.
                named_commands = [self.commands[arg] for arg in typed_args if arg in self.commands]
                if named_commands and isinstance(named_commands[0], JsonCommand):
                    clear_result_after_mistake(typed_args)
                raise

    def invoke(self, context: click.Context) -> Any:
        with report_failures():
            return super().invoke(context)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(synthgen.__version__)
def main() -> None:
    """Exactly labelled, domain-randomized robot images from a URDF, through headless Blender."""
    collect_garbage_less_often()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The cores are for the workers.
    if click.get_current_context().invoked_subcommand != "train":
        # PyTorch's threads spin between small operations, and on a busy machine that makes them several times slower.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    signal.signal(signal.SIGTERM, lambda number, frame: fail_on_signal("Terminated.", number))
    warnings.formatwarning = lambda message, *details, **keywords: f"Warning: {message}\n"


for command in (
    render,
    preview,
    presets,
    inspect,
    status,
    verify,
    export,
    train,
    evaluate,
    score,
    locate,
    calibrate,
    doctor,
):
    main.add_command(command)
