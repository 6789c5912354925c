"""What the network makes of a close-up of one copy: its visible mask, and the surface points that its cells show."""

from typing import NamedTuple

import numpy as np

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.geometry.camera import rays
from synthgen.geometry.points import even_indices
from synthgen.geometry.transforms import invert, transform_points
from synthgen.methods.rigid.detection import read_votes
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import VisibleMask
from synthgen.methods.rigid.windows import CLOSE_UP_MARGIN, CLOSE_UP_STRIDE, DETECTION_STRIDE, cell_pixels
from synthgen.training.inference import RunGraph

_MIN_MASK_SHARE = 0.4  # Of the greatest probability, which for a thin part is far below one.
_MIN_CELLS = 10  # If fewer are that probable, the most probable ones are taken.
_MAX_CELLS = 128  # More are thinned out, since neighbours say much the same.
_MODES = 2  # Of each cell's distribution.
_MODE_RADIUS = 0.14  # In diameters. The points this near to a peak belong to its mode.
_MIN_LOGIT = -30  # Below the greatest. It keeps probabilities from becoming denormal numbers, which are slow.
_OUTLIER_SHARE = 0.05  # Of cells whose distribution means nothing, in the likelihood of a pose.


class Matches(NamedTuple):
    """Pixels, each with a mixture of Gaussians over the object's points that it may show."""

    pixels: np.ndarray  # (n, 2)
    weights: np.ndarray  # (n,): the probability that the pixel shows the object at all
    points: np.ndarray  # (n, modes, 3) metres, in the object's frame
    covariances: np.ndarray  # (n, modes, 3, 3)
    masses: np.ndarray  # (n, modes): each mode's probability

    def moved(self, transform: np.ndarray) -> "Matches":
        """Return the matches with their points transformed by a rigid (4, 4) matrix."""
        rotation = transform[:3, :3]
        covariances = rotation @ self.covariances @ rotation.T
        return self._replace(points=transform_points(transform, self.points), covariances=covariances)


class CloseUp:
    """One pass of the network over a window.

    Attributes:
        class_probability: The mean probability of the copy's class within its mask.
        voted_centre: The pixel of the object's centre, as the detector's votes within the mask have it.
        voted_size: The pixels that the object's diameter spans, likewise.
    """

    def __init__(self, run: RunGraph, image: ImagePyramid, crop: Crop, obj: RigidObject, class_index: int) -> None:
        batch = run("close_up", crop_image(image, crop, border="zero")[None], np.array([class_index]))
        outputs = {name: values[0] for name, values in batch.items()}
        self.object = obj
        self._pixels = cell_pixels(crop, CLOSE_UP_STRIDE)
        in_image = ((self._pixels > -0.5) & (self._pixels < image.size - 0.5)).all(axis=1)
        mask = outputs["mask"] * in_image.reshape(outputs["mask"].shape)
        self.visible = VisibleMask(mask, crop.image_from_crop(CLOSE_UP_STRIDE))
        self._mask = mask.ravel()
        self._cells = _choose_cells(self._mask)
        self._points = outputs["points"]
        logits = outputs["queries"][self._cells] @ outputs["keys"].T
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _MIN_LOGIT))
        self._probabilities = odds / odds.sum(axis=1, keepdims=True)
        self.matches = self._find_modes()

        votes = read_votes(crop, outputs["classes"], outputs["votes"])
        ratio = DETECTION_STRIDE // CLOSE_UP_STRIDE
        weights = mask.reshape(len(mask) // ratio, ratio, -1, ratio).mean(axis=(1, 3)).ravel() ** 2 + 1e-9
        self.class_probability = float(np.average(votes.probabilities[:, class_index], weights=weights))
        self.voted_size = float(np.exp(np.average(np.log(votes.sizes), weights=weights)))
        self.voted_centre = np.average(votes.centres, axis=0, weights=weights)

    def compare(self, camera_from_object: np.ndarray, K: np.ndarray) -> "Agreement":
        """Measure how well a pose explains the mask and the distributions."""
        depths, faces = self.object.cast(camera_from_object, K, self._pixels)
        is_hit = faces >= 0
        hit_cells = is_hit[self._cells]
        cells = self._cells[hit_cells]
        in_camera = rays(self._pixels[cells], K) * depths[cells, None]
        points = (transform_points(invert(camera_from_object), in_camera) - self.object.centre) / self.object.diameter
        closeness = points.astype(np.float32) @ self._points.T - 0.5 * (self._points**2).sum(axis=1)
        ratios = np.zeros(len(self._cells))  # The probability of the true point, over that of a blind guess.
        ratios[hit_cells] = len(self._points) * self._probabilities[hit_cells, closeness.argmax(axis=1)]
        log_ratios = np.log(_OUTLIER_SHARE + (1 - _OUTLIER_SHARE) * ratios)
        explained = self._mask[is_hit].sum()
        return Agreement(
            likelihood=float(np.average(log_ratios, weights=self.matches.weights)),
            explained=float(explained / max(self._mask.sum(), 1e-6)),
            visible=float(explained / max(is_hit.sum(), 1)),
            area=float(CLOSE_UP_MARGIN**2 * max(is_hit.sum(), 1) / len(is_hit)),
        )

    def _find_modes(self) -> Matches:
        points = self._points
        half_squares = 0.5 * (points**2).sum(axis=1)
        products = (points[:, :, None] * points[:, None]).reshape(-1, 9)
        terms = np.column_stack([np.ones(len(points), np.float32), points, products])
        remaining = self._probabilities
        moments = []
        for _ in range(_MODES):
            peaks = remaining.argmax(axis=1)
            thresholds = half_squares[peaks] - 0.5 * _MODE_RADIUS**2
            in_mode = remaining * (points[peaks] @ points.T - half_squares > thresholds[:, None])
            moments.append(in_mode @ terms)
            remaining = remaining - in_mode
        sums = np.stack(moments, axis=1).astype(float)
        masses = np.maximum(sums[..., 0], 1e-20)
        means = sums[..., 1:4] / masses[..., None]
        second_moments = sums[..., 4:].reshape(-1, _MODES, 3, 3) / masses[..., None, None]
        covariances = second_moments - means[..., None] * means[..., None, :]
        diameter = self.object.diameter
        return Matches(
            pixels=self._pixels[self._cells],
            weights=np.maximum(self._mask[self._cells], 1e-6).astype(float),
            points=self.object.centre + diameter * means,
            covariances=diameter**2 * covariances,
            masses=masses,
        )


class Agreement(NamedTuple):
    likelihood: float  # the mean log-likelihood of a cell, above that of a blind guess
    explained: float  # the share of the mask that lies within the silhouette
    visible: float  # the share of the silhouette that lies within the mask
    area: float  # of the silhouette, in squared diameters


def _choose_cells(mask: np.ndarray) -> np.ndarray:
    cells = np.flatnonzero(mask > _MIN_MASK_SHARE * mask.max())
    if len(cells) < _MIN_CELLS:
        return np.argsort(-mask)[:_MIN_CELLS]
    return cells[even_indices(len(cells), _MAX_CELLS)]
