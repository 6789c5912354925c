"""How a command that fails ends: with one message, and an exit status."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import NoReturn

import click

from synthgen.errors import NO_ROOM, InputError, SynthgenError


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Turns every failure that is not a bug into a message and an exit status."""
    try:
        yield
    except KeyboardInterrupt:
        fail("Interrupted.", 128 + signal.SIGINT)
    except (BrokenPipeError, click.ClickException):
        raise  # click reports these well.
    except Exception as error:
        if message := _full_disk_message(error):
            fail(f"Error: {message}", 1)
        if isinstance(error, SynthgenError):
            fail(f"Error: {error}", 2 if isinstance(error, InputError) else 1)
        if isinstance(error, EOFError):
            # click would take it for Ctrl-D at a prompt, and say only "Aborted!".
            fail(f"Error: A file ends too early, and is probably damaged: {error!r}.", 1)
        if isinstance(error, OSError) and error.filename is not None:
            fail(f"Error: {error.filename}: {error.strerror}.", 2)
        raise


def fail(message: str, status: int) -> NoReturn:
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
    """One line, if the error or one that led to it says that there is no room to write.

    It goes by the text, which is all that is left of the error's number after a worker or a compiled library.
    """
    reasons = [*map(os.strerror, NO_ROOM), "No usable temporary directory"]
    cause: BaseException | None = error
    while cause is not None:
        text = str(cause)
        if reason := next((reason for reason in reasons if reason in text), None):
            if isinstance(cause, SynthgenError) and "\n" not in text:
                return text
            target = getattr(cause, "filename", None) or "a file"
            return f"Cannot write {target}: {reason}."
        cause = cause.__cause__ or cause.__context__
    return None
