"""Where the user says that a dataset's source files are now."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class MovedFiles:
    """Each is None if the file is where the dataset's manifest says."""

    robot: Path | None = None  # or a jointed object
    tool: Path | None = None
    meshes: Path | None = None  # the folder of the rigid objects' files
