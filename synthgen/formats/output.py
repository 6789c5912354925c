"""Drafts an export in a hidden folder, and moves it to `--out` only when it is whole."""

import contextlib
import fcntl
import glob
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from synthgen.dataset.layout import MANIFEST, RECEIPTS, SPLITS
from synthgen.errors import NO_SPACE_ERRNOS, InputError
from synthgen.files import refuse_existing
from synthgen.formats.interrupts import defer_interrupts, raise_if_interrupted, remember_interrupts

_INNER_DRAFT = ".export.partial"  # The workspace inside an `--out` that exists already.
_ALLOWED_IN_EMPTY_FOLDER = {_INNER_DRAFT, "lost+found"}  # A freshly formatted disk has the second.
_DATASET_FOLDERS = {*SPLITS, RECEIPTS, ".partial"}
_URL = re.compile(r"\w\w+:/")  # With one slash, since a Path has dropped the second.


class ExportDestination:
    """An export's `--out`. Making one refuses a path that is taken, and writes nothing."""

    def __init__(self, out: Path, *, is_folder: bool) -> None:
        if _URL.match(str(out)):
            raise InputError("An export goes to a local path, and --out is a URL. Export first, and then upload it.")
        self._shown_path = out
        self._path = Path(os.path.realpath(out))
        self._is_folder = is_folder
        self._refuse_if_taken()
        self._refuse_if_among_shards()

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a folder to fill, or the path of a file to write. It is published only if the block ends well.

        A folder that exists is never replaced, since it may be a mount point or somebody's working folder. Its draft
        lies inside it, and so needs no right to write to its parent.
        """
        outer_workspace = self._path.parent / f".{self._path.name}.partial"
        in_place = self._path.is_dir()
        workspace = self._path / _INNER_DRAFT if in_place else outer_workspace
        with remember_interrupts(), self._lock_workspace(workspace):
            self._refuse_if_taken()
            self._remove_stale_drafts(outer_workspace if in_place else None)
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
            self._publish(content, in_place)

    def _publish(self, content: Path, in_place: bool) -> None:
        with defer_interrupts():
            if in_place:
                for entry in sorted(content.iterdir()):
                    entry.rename(self._path / entry.name)
            else:
                content.rename(self._path)

    def _refuse_if_among_shards(self) -> None:
        for folder in (self._path, *self._path.parents):
            if folder.name in _DATASET_FOLDERS and (folder.parent / MANIFEST).is_file():
                raise InputError(
                    f"The dataset {folder.parent} keeps its shards in {folder.name}/. Choose another --out."
                )

    def _refuse_if_taken(self) -> None:
        if not self._is_folder:
            if self._path.is_dir():
                raise InputError(f"{self._shown_path} is a folder, and this export is one file. Name a new file in it.")
            refuse_existing(self._shown_path)
        elif os.path.lexists(self._path):
            is_empty_folder = self._path.is_dir() and set(os.listdir(self._path)) <= _ALLOWED_IN_EMPTY_FOLDER
            if not is_empty_folder:
                raise InputError(f"{self._shown_path} exists and is not an empty folder. Choose another --out.")

    @contextlib.contextmanager
    def _lock_workspace(self, workspace: Path) -> Iterator[None]:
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
                    raise InputError(f"Another export is writing to {self._shown_path}. Wait, or choose another --out.")
                yield
            except OSError as error:
                if error.errno in NO_SPACE_ERRNOS:
                    error.filename = str(self._shown_path)  # The draft's name would mean nothing to the user.
                raise
            finally:
                if is_ours:
                    with defer_interrupts():
                        _remove(workspace / "content")
                        stack.close()  # NFS cannot remove a folder that holds an open file.
                        shutil.rmtree(workspace, ignore_errors=True)

    def _remove_stale_drafts(self, outer_workspace: Path | None) -> None:
        """Remove the drafts of release 0.1.0, named with 32 random digits, and one from before the folder was made."""
        pattern = glob.escape(f".{self._path.name}.") + "[0-9a-f]" * 32 + ".partial"
        with contextlib.suppress(OSError):
            for stale in self._path.parent.glob(pattern):
                _remove(stale)
            if outer_workspace and (outer_workspace / "lock").is_file():
                with self._lock_workspace(outer_workspace):
                    pass  # Leaving the block removes it, and entering fails if an export is still using it.


def _try_lock(descriptor: int) -> bool:
    """Take the lock, and return False if another process has it. The system frees it when its holder dies."""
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
