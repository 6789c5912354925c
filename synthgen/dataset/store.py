"""A dataset's folder, on a disk or in object storage. A file appears in it whole or not at all."""

import contextlib
import errno
import os
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from synthgen.errors import InputError, SynthgenError

_DRAFTS_FOLDER = ".partial"
_DRAFT_BUFFER_BYTES = 1 << 20  # A sample's files are small, and are gathered into fewer, larger writes.
_UUID_LENGTH = 32  # hexadecimal digits
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)  # Some mounts, such as exFAT and SMB, have none.
_STORAGE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EFBIG)  # These are no mistake in the user's input.


def open_store(location: str | os.PathLike[str]) -> "Store":
    """Return the store for a folder or a URL. Nothing is read or created yet."""
    location = os.fspath(location).removeprefix("file://")
    if "://" in location:
        return RemoteStore(location.rstrip("/"))
    return Store(os.path.abspath(os.path.expanduser(location)))


class Store:
    """A local or mounted folder. It holds no open file, so it can be pickled and survives a fork."""

    def __init__(self, root: str) -> None:
        self.root = root

    def __str__(self) -> str:
        return self.root

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        """Return `size` bytes of a file from `start` on, or without a size the whole file."""
        with open(f"{self.root}/{name}", "rb", buffering=0) as file:
            return file.readall() if size is None else os.pread(file.fileno(), size, start)

    def open(self, name: str) -> Any:
        """Return a file, open for reading bytes."""
        return open(f"{self.root}/{name}", "rb")

    def names(self, folder: str) -> list[str]:
        """Return the names in a folder. One that does not exist is empty."""
        try:
            return os.listdir(f"{self.root}/{folder}")
        except FileNotFoundError:
            return []

    def sizes(self, folder: str) -> dict[str, int]:
        """Return the size in bytes of each file in a folder, by its name."""
        sizes = {}
        for name in self.names(folder):
            with contextlib.suppress(FileNotFoundError):
                sizes[name] = os.stat(f"{self.root}/{folder}/{name}").st_size
        return sizes

    def remove(self, name: str) -> None:
        """Remove a file, if it is there."""
        Path(self.root, name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def draft(self, label: str) -> Iterator[IO[bytes]]:
        """Yield a file to write and then `publish`. `label` tells what it was for if this process is killed."""
        path = Path(self.root, _DRAFTS_FOLDER, f"{label}.{uuid.uuid4().hex}")
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb+", buffering=_DRAFT_BUFFER_BYTES)
        try:
            yield file
        finally:
            with contextlib.suppress(OSError):  # On a full disk, closing tries to write the buffer again.
                file.close()
            path.unlink(missing_ok=True)

    def publish(self, draft: IO[bytes], name: str, overwrite: bool = True) -> None:
        """Give a draft its name. Without `overwrite`, raise FileExistsError unless this call makes the file."""
        draft.flush()
        os.fsync(draft.fileno())
        path = Path(self.root, name)
        path.parent.mkdir(exist_ok=True)
        if not overwrite:
            try:
                os.link(draft.name, path)  # Unlike a rename, this fails if the file exists.
                return
            except OSError as error:
                if path.exists():
                    raise FileExistsError(path) from None
                if error.errno not in _NO_HARD_LINKS:
                    raise
        os.replace(draft.name, path)

    def write(self, name: str, data: bytes, label: str, overwrite: bool = True) -> None:
        """Write a whole file, by way of a draft with this label."""
        with self.draft(label) as draft:
            draft.write(data)
            self.publish(draft, name, overwrite)

    def drafts(self) -> dict[str, str]:
        """Return the label of each draft, by its name in the store."""
        labels = {}
        for name in self.names(_DRAFTS_FOLDER):
            label, _, token = name.rpartition(".")
            if len(token) == _UUID_LENGTH:
                labels[f"{_DRAFTS_FOLDER}/{name}"] = label
        return labels

    @contextlib.contextmanager
    def explain_errors(self, action: str) -> Iterator[None]:
        """Turn a failure of the storage into an error that begins "Cannot {action}" and names the store."""
        try:
            yield
        except OSError as error:
            error_type = SynthgenError if error.errno in _STORAGE_FAULTS else InputError
            raise error_type(f"Cannot {action} {self}: {error.strerror or error}.") from error


class RemoteStore(Store):
    """Anything that fsspec can reach, such as `s3://bucket/folder`. The methods are described in `Store`."""

    @property
    def _fs(self) -> Any:
        """fsspec keeps one instance for each process. Its listing cache would miss other nodes' shards."""
        import fsspec

        protocol = self.root.partition("://")[0]
        try:
            return fsspec.filesystem(protocol, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            hint = "Install it with `pip install s3fs`." if protocol == "s3" else str(error)
            raise InputError(f"{self.root} needs fsspec's driver for {protocol}://. {hint}") from error

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        span = {} if size is None else {"start": start, "end": start + size}
        return self._fs.cat_file(f"{self.root}/{name}", **span)

    def open(self, name: str) -> Any:
        return self._fs.open(f"{self.root}/{name}", "rb")

    def names(self, folder: str) -> list[str]:
        return list(self.sizes(folder))

    def sizes(self, folder: str) -> dict[str, int]:
        try:
            entries = self._fs.ls(f"{self.root}/{folder}", detail=True)
        except FileNotFoundError:
            return {}
        return {entry["name"].rpartition("/")[2]: entry["size"] for entry in entries if entry["type"] == "file"}

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._fs.rm_file(f"{self.root}/{name}")

    @contextlib.contextmanager
    def draft(self, label: str) -> Iterator[IO[bytes]]:
        """The draft is local and nameless, since a file opened on the store is published even after an exception."""
        with tempfile.TemporaryFile() as file:
            yield file

    def publish(self, draft: IO[bytes], name: str, overwrite: bool = True) -> None:
        draft.flush()
        mode = "overwrite" if overwrite else "create"
        self._fs.put_file(f"/proc/self/fd/{draft.fileno()}", f"{self.root}/{name}", mode=mode)

    def drafts(self) -> dict[str, str]:
        return {}

    @contextlib.contextmanager
    def explain_errors(self, action: str) -> Iterator[None]:
        try:
            with super().explain_errors(action):
                yield
        except Exception as error:  # Credentials and connections fail with the driver's own exceptions.
            if not type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
                raise
            raise InputError(f"Cannot {action} {self}: {error}.") from error
