"""Where an export goes: a file or a folder that gets its content only when that is whole."""

import contextlib
import fcntl
import glob
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from synthgen.dataset.layout import MANIFEST, RECEIPTS, SPLITS
from synthgen.errors import NO_ROOM, InputError
from synthgen.files import refuse_existing
from synthgen.formats.interrupts import defer_interrupts, raise_if_interrupted, remember_interrupts

_INNER_DRAFT = ".export.partial"
_IN_EMPTY_FOLDER = {_INNER_DRAFT, "lost+found"}  # A freshly formatted disk has the second.
_DATASET_FOLDERS = {*SPLITS, RECEIPTS, ".partial"}


class ExportDestination:
    """An export's `--out`. Making one refuses a path that is taken, and writes nothing."""

    def __init__(self, out: Path, *, is_folder: bool) -> None:
        if re.match(r"\w\w+:/", str(out)):
            raise InputError("An export goes to a local path, and --out is a URL. Export first, and then upload it.")
        self._given = out
        self._path = Path(os.path.realpath(out))
        self._is_folder = is_folder
        self._refuse_if_taken()
        for above in (self._path, *self._path.parents):
            if above.name in _DATASET_FOLDERS and (above.parent / MANIFEST).is_file():
                raise InputError(f"The dataset {above.parent} keeps its shards in {above.name}/. Choose another --out.")

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a folder to fill, or the path of a file to write. It is published only if the block ends well.

        A folder that exists is never replaced, since it may be a mount point or somebody's working folder. Its draft
        lies inside it, and so needs no right to write to its parent.
        """
        beside = self._path.parent / f".{self._path.name}.partial"
        in_place = self._path.is_dir()
        workspace = self._path / _INNER_DRAFT if in_place else beside
        with remember_interrupts(), self._locked(workspace):
            self._refuse_if_taken()
            self._remove_stale_drafts(beside if in_place else None)
            content = workspace / "content"
            _remove(content)
            if self._is_folder:
                content.mkdir()
            yield content
            if not self._is_folder:
                with content.open("rb") as file:
                    os.fsync(file.fileno())
            raise_if_interrupted()
            self._refuse_if_taken()
            with defer_interrupts():
                if in_place:
                    for entry in sorted(content.iterdir()):
                        entry.rename(self._path / entry.name)
                else:
                    content.rename(self._path)

    def _refuse_if_taken(self) -> None:
        if not self._is_folder:
            if self._path.is_dir():
                raise InputError(f"{self._given} is a folder, and this export is one file. Name a new file in it.")
            refuse_existing(self._given)
        elif os.path.lexists(self._path):
            is_empty_folder = self._path.is_dir() and set(os.listdir(self._path)) <= _IN_EMPTY_FOLDER
            if not is_empty_folder:
                raise InputError(f"{self._given} exists and is not an empty folder. Choose another --out.")

    @contextlib.contextmanager
    def _locked(self, workspace: Path) -> Iterator[None]:
        """Make `workspace`, or take over the one that a killed export left, and remove it afterwards."""
        if workspace.is_symlink():
            raise InputError(f"The export is drafted in {workspace}, which is a link. Remove it.")
        is_ours = True
        with contextlib.ExitStack() as stack:
            try:
                workspace.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context((workspace / "lock").open("ab"))
                is_ours = _try_lock(lock.fileno())
                if not is_ours:
                    raise InputError(f"Another export is writing to {self._given}. Wait, or choose another --out.")
                yield
            except OSError as error:
                if error.errno in NO_ROOM:
                    error.filename = str(self._given)  # The draft's name would mean nothing to the user.
                raise
            finally:
                if is_ours:
                    with defer_interrupts():
                        _remove(workspace / "content")
                        stack.close()  # NFS cannot remove a folder that holds an open file.
                        shutil.rmtree(workspace, ignore_errors=True)

    def _remove_stale_drafts(self, beside: Path | None) -> None:
        """Those from before the folder was made, and those of release 0.1.0, whose names have 32 random digits."""
        pattern = glob.escape(f".{self._path.name}.") + "[0-9a-f]" * 32 + ".partial"
        with contextlib.suppress(OSError):
            for stale in self._path.parent.glob(pattern):
                _remove(stale)
            if beside and (beside / "lock").is_file():
                with self._locked(beside):
                    pass


def _try_lock(descriptor: int) -> bool:
    """Whether no other process holds the lock. The system releases it when its holder dies, however that happens."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some cluster file systems have no locks. That must not prevent an export.
        return not isinstance(error, BlockingIOError)
    return True


def _remove(path: Path) -> None:
    if os.path.isdir(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()
