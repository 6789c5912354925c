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

_PARTIAL = ".partial"


def open_store(location: str | os.PathLike[str]) -> "Store":
    location = os.fspath(location).removeprefix("file://")
    return Remote(location.rstrip("/")) if "://" in location else Store(os.path.abspath(os.path.expanduser(location)))


class Store:
    """A local or mounted folder. It holds no open file, so it can be pickled and survives a fork."""

    def __init__(self, root: str) -> None:
        self.root = root

    def __str__(self) -> str:
        return self.root

    def read(self, name: str, start: int = 0, size: int | None = None) -> bytes:
        with open(f"{self.root}/{name}", "rb", buffering=0) as file:
            return file.readall() if size is None else os.pread(file.fileno(), size, start)

    def open(self, name: str) -> Any:
        return open(f"{self.root}/{name}", "rb")

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(f"{self.root}/{folder}")
        except FileNotFoundError:
            return []

    def sizes(self, folder: str) -> dict[str, int]:
        found = {}
        for name in self.names(folder):
            with contextlib.suppress(FileNotFoundError):
                found[name] = os.stat(f"{self.root}/{folder}/{name}").st_size
        return found

    def remove(self, name: str) -> None:
        Path(self.root, name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def draft(self, label: str) -> Iterator[IO[bytes]]:
        """A file to write and then `publish`. `label` tells what it was for if this process is killed."""
        path = Path(self.root, _PARTIAL, f"{label}.{uuid.uuid4().hex}")
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb", buffering=1 << 20)
        try:
            yield file
        finally:
            with contextlib.suppress(OSError):  # on a full disk, closing tries to write the buffer again
                file.close()
            path.unlink(missing_ok=True)

    def publish(self, draft: IO[bytes], name: str, overwrite: bool = True) -> None:
        """Without `overwrite`, raises FileExistsError unless this call is the one that makes the file."""
        draft.flush()
        os.fsync(draft.fileno())
        path = Path(self.root, name)
        path.parent.mkdir(exist_ok=True)
        if not overwrite:
            try:
                return os.link(draft.name, path)
            except OSError as error:  # some mounts, such as exFAT and SMB, have no hard links
                if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS) or path.exists():
                    raise FileExistsError(path) if path.exists() else error from None
        os.replace(draft.name, path)

    def write(self, name: str, data: bytes, label: str, overwrite: bool = True) -> None:
        with self.draft(label) as draft:
            draft.write(data)
            self.publish(draft, name, overwrite)

    def drafts(self) -> dict[str, str]:
        """The label of each draft, by its name in the store."""
        named = ((name, name.rpartition(".")) for name in self.names(_PARTIAL))
        return {f"{_PARTIAL}/{name}": label for name, (label, _, token) in named if len(token) == 32}

    @contextlib.contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        """Turn a failure of the storage into a message."""
        try:
            yield
        except OSError as error:
            kind = SynthgenError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EFBIG) else InputError
            raise kind(f"Cannot {doing} {self}: {error.strerror or error}.") from error


class Remote(Store):
    """Anything that fsspec can reach, such as `s3://bucket/folder`."""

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
        """Local and nameless, since a file opened on the store would be published even after an exception."""
        with tempfile.TemporaryFile() as file:
            yield file

    def publish(self, draft: IO[bytes], name: str, overwrite: bool = True) -> None:
        draft.flush()
        mode = "overwrite" if overwrite else "create"
        self._fs.put_file(f"/proc/self/fd/{draft.fileno()}", f"{self.root}/{name}", mode=mode)

    def drafts(self) -> dict[str, str]:
        return {}

    @contextlib.contextmanager
    def explained(self, doing: str) -> Iterator[None]:
        try:
            with super().explained(doing):
                yield
        except Exception as error:  # credentials and connections fail with the driver's own exceptions
            if not type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp")):
                raise
            raise InputError(f"Cannot {doing} {self}: {error}.") from error
