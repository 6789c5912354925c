"""How the fixtures of release 0.1.0 were made, and the summaries by which later releases are held to them."""

import hashlib
import json
import lzma
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
from helpers import ROOT

import synthgen
from synthgen.sampling import pictures
from synthgen.sampling.build import build_world
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import sample

FIXTURES = Path(__file__).parent / "fixtures/release_0_1_0"
CELL_THEN = Path("/srv/cell")  # where the user's files lay when `own_files` was rendered
FROZEN_PRESETS = ("coarse", "tool", "fine", "lab", "field", "adv", "lab-marker")
TINY_FACTORED = {"network.factored.width": 4, "batch_size": 4}
IMAGES_SEEN = 40
SEED = 2018
LABELLED_SCENES = 2

# Every array of a scene in release 0.1.0, but for `visible`, which is a measurement and is in the labels.
SCENE_ARRAYS = {
    "": ("joints", "shape", "scale", "world_from_part", "background"),
    "materials": (
        *("texture", "tile", "rotation", "shift", "contrast"),
        *("color", "tint", "specular", "roughness", "own"),
    ),
    "lights": ("direction", "color", "softness", "ambient", "ambient_heading", "panorama"),
    "cameras": (
        *("camera_from_world", "K", "distortion", "gain", "vignetting"),
        *("blur", "noise", "noise_seed", "depth_sensor", "quality"),
    ),
}


def commands(cell):
    """The command of each fixture dataset, without --out. `cell` is the folder of the user's files."""
    small = ["--set", "image={width: 64, height: 48}", "--set", "textures.count=4", "--set", "validation_every=3"]
    every_pass = ["--passes", "mask,depth,sensor_depth,normals,coords"]
    extras = ["--set", "labels.extras=[links, boxes, keypoints]"]
    return {
        "every_pass": ["render", "--task", "coarse", *small, *every_pass, *extras, "--n", 6, "--shard-size", 4],
        "half_finished": ["render", "--task", "fine", *small, "--passes", "mask", "--n", 12, "--shard-size", 6],
        "own_files": ["render", "--config", cell / "cell.yaml", "--n", 12, "--shard-size", 6],
        "jointed": ["render", "--task", "laptop", *small, "--n", 6],
    }


def read(name):
    return json.loads((FIXTURES / name).read_text())


def copy_of(name, folder):
    return Path(shutil.copytree(FIXTURES / name, folder / name))


def unpacked_weights(name, folder):
    file = folder / f"{name}.safetensors"
    file.write_bytes(lzma.decompress((FIXTURES / f"weights/{name}.safetensors.xz").read_bytes()))
    return file


def notes_of(file):
    """The JSON text that synthgen keeps in a safetensors file."""
    from safetensors import safe_open

    with safe_open(file, "np") as opened:
        return opened.metadata()["synthgen"]


def weighted_sum(values):
    """One number that changes when any of the values does, or when two change places."""
    flat = np.asarray(values, float).ravel()
    return float(np.arcsinh(flat) @ (1.5 + np.sin(np.arange(len(flat)))))


def sample_summaries(dataset):
    """For each finished sample: a digest of its label, and a weighted sum of its image and of each pass."""
    summaries = []
    for each in synthgen.Dataset(dataset, "all", partial=True):
        summary = {name: weighted_sum(values) for name, values in each.items() if name != "label"}
        summary["label"] = hashlib.sha256(json.dumps(each.label).encode()).hexdigest()
        summaries.append(summary)
    return summaries


def unpainted_rooms(seed, count, width, height):
    """A scene holds only its background's number, and painting hundreds takes long."""
    return pictures.Pictures(("unpainted",) * count)


def scene_summary(preset):
    """The first scenes' labels, and for more scenes a weighted sum of all that an engine is given."""
    with mock.patch.object(pictures, "painted_rooms", unpainted_rooms):
        world = build_world(synthgen.load_spec(preset, {"textures.count": 4}))
    scenes = sample(world, SEED, range(200 if preset in FROZEN_PRESETS else 20))
    sums = np.zeros(len(scenes))
    # The pose and the size of a part that is absent mean nothing.
    absent = scenes.shape < 0
    scenes.scale[absent] = 1
    scenes.world_from_part.swapaxes(1, 2)[absent] = np.eye(4)
    for owner, names in SCENE_ARRAYS.items():
        for name in names:
            array = getattr(getattr(scenes, owner) if owner else scenes, name)
            sums += [weighted_sum(row) for row in array]
    first = labels(world, scenes[:LABELLED_SCENES])
    return {"sums": sums.round(7).tolist(), "labels": [views[-1] for views in first]}


def portable_spec(preset):
    """A shipped preset as a manifest holds it, as if synthgen were installed in /opt/synthgen."""
    text = json.dumps(synthgen.load_spec(preset).resolved())
    for folder in (ROOT, Path(synthgen.__file__).parent.parent):
        text = text.replace(f"{folder}/", "/opt/synthgen/")
    return json.loads(text)


def network_answer(design, network):
    """A few hundred of a network's outputs for a fixed input."""
    import torch

    image = torch.from_numpy(synthgen.Dataset(FIXTURES / "every_pass")[0].image)
    noise = torch.from_numpy(np.random.default_rng(0).normal(size=(1, 8, 64, 64))).float()
    with torch.no_grad():
        if design == "dense":
            outputs = [network.robot(noise[:, :3]), network.block(noise[:, :3])]
        elif design == "parts":
            features = [noise]
            for stage in network.stages:
                features.append(stage(features[-1]))
            outputs = [network.head(features[1:])]
        else:
            heads = network(image[None])
            outputs = [heads["x"], heads["y"], heads["theta"]]
    flat = torch.cat([output.flatten() for output in outputs])
    return [round(value, 6) for value in flat[:: len(flat) // 200].tolist()]
