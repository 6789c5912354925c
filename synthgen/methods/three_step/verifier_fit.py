"""Fits a trained network's `Verifier` on an ordinary dataset, in which every image has the robot and the object.

The false subjects are the detector's peaks that are not on the target: in an empty scene, one of those would win. The
false references come from images that are turned upside down, or warped until the robot has another shape. For a
fixed camera the reference is the cell, and images are slid far aside in place of being warped.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import Sample
from synthgen.fitting.logistic import LogisticRegression, fit_logistic_regression
from synthgen.fitting.tolerances import GRASP, planar_errors
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.factored import FactoredNetwork
from synthgen.methods.three_step.fixed_view import FixedViewNetwork
from synthgen.methods.three_step.verifier import Verifier

_BATCH = 16
_SPOILT_PER_BATCH = 4  # Images that are turned over, and as many that are warped. Each costs a pass of the detector.
_MIN_SAMPLES = 100
_MIN_EXAMPLES = 25  # Of each class. Fewer do not show what it looks like.
# In sides of the true window. A detection that is nearer than the first is true, and one beyond the second is false.
_TRUE_DISTANCE = 0.25
_FALSE_DISTANCE = 0.6
_WARP_KNOTS = 10  # On each side of the image.
_WARP_STD = 0.05  # Of a knot's shift, in half sides of the image.
_MIN_SLIDE = 0.25  # Of the image's side.
_REAL_CELL_ALLOWANCE = 1.0  # Log-odds. A photograph of a cell fits a homography less well than its renders do.
_WEIGHT_DECAY = 0.01  # On standardized features. It is strong, since photographs differ from the rendered examples.
_ANGLE_EXPONENTS = (0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6)

_Network = FactoredNetwork | FixedViewNetwork


class _Heading(NamedTuple):
    """A belief about one sample's heading, with the truth in radians."""

    belief: Belief
    theta: float
    period: float


@torch.no_grad()
def fit_verifier(network: _Network, data: Dataset, count: int) -> Verifier | None:
    """Return a verifier from the first `count` samples, or None if the network finds too few things in them."""
    count = min(count, len(data))
    if count < _MIN_SAMPLES:
        return None
    device = next(network.parameters()).device
    generator = torch.Generator().manual_seed(0)
    batches = defaultdict(list)
    headings = []
    for first in range(0, count, _BATCH):
        samples = [data[index] for index in range(first, min(first + _BATCH, count))]
        images = torch.from_numpy(np.stack([sample.image for sample in samples])).to(device)
        heads, summary = network.predict(images)
        for name, features in _examples(network, images, samples, summary, generator).items():
            batches[name].append(features)
        for sample, theta_head in zip(samples, heads["theta"].cpu().numpy(), strict=True):
            belief = Belief(network.card.bins, place=np.zeros((1, 1)), angle=theta_head)
            period = sample.label.get("theta_period", network.card.bins.period)
            headings.append(_Heading(belief, sample.label["target"]["theta"], period))
        if not sum(map(len, batches["true subjects"])) and len(headings) >= _MIN_EXAMPLES:
            return None  # The network has learnt nothing yet.
    examples = {name: np.concatenate(features) for name, features in batches.items()}
    if min(map(len, examples.values())) < _MIN_EXAMPLES:
        return None
    reference = _fit_regression(examples["true references"], examples["false references"])
    if isinstance(network, FixedViewNetwork):
        reference = LogisticRegression(weights=reference.weights, bias=reference.bias + _REAL_CELL_ALLOWANCE)
        subject = LogisticRegression(weights=[1.0], bias=0.0)  # Its one feature of a subject is the log-odds.
    else:
        subject = _fit_regression(examples["true subjects"], examples["false subjects"])
    return Verifier(reference=reference, subject=subject, angle_exponent=_fit_angle_exponent(headings))


def _examples(
    network: _Network, images: Tensor, samples: list[Sample], summary: dict[str, Tensor], generator: torch.Generator
) -> dict[str, np.ndarray]:
    """Return the (examples, features) of each class, for some samples' (n, H, W, 3) images and their summary."""
    targets = network.true_windows([sample.label for sample in samples])
    found = {name: values.cpu().numpy() for name, values in summary.items()}

    is_true_reference = _distances(found["reference_windows"], targets["reference"]) < _TRUE_DISTANCE
    subject_distances = _distances(found["windows"], targets["subject"])
    is_nearest = subject_distances == subject_distances.min(axis=1, keepdims=True)
    is_true_subject = is_nearest & (subject_distances < _TRUE_DISTANCE)
    is_false_subject = subject_distances > _FALSE_DISTANCE

    originals = images[:_SPOILT_PER_BATCH].float().permute(0, 3, 1, 2)
    distort = _slide if isinstance(network, FixedViewNetwork) else _warp
    spoilt = torch.cat([originals.flip(2), distort(originals, generator)])
    _, spoilt_summary = network.predict(spoilt.permute(0, 2, 3, 1))
    subject_features = found["subject_features"]
    return {
        "true references": found["reference_features"][is_true_reference],
        "false references": spoilt_summary["reference_features"][:, 0].cpu().numpy(),
        "true subjects": subject_features[is_true_subject],
        "false subjects": subject_features[is_false_subject],
    }


def _distances(windows: np.ndarray, true_windows: np.ndarray) -> np.ndarray:
    """Return (n, k): how far each of (n, k, 3) windows is from its image's true window, in that window's sides."""
    offsets = windows[..., :2] - true_windows[:, None, :2]
    return np.linalg.norm(offsets, axis=-1) / np.exp(true_windows[:, 2:])


def _slide(pixels: Tensor, generator: torch.Generator) -> Tensor:
    """Return (n, 3, H, W) images, rolled along one axis by much more than a fixed camera's errors would move them."""
    axis = int(torch.randint(2, 4, (), generator=generator))
    share = _MIN_SLIDE + (1 - 2 * _MIN_SLIDE) * float(torch.rand((), generator=generator))
    return pixels.roll(round(share * pixels.shape[axis]), dims=axis)


def _warp(pixels: Tensor, generator: torch.Generator) -> Tensor:
    """Return (n, 3, H, W) images, each bent by a smooth random field."""
    knots = _WARP_STD * torch.randn(len(pixels), 2, _WARP_KNOTS, _WARP_KNOTS, generator=generator)
    shifts = functional.interpolate(knots, pixels.shape[2:], mode="bicubic").permute(0, 2, 3, 1)
    identity = functional.affine_grid(torch.eye(2, 3)[None], [1, *pixels.shape[1:]], align_corners=False)
    grid = (identity + shifts).to(pixels.device)
    return functional.grid_sample(pixels, grid, padding_mode="border", align_corners=False)


def _fit_regression(positives: np.ndarray, negatives: np.ndarray) -> LogisticRegression:
    """Return the regression that tells two sets of (examples, features) apart, with the same weight on each set."""
    features = np.concatenate([positives, negatives]).astype(float)
    counts = [len(positives), len(negatives)]
    shares = np.repeat(0.5 / np.array(counts), counts)
    return fit_logistic_regression(features, np.repeat([True, False], counts), shares, _WEIGHT_DECAY)


def _fit_angle_exponent(headings: list[_Heading]) -> float:
    """Return the exponent with which the beliefs best predict whether their headings are within 2 degrees."""
    estimates = [heading.belief.best().theta for heading in headings]
    errors = planar_errors(
        [(0, 0, theta) for theta in estimates],
        [(0, 0, heading.theta) for heading in headings],
        [heading.period for heading in headings],
    )
    is_right = np.abs(errors[:, 2]) <= GRASP.angle

    def brier_score(exponent: float) -> float:
        sharpened = [heading.belief.raised_to(1, exponent) for heading in headings]
        chances = [
            belief.chance_of_heading(theta, GRASP.angle) for belief, theta in zip(sharpened, estimates, strict=True)
        ]
        return float(np.mean((np.array(chances) - is_right) ** 2))

    return min(_ANGLE_EXPONENTS, key=brier_score)
