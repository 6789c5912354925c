"""How a command that fails ends: with one message, and an exit status."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import NoReturn

import click

from synthgen.errors import NO_SPACE_ERRNOS, InputError, SynthgenError

_STATUS_FAILED = 1
_STATUS_BAD_INPUT = 2  # It is also click's, for a mistake in the command line.
_STATUS_SIGNAL_BASE = 128  # Shells add the signal's number to this.


@contextlib.contextmanager
def report_failures() -> Iterator[None]:
    """Turn every failure that is not a bug into a message and an exit status."""
    try:
        yield
    except KeyboardInterrupt:
        fail_on_signal("Interrupted.", signal.SIGINT)
    except (BrokenPipeError, click.ClickException):
        raise  # click reports these well.
    except Exception as error:
        full_disk_message = _full_disk_message(error)
        if full_disk_message:
            fail(f"Error: {full_disk_message}", _STATUS_FAILED)
        if isinstance(error, InputError):
            fail(f"Error: {error}", _STATUS_BAD_INPUT)
        if isinstance(error, SynthgenError):
            fail(f"Error: {error}", _STATUS_FAILED)
        if isinstance(error, EOFError):
            # click would take it for Ctrl-D at a prompt, and say only "Aborted!".
            fail(f"Error: A file ends too early, and is probably damaged: {error!r}.", _STATUS_FAILED)
        if isinstance(error, OSError) and error.filename is not None:
            fail(f"Error: {error.filename}: {error.strerror}.", _STATUS_BAD_INPUT)
        raise


def fail_on_signal(message: str, number: int) -> NoReturn:
    """Print the message, and exit with the status that shells give to a process which this signal has ended."""
    fail(message, _STATUS_SIGNAL_BASE + number)


def fail(message: str, status: int) -> NoReturn:
    """Print the message and exit with `status`, even if the output streams cannot be written."""
    with contextlib.suppress(OSError):
        click.echo(message, err=True)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would try to write the rest again as it exits, complain, and change the status to 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        except RuntimeError:
            pass  # A signal has interrupted a write to this stream.
    sys.exit(status)


def _full_disk_message(error: BaseException) -> str | None:
    """Return one line, if the error or one that led to it says that there is no room to write.

    It goes by the text, which is all that is left of the error's number after a worker or a compiled library.
    """
    reasons = [os.strerror(number) for number in NO_SPACE_ERRNOS]
    reasons.append("No usable temporary directory")
    cause: BaseException | None = error
    while cause is not None:
        text = str(cause)
        matching = [reason for reason in reasons if reason in text]
        if matching:
            if isinstance(cause, SynthgenError) and "\n" not in text:
                return text
            target = getattr(cause, "filename", None) or "a file"
            return f"Cannot write {target}: {matching[0]}."
        cause = cause.__cause__ or cause.__context__
    return None
