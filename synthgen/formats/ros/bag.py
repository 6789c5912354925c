"""Opens ROS 1 and ROS 2 bags, and yields their messages one at a time."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from synthgen.errors import InputError, require_train_extra

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
_ROS1_SUFFIXES = (".bag", ".active")
_ROS2_SUFFIXES = (".db3", ".mcap")
_METADATA = "metadata.yaml"


class Message(NamedTuple):
    """A message in a bag."""

    topic: str
    bag_ns: int  # when it was recorded
    content: Any

    @property
    def bag_time(self) -> float:
        """When it was recorded, in seconds."""
        return self.bag_ns * 1e-9

    @property
    def stamp(self) -> float:
        """The time in its header, in seconds."""
        stamp = self.content.header.stamp
        return stamp.sec + stamp.nanosec * 1e-9


def is_bag(path: Path) -> bool:
    """Return whether a path is named like a bag, or is a folder, as a ROS 2 bag is."""
    return path.is_dir() or path.name == _METADATA or path.suffix.lower() in (*_ROS1_SUFFIXES, *_ROS2_SUFFIXES)


def is_recording(path: Path) -> bool:
    """Return whether a path is a bag, where a folder may also be something else. A bag's has the files of ROS 2."""
    if not path.is_dir():
        return is_bag(path)
    return (path / _METADATA).is_file() and any(file.suffix.lower() in _ROS2_SUFFIXES for file in path.iterdir())


class Bag:
    """One recording, which may be split over several files. Use it in a `with` block.

    Only ROS's standard messages are read, by their standard definitions, so that a bag's own types cannot get in the
    way.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        require_train_extra("rosbags")
        self.path = paths[0]
        self._parts = [part for path in paths for part in _parts_of(path)]
        self._readers: list[Any] = []
        self._stack = contextlib.ExitStack()
        versions = {part.suffix.lower() in _ROS1_SUFFIXES and part.is_file() for part in self._parts}
        if len(versions) > 1:
            raise InputError("Give the files of one recording, and not bags of both ROS 1 and ROS 2.")
        self._is_ros1 = versions.pop()

    def __enter__(self) -> "Bag":
        from rosbags import rosbag1, rosbag2
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore

        with contextlib.ExitStack() as stack:
            for part in self._parts:
                with _read_errors(part):
                    reader = rosbag1.Reader(part) if self._is_ros1 else rosbag2.Reader(part)
                    self._readers.append(stack.enter_context(reader))
            self._stack = stack.pop_all()
        self._readers.sort(key=lambda reader: reader.start_time)
        if self._is_ros1:
            store = get_typestore(Stores.ROS1_NOETIC)
            store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF_MESSAGE))
            self._deserialize = store.deserialize_ros1
        else:
            self._deserialize = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
        return self

    def __exit__(self, *details: object) -> None:
        self._stack.close()

    @property
    def start_time(self) -> float:
        """When the first message was recorded, in seconds."""
        return self._readers[0].start_time * 1e-9

    def topics(self, *types: str) -> list[str]:
        """Return the topics that have messages of these types, such as `sensor_msgs/msg/Image`, or else all topics."""
        connections = [each for reader in self._readers for each in reader.connections if each.msgcount]
        return sorted({each.topic for each in connections if not types or each.msgtype in types})

    def count(self, topics: Collection[str]) -> int:
        """Return the number of messages on these topics."""
        return sum(each.msgcount for reader in self._readers for each in reader.connections if each.topic in topics)

    def messages(self, topics: Collection[str], at_ns: int | None = None) -> Iterator[Message]:
        """Yield the messages on these topics in the order of their recording, or only those recorded `at_ns`."""
        stop_ns = None if at_ns is None else at_ns + 1
        for reader in self._readers:
            connections = [each for each in reader.connections if each.topic in topics]
            if not connections:
                continue  # To rosbags, no connections means all of them.
            with _read_errors(reader.path):
                for connection, bag_ns, data in reader.messages(connections, at_ns, stop_ns):
                    yield Message(connection.topic, bag_ns, self._deserialize(data, connection.msgtype))

    def first(self, topic: str) -> Any:
        """Return the content of a topic's first message."""
        for message in self.messages([topic]):
            return message.content
        raise InputError(f"{self.path} lists {topic}, and holds none of its messages. Reindex the bag.")


def _parts_of(path: Path) -> list[Path]:
    """Return what rosbags must open for a path. A recorder that was killed leaves a folder without metadata."""
    if not path.exists():
        raise InputError(f"There is no bag at {path}.")
    if path.name == _METADATA:
        return [path.parent]
    if not path.is_dir() or (path / _METADATA).exists():
        return [path]
    parts = sorted(file for file in path.iterdir() if file.suffix.lower() in _ROS2_SUFFIXES)
    if not parts:
        raise InputError(
            f"{path} is a folder, and no ROS 2 bag: it has no {_METADATA}, .db3 or .mcap file. "
            "Name a frames.json or ROS 1's .bag files themselves."
        )
    return parts


@contextlib.contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Damage shows as the errors of rosbags, SQLite, struct and three decompressors.
        reason = str(error).rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot read the bag {path}: {reason}. If its recording was cut short, mend it with `rosbag reindex`, "
            "`ros2 bag reindex` or `mcap recover`."
        ) from error
