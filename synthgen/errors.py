"""The exceptions that synthgen raises on purpose."""

import difflib
import errno
from collections.abc import Iterable
from importlib.util import find_spec

# A full disk, a used-up quota, and a limit on a file's size.
NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAX_LISTED_CHOICES = 30  # A longer list would bury the message.
_MIN_SIMILARITY = 0.5  # As difflib measures it, from 0 to 1. A lower value suggests unrelated names.


class SynthgenError(Exception):
    """A failure with a message meant for the user. The command line exits with status 1."""


class InputError(SynthgenError):
    """Something that the user gave is wrong. The command line exits with status 2."""


class DatasetError(InputError):
    """A dataset is absent, incomplete or damaged."""


class MissingExtra(InputError, ImportError):
    """An optional dependency is not installed."""


class RenderError(SynthgenError):
    """Blender could not start, or could not draw a scene."""


def require_train_extra(*modules: str) -> None:
    """Raise unless these modules of the `train` extra are installed. It does not import them."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtra(f'This needs {module}. In the clone of synthgen, run: pip install -e ".[train]"')


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return sentences that name the valid choice nearest to `name`, if one is near, and list the valid choices."""
    choices = list(valid)
    if not choices:
        return "There are none."
    listed = ", ".join(choices[:_MAX_LISTED_CHOICES])
    if len(choices) > _MAX_LISTED_CHOICES:
        listed += ", ..."
    by_lower_case = {choice.lower(): choice for choice in choices}
    completions = [choice for choice in by_lower_case if name and choice.startswith(name.lower())]
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=_MIN_SIMILARITY)
    if len(completions) == 1:
        nearest = completions
    if not nearest:
        return f"Valid: {listed}."
    return f"Did you mean '{by_lower_case[nearest[0]]}'? Valid: {listed}."
