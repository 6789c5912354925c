"""The default network. It gives the paper's bins, from factors that are each learnt from a label of their own.

A finder says where the reference (the base or the tool) and the subject (the object) are in the image. One reader
gives the reference's scale, the camera's elevation and roll, and the azimuth from which the reference is seen. Another
gives the subject's foot and its angle to the line of sight. From those, the subject's place in the view's frame follows
by weak perspective and a learnt correction. Summing over all azimuths takes it into the reference's frame, so a
reference that looks the same from two sides gives two peaks, and the doubt about depth lies along the line of sight.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.dataset.sample import Sample
from synthgen.methods.three_step.card import Card
from synthgen.methods.three_step.glimpses import ANGLES, Finder, Reader, difference, shifted
from synthgen.methods.three_step.targets import factors, span_of_reference
from synthgen.training.augment import normalized
from synthgen.training.crops import crop_batch
from synthgen.training.layers import OutputLayer, soft_targets

_PLACES = 3  # for the subject, which another thing may be mistaken for
_RADII = 96
_SOFTNESS = math.radians(2)
_JITTER = 0.09, 0.09, 0.18  # the widest spread of a window in training
_TRIES = (0, 0, 0), (0.02, 0.02, 0.04), (-0.02, 0.02, -0.04), (0.02, -0.02, -0.04), (-0.02, -0.02, 0.04)
_ANYWHERE = 1e-3  # the chance that is always left for the network to be wholly wrong
_USUAL_VIEW = 0.0, 0.3, 0.5, 0.0
_FINDER_SIDE = {"object_in_base": 256, "tool_in_image": 192, "object_from_tool": 128}


def _log_student(miss: Tensor, log_scale: Tensor) -> Tensor:
    """The density of a two-dimensional t distribution with four degrees of freedom."""
    squared = (miss * (-log_scale).exp()).square().sum(dim=-1)
    return -3 * torch.log1p(squared / 4) - log_scale.sum(dim=-1) - math.log(2 * math.pi)


def _around(values: Tensor, place: Tensor) -> Tensor:
    """(n, ANGLES) values around a circle, interpolated at (n, k) places in bins."""
    first = (place - 0.5).floor()
    ends = [values.gather(1, (first.long() + i) % ANGLES) for i in (0, 1)]
    return torch.lerp(*ends, place - 0.5 - first)


class Factored(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card, width, bins = card, card.factored.width, card.bins
        self.relates = card.task != "tool_in_image"
        self.finder = Finder(1 + self.relates, width, (card.height, card.width), _FINDER_SIDE[card.task])
        grid = np.stack(np.meshgrid(bins.middles("x"), bins.middles("y"), indexing="ij"), axis=-1)
        self._constant("tries", _TRIES)
        if not self.relates:
            self.subject = Reader(48, 0.15, width, 0)
            self._constant("grid", (grid - 0.5) * [card.width, card.height] / min(card.width, card.height))
            return
        self.reference = Reader(80, 0.15, width, len(_USUAL_VIEW))
        self.subject = Reader(48 if card.task == "object_in_base" else 64, 0.0, width, 2, hints=4)
        self.relation = nn.Sequential(
            nn.Linear(23, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(), OutputLayer(128, 7)
        )
        self.reach = float(np.hypot(grid[..., 0], grid[..., 1]).max())  # places are in units of this
        turns = (np.arange(ANGLES) + 0.5) * (2 * np.pi / ANGLES)
        radii = np.linspace(0, 1, _RADII)[:, None, None]
        self._constant("rings", radii * np.column_stack([np.cos(turns), np.sin(turns)]))
        # Adding two angles at their bins' centres lands half a bin further on, and the rings get a bin at each end.
        turn = (np.arctan2(grid[..., 1], grid[..., 0]) * ANGLES / (2 * np.pi) - 1) % ANGLES
        radius = np.hypot(grid[..., 0], grid[..., 1]) / self.reach
        self._constant("grid", 2 * np.stack([turn / ANGLES, radius], axis=-1) - 1)
        self._constant("usual_view", _USUAL_VIEW)
        self._constant("thetas", bins.middles("theta"))
        self._constant("turns", turns)
        self.register_buffer("apart", (torch.arange(ANGLES) - torch.arange(ANGLES)[:, None]) % ANGLES, persistent=False)

    def _constant(self, name: str, values: object) -> None:
        self.register_buffer(name, torch.tensor(np.array(values), dtype=torch.float32), persistent=False)

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        pixels, augmentation = batch.image.float().permute(0, 3, 1, 2), self.card.recipe.augmentation
        true = {name: pixels.new_tensor(values) for name, values in factors(self.card, batch.label).items()}
        windows = torch.stack([true[kind] for kind in ("subject", "reference")[: self.finder.kinds]], dim=1)
        some = len(pixels) // 2 if self.relates else len(pixels)  # finding is learnt sooner than reading
        losses = {
            "finder": self.finder.loss(normalized(self.finder.shrunk(pixels[:some]), augmentation), windows[:some])
        }

        def read(kind: str, more: Tensor, hints: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
            reader, spread = getattr(self, kind), torch.rand_like(true[kind][:, :1]) * pixels.new_tensor(_JITTER)
            tried = shifted(true[kind], torch.randn_like(spread) * spread)
            close = normalized(crop_batch(pixels, tried[:, None], reader.side, reader.rise), augmentation)
            numbers, doubt, angle = reader(close, hints)
            losses[kind] = reader.loss(numbers, doubt, torch.cat([difference(tried, true[kind]), more], dim=1))
            return shifted(tried, numbers[:, :3].detach()), numbers[:, 3:].detach(), doubt.detach(), angle

        def angle_loss(log_chance: Tensor, angle: Tensor, period: float) -> Tensor:
            wanted = soft_targets(angle * (ANGLES / period), ANGLES, _SOFTNESS * ANGLES / period, circular=True)
            return -(wanted * log_chance).sum(dim=1).mean()

        if not self.relates:
            read("subject", true["subject"][:, :0])
            return losses
        reference, view, view_doubt, azimuth = read("reference", true["view"] - self.usual_view)
        subject, foot, foot_doubt, angle = read("subject", true["foot"], self._hints(reference, view, true["subject"]))
        with torch.autocast(pixels.device.type, enabled=False):
            place, log_scale, parallax = self._related(reference, view, view_doubt, subject, foot, foot_doubt)
        return losses | {
            "azimuth": 2 * angle_loss(azimuth, true["azimuth"], 2 * math.pi),
            "angle": angle_loss(angle, true["angle"], self.card.bins.period),
            "place": -_log_student(true["place"] / self.reach - place, log_scale).mean(),
            "parallax": 10 * (parallax - true["parallax"]).abs().mean(),
        }

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Log-probabilities of the bins, for (n, H, W, 3) uint8 images. `x` and `y` are the sums of `xy`."""
        pixels = images.float().permute(0, 3, 1, 2)
        log_chance, windows = self.finder(normalized(self.finder.shrunk(pixels)))
        chances, subjects = self.finder.best(log_chance[:, 0], windows[:, 0], _PLACES)
        if self.relates:
            found = self._posed(pixels, self.finder.best(log_chance[:, 1], windows[:, 1], 1), chances, subjects)
        else:
            subjects, _, doubt, _ = self._read(self.subject, pixels, subjects)
            log_scale = (doubt[..., :2] + subjects[..., 2:]).clamp(min=math.log(self.card.axes["x"][1] / 2))
            density = _log_student(self.grid - subjects[:, :, None, None, :2], log_scale[:, :, None, None]).exp()
            found = {"xy": self._mixed(density, chances)}
        found |= {"x": found["xy"].sum(dim=2), "y": found["xy"].sum(dim=1)}
        return {name: chance.log() for name, chance in found.items()}

    def _posed(
        self, pixels: Tensor, robot: tuple[Tensor, Tensor], chances: Tensor, subjects: Tensor
    ) -> dict[str, Tensor]:
        reference, view, view_doubt, azimuth = self._read(self.reference, pixels, robot[1])
        reference, view, view_doubt = (each.expand(-1, _PLACES, -1) for each in (reference, view, view_doubt))
        subject, foot, doubt, angle = self._read(self.subject, pixels, subjects, self._hints(reference, view, subjects))
        place, log_scale, parallax = self._related(reference, view, view_doubt, subject, foot, doubt)
        chances, azimuth = chances * robot[0], azimuth[:, 0]

        # No narrower than the rings can resolve.
        log_scale = torch.maximum(log_scale, (0.006 + 0.006 * place.norm(dim=-1, keepdim=True)).log())
        density = _log_student(self.rings - place[:, :, None, None], log_scale[:, :, None, None]).exp()
        turned = (density * chances[:, :, None, None]).sum(dim=1) @ azimuth[:, self.apart]
        turned = torch.cat([turned, turned[..., :1]], dim=2)[:, None]
        grid = functional.grid_sample(turned, self.grid.expand(turned.shape[0], -1, -1, -1), align_corners=True)

        own = (self.thetas[:, None] - self.turns - parallax.flatten()[:, None, None]) * (ANGLES / self.card.bins.period)
        theta = _around(angle.flatten(0, 1), own.flatten(1)).unflatten(1, (-1, ANGLES)).unflatten(0, (-1, _PLACES))
        theta = (theta * azimuth[:, None, None]).sum(dim=3)
        return {"xy": self._mixed(grid, chances.sum(dim=1, keepdim=True)), "theta": self._mixed(theta, chances)}

    @staticmethod
    def _mixed(densities: Tensor, chances: Tensor) -> Tensor:
        """(n, ...) probabilities from (n, k, ...) densities. What the (n, k) chances leave is spread evenly."""
        flat, chances = densities.flatten(2) + 1e-20, chances * (1 - _ANYWHERE)
        mixed = (flat * (chances / flat.sum(dim=2))[..., None]).sum(dim=1)
        return (mixed + (1 - chances.sum(dim=1, keepdim=True)) / flat.shape[2]).unflatten(1, densities.shape[2:])

    def _read(
        self, reader: Reader, pixels: Tensor, windows: Tensor, hints: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For (n, k, 3) windows: centre each, then read it a few times. Gives windows, numbers, doubts and angles."""
        for tries in (self.tries[:1], self.tries):
            tried = shifted(windows[:, :, None], tries)
            repeated = None if hints is None else hints[:, :, None].expand(-1, -1, len(tries), -1).flatten(0, 2)
            read = reader(normalized(crop_batch(pixels, tried.flatten(1, 2), reader.side, reader.rise)), repeated)
            numbers, doubt, angle = (each.unflatten(0, (-1, *tried.shape[1:3])) for each in read)
            windows = shifted(tried, numbers[..., :3]).mean(dim=2)
        return windows, numbers[..., 3:].mean(dim=2), doubt.mean(dim=2), angle.mean(dim=2).softmax(dim=-1)

    @staticmethod
    def _hints(reference: Tensor, view: Tensor, subject: Tensor) -> Tensor:
        """The elevation and roll, and roughly where the subject is, which changes both."""
        apart = (subject - reference)[..., :2].mul(8).round() / 4  # too coarse to give its window away
        return torch.cat([5 * view[..., 2:], apart], dim=-1)

    def _related(
        self, reference: Tensor, view: Tensor, view_doubt: Tensor, subject: Tensor, foot: Tensor, foot_doubt: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The subject's place in the view's frame, the doubt about it, and the angle between the two lines of sight."""
        whole = view + self.usual_view
        apart = subject[..., :2] + foot * subject[..., 2:].exp() - reference[..., :2]
        u, v = ((apart / reference[..., 2:].exp() - whole[..., :2]) * span_of_reference(self.card) / self.reach).unbind(
            -1
        )
        cosine, sine = whole[..., 3].cos(), whole[..., 3].sin()
        rough = torch.stack([(u * sine - v * cosine) / whole[..., 2].sin().clamp(min=0.1), -u * cosine - v * sine], -1)
        rough = rough.clamp(-2, 2)
        known = [2 * rough, 4 * view[..., 2:], 3 * reference[..., :2], 3 * subject[..., :2], 2 * reference[..., 2:] + 2]
        known += [foot * 4, view_doubt + 4, foot_doubt + 4]
        raw = self.relation(torch.cat(known, dim=-1))
        place = rough * (1 + 0.2 * raw[..., :2]) + 0.05 * raw[..., 2:4]
        return place, (raw[..., 4:6] - 1.5).clamp(-6, 1), 0.1 * raw[..., 6]
