"""Finds an edge in a narrow strip of the image that lies across where the edge is expected.

edgelets.py defines edgelets. A place is (u, v), in units of the image's shorter side and counted from its centre. A
strip has its rows along the edge, and its columns run outward across it. A sample is the distance between two columns.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.training.augment import normalize_images
from synthgen.training.layers import OutputLayer, soft_targets
from synthgen.training.recipe import Augmentation

OFFSETS = 24  # The middle columns, in each of which the edge may lie.
_COLUMNS = 32
_ROWS = 12
_SAMPLES_PER_WINDOW = 160  # Along the side of the tool's close-up.
_CHANNELS = (16, 24, 32)
_HINT_CHANNELS = 64
_HINTS = 10
_MIN_FACING = -0.75  # The cosine between an edge's outward direction and the camera. Below it the edge is at the back.

_TRAINING_STRIPS = 24  # From each image.
_TURN_STD = 0.04  # Radians, of a training strip from its edge.
_LOG_SCALE_STD = 0.05
_ALONG_STD = 1.0  # Samples.
_TARGET_STD = 0.4  # Samples.


class CloseUp(NamedTuple):
    """Where the tool and the block are before a pinhole camera. Any dimensions may lead."""

    camera_from_tool: Tensor  # (..., 3, 4)
    camera_from_block: Tensor  # (..., 3, 4), from the unit cube, and so with the block's size in it
    focal: Tensor  # (..., 1)
    principal_point: Tensor  # (..., 2)

    def project(self, points: Tensor) -> Tensor:
        """Return the (..., k, 2) places of (..., k, 3) points in the camera's frame."""
        return self.principal_point[..., None, :] + self.focal[..., None] * points[..., :2] / points[..., 2:]


class Strips(NamedTuple):
    """Where k edgelets are expected in each of n images."""

    places: Tensor  # (n, k, 2)
    along: Tensor  # (n, k, 2), from one row to the next
    across: Tensor  # (n, k, 2), from one column to the next
    hints: Tensor  # (n, k, hints), about how the edge is seen
    kinds: Tensor  # (n, k), 0 for the block's, and from 1 for each of the tool's
    is_usable: Tensor  # (n, k), whether it is in the image and not at the back


class StripNetwork(nn.Module):
    """The names of its layers are keys in stored weights."""

    def __init__(self, tool_edgelets: Tensor, block_edgelets: Tensor, image_shape: tuple[int, int]) -> None:
        """The edgelets are (k, 9), and `image_shape` is the images' height and width."""
        super().__init__()
        first, second, channels = _CHANNELS
        self.rows = nn.Sequential(
            _conv(3, first, stride=2, padding=1),
            _conv(first, second, stride=2, padding=1),
            _conv(second, channels, stride=1, padding=0),
        )
        self.kinds = nn.Embedding(1 + len(tool_edgelets), _HINT_CHANNELS)
        self.hints = nn.Linear(_HINTS, _HINT_CHANNELS)
        self.modulation = nn.Sequential(
            nn.SiLU(), nn.Linear(_HINT_CHANNELS, _HINT_CHANNELS), nn.SiLU(), nn.Linear(_HINT_CHANNELS, 4 * channels)
        )
        self.columns = nn.ModuleList(_conv_across(channels, dilation) for dilation in (1, 3))
        self.output = OutputLayer(channels, 1)

        height, width = image_shape
        kinds = torch.cat([1 + torch.arange(len(tool_edgelets)), torch.zeros(len(block_edgelets), dtype=torch.long)])
        tables = {
            "tool_edgelets": tool_edgelets.unflatten(1, (3, 3)),
            "block_edgelets": block_edgelets.unflatten(1, (3, 3)),
            "edgelet_kinds": kinds,
            "half_image": torch.tensor([width, height]) / (2 * min(image_shape)),
            "offsets": torch.arange(OFFSETS) - (OFFSETS - 1) / 2,
        }
        for name, values in tables.items():
            self.register_buffer(name, values, persistent=False)

    def points(self, scene: CloseUp) -> Tensor:
        """Return the edgelets' (..., k, 3) points in the camera's frame."""
        return torch.cat(
            [
                _transform(scene.camera_from_tool, self.tool_edgelets[:, 0], is_point=True),
                _transform(scene.camera_from_block, self.block_edgelets[:, 0], is_point=True),
            ],
            dim=-2,
        )

    def strips(self, scene: CloseUp, window_side: Tensor) -> Strips:
        """Return a strip for every edgelet of n scenes. `window_side` is the (n,) side of the tool's close-up."""
        tool = scene.camera_from_tool
        block = scene.camera_from_block
        block_axes = functional.normalize(block, dim=1)
        points = self.points(scene)
        edges = torch.cat(
            [_transform(tool, self.tool_edgelets[:, 1]), _transform(block, self.block_edgelets[:, 1])], dim=1
        )
        outward = torch.cat(
            [_transform(tool, self.tool_edgelets[:, 2]), _transform(block_axes, self.block_edgelets[:, 2])], dim=1
        )
        directions = functional.normalize(edges, dim=-1)
        to_camera = -functional.normalize(points, dim=-1)

        # These are the edge and its outward direction as the image shows them, up to a common scale.
        rays = points[..., :2] / points[..., 2:]
        seen_direction = directions[..., :2] - rays * directions[..., 2:]
        seen_outward = outward[..., :2] - rays * outward[..., 2:]
        along = functional.normalize(seen_direction, dim=-1)
        across = torch.stack([-along[..., 1], along[..., 0]], dim=-1)
        outward_share = (across * seen_outward).sum(dim=-1, keepdim=True)
        across = torch.where(outward_share < 0, -across, across)

        facing = (outward * to_camera).sum(dim=-1, keepdim=True)
        foreshortening = seen_direction.norm(dim=-1, keepdim=True)
        is_tool = (self.edgelet_kinds > 0)[:, None]
        block_edge_length = edges.norm(dim=-1, keepdim=True) * scene.focal[:, None] / points[..., 2:]
        up = -tool[:, None, :, 2]
        hints = [
            facing,
            outward_share.abs(),
            foreshortening,
            ~is_tool * block_edge_length * foreshortening / window_side[:, None, None],
            (outward * up).sum(dim=-1, keepdim=True),
            (directions * up).sum(dim=-1, keepdim=True).abs(),
            across[..., 1:],
            is_tool * (to_camera @ tool[..., :3]),
        ]
        places = scene.project(points)
        sample = window_side[:, None, None] / _SAMPLES_PER_WINDOW
        return Strips(
            places=places,
            along=sample * along,
            across=sample * across,
            hints=2 * torch.cat(hints, dim=-1),
            kinds=self.edgelet_kinds.expand(places.shape[0], -1),
            is_usable=(facing[..., 0] > _MIN_FACING) & (places.abs() < self.half_image).all(dim=-1),
        )

    def forward(self, pixels: Tensor, strips: Strips, augmentation: Augmentation | None = None) -> Tensor:
        """Return (n, k, OFFSETS) log-probabilities of where each edge is, in (n, 3, H, W) images from 0 to 255."""
        features = self.rows(normalize_images(self._sample(pixels, strips), augmentation))
        conditions = self.kinds(strips.kinds) + self.hints(strips.hints)
        modulations = self.modulation(conditions).flatten(0, 1)[..., None, None].chunk(4, dim=1)
        for layer, gain, shift in zip(self.columns, modulations[:2], modulations[2:], strict=True):
            features = features + layer(features * (1 + gain) + shift)
        margin = (_COLUMNS - OFFSETS) // 2
        logits = self.output(features[:, :, 0, margin:-margin].transpose(1, 2))[..., 0]
        return logits.log_softmax(dim=-1).unflatten(0, (-1, strips.places.shape[1]))

    def loss(self, pixels: Tensor, scene: CloseUp, window_side: Tensor, augmentation: Augmentation) -> Tensor:
        """Return the cross-entropy on some strips that lie at random offsets from the edges of the true `scene`."""
        with torch.autocast(pixels.device.type, enabled=False):
            strips = self.strips(scene, window_side)
        lottery = torch.rand_like(strips.places[..., 0]) + strips.is_usable
        chosen = lottery.topk(_TRAINING_STRIPS, dim=1).indices
        images = torch.arange(len(pixels), device=pixels.device)[:, None]
        strips = Strips(*(field[images, chosen] for field in strips))

        turns, log_scales, slides = torch.randn(3, *chosen.shape, 1, device=pixels.device)
        scales = (_LOG_SCALE_STD * log_scales).exp()
        along = scales * (strips.along + _TURN_STD * turns * strips.across)
        across = scales * (strips.across - _TURN_STD * turns * strips.along)
        true_bins = OFFSETS * torch.rand_like(turns)
        places = strips.places - (true_bins - OFFSETS / 2) * across + _ALONG_STD * slides * along
        log_probabilities = self(pixels, strips._replace(places=places, along=along, across=across), augmentation)

        targets = soft_targets(true_bins.flatten(), OFFSETS, _TARGET_STD).view_as(log_probabilities)
        return -((targets * log_probabilities).sum(dim=-1) * strips.is_usable).mean()

    def _sample(self, pixels: Tensor, strips: Strips) -> Tensor:
        """Return the strips' (n k, 3, rows, columns) pixels."""
        rows = torch.arange(_ROWS, device=pixels.device)[:, None, None] - (_ROWS - 1) / 2
        columns = torch.arange(_COLUMNS, device=pixels.device)[:, None] - (_COLUMNS - 1) / 2
        places, along, across = (field[:, :, None, None] / self.half_image for field in strips[:3])
        grid = (places + rows * along + columns * across).flatten(1, 2)
        stacked = functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)
        return stacked.permute(0, 2, 3, 1).reshape(-1, _ROWS, _COLUMNS, 3).permute(0, 3, 1, 2)


def _transform(poses: Tensor, vectors: Tensor, is_point: bool = False) -> Tensor:
    """Return the (..., k, 3) images of (k, 3) points or directions under (..., 3, 4) poses."""
    turned = vectors @ poses[..., :3].transpose(-1, -2)
    return turned + poses[..., None, :, 3] if is_point else turned


def _conv(inputs: int, outputs: int, stride: int, padding: int) -> nn.Sequential:
    """Return a layer that has this stride and padding along the edge, and keeps the columns."""
    convolution = nn.Conv2d(inputs, outputs, 3, (stride, 1), (padding, 1), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _conv_across(channels: int, dilation: int) -> nn.Sequential:
    convolution = nn.Conv2d(channels, channels, (1, 5), padding=(0, 2 * dilation), dilation=(1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True))
