"""Writes bags as a cell's drivers would, for tests."""

import io

import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

EPOCH = 1_700_000_000  # Seconds. Times in tests count from here.
JOINTS = [f"joint_{number}" for number in range(1, 7)]


class Recorder:
    """Collects messages, and writes them in the order of their arrival. `kind` is bag, sqlite3 or mcap."""

    def __init__(self, kind="mcap"):
        self.kind = kind
        self.store = get_typestore(Stores.ROS1_NOETIC if kind == "bag" else Stores.ROS2_HUMBLE)
        if kind == "bag":
            self.store.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            )
        self.messages = []

    def make(self, type_name, **fields):
        return self.store.types[type_name.replace("/", "/msg/")](**fields)

    def header(self, stamp, frame_id=""):
        seconds, nanoseconds = (0, 0) if stamp is None else divmod(nanoseconds_of(stamp), 10**9)
        time = self.make("builtin_interfaces/Time", sec=seconds, nanosec=nanoseconds)
        sequence = {"seq": 0} if self.kind == "bag" else {}
        return self.make("std_msgs/Header", stamp=time, frame_id=frame_id, **sequence)

    def add(self, topic, arrival, message):
        self.messages.append((nanoseconds_of(arrival), topic, message))

    def joint_state(self, stamp, names, positions):
        nothing = np.zeros(0)
        fields = {"name": list(names), "position": np.array(positions, float), "velocity": nothing, "effort": nothing}
        return self.make("sensor_msgs/JointState", header=self.header(stamp), **fields)

    def image(self, stamp, pixels, encoding="rgb8", frame_id="", padding=0, height=None):
        rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
        rows = np.pad(rows, ((0, 0), (0, padding))) if padding else rows
        return self.make(
            "sensor_msgs/Image",
            header=self.header(stamp, frame_id),
            height=height or pixels.shape[0],
            width=pixels.shape[1],
            encoding=encoding,
            is_bigendian=int(pixels.dtype.byteorder == ">"),
            step=rows.shape[1],
            data=rows.ravel(),
        )

    def compressed_image(self, stamp, data, format, frame_id=""):
        fields = {"format": format, "data": np.frombuffer(data, np.uint8)}
        return self.make("sensor_msgs/CompressedImage", header=self.header(stamp, frame_id), **fields)

    def camera_info(self, stamp, size, K, distortion=(0,) * 5, model="plumb_bob", P=None, frame_id=""):
        P = np.column_stack([K, np.zeros(3)]) if P is None else P
        matrices = {"D": distortion, "K": K, "R": np.eye(3), "P": P}
        spell = str.upper if self.kind == "bag" else str.lower
        return self.make(
            "sensor_msgs/CameraInfo",
            header=self.header(stamp, frame_id),
            width=size[0],
            height=size[1],
            distortion_model=model,
            binning_x=0,
            binning_y=0,
            roi=self.make("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False),
            **{spell(key): np.ravel(values).astype(float) for key, values in matrices.items()},
        )

    def static_transforms(self, *edges):
        """Each edge is a parent, a child, a translation and a quaternion (x, y, z, w)."""
        transforms = []
        for parent, child, translation, quaternion in edges:
            transform = self.make(
                "geometry_msgs/Transform",
                translation=self.make("geometry_msgs/Vector3", **dict(zip("xyz", translation, strict=True))),
                rotation=self.make("geometry_msgs/Quaternion", **dict(zip("xyzw", quaternion, strict=True))),
            )
            fields = {"header": self.header(0, parent), "child_frame_id": child, "transform": transform}
            transforms.append(self.make("geometry_msgs/TransformStamped", **fields))
        return self.make("tf2_msgs/TFMessage", transforms=transforms)

    def write(self, folder, name="cell"):
        """Write the bag, and return its file or its folder."""
        if self.kind == "bag":
            path = folder / f"{name}.bag"
            writer = rosbag1.Writer(path)
            serialize = self.store.serialize_ros1
        else:
            path = folder / name
            writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[self.kind.upper()])
            serialize = self.store.serialize_cdr
        connections = {}
        with writer:
            for arrival, topic, message in sorted(self.messages, key=lambda entry: entry[0]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=self.store)
                writer.write(connections[topic], arrival, serialize(message, message.__msgtype__))
        return path


def nanoseconds_of(seconds):
    return EPOCH * 10**9 + round(seconds * 1e9)


def encode(pixels, format):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, quality=95, compress_level=1)
    return file.getvalue()


def stop_and_go(poses, time, hold=1.0, move=1.0):
    """Return the joints of an arm that stands in each pose for `hold` seconds, and takes `move` to reach the next."""
    starts = np.arange(len(poses)) * (hold + move)
    knots = np.column_stack([starts, starts + hold]).ravel()
    return np.array([np.interp(time, knots, values) for values in np.repeat(poses, 2, axis=0).T])
