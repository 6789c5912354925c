"""Networks that draw a heat map for each keypoint, in an image of any size, and their loss.

A heat map has one cell for each small square of a window's pixels. It is a softmax over those cells and one more
class, which means that the keypoint is absent.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.fitting.peaks import TARGET_STD
from synthgen.methods.dense import box
from synthgen.training.layers import Decoder, conv, stage

# A window has about e^7 cells, whose logits start at zero. So a fresh network gives absence about an even chance.
_ABSENT_LOGIT = 7.0
_MIN_TARGET_EXPONENT = -20  # Keeps a target's tails from becoming denormal numbers, which are slow.


class BlockNet(nn.Module):
    """Finds a box's centre, its upper corners and its lower corners, with one heat map for each of the three."""

    def __init__(self, width: int) -> None:
        """`width` is the number of channels in the first layer."""
        super().__init__()
        channels = [2 * width, 4 * width, 6 * width]  # at strides of 4, 8 and 16
        self.stages = nn.ModuleList(
            [
                nn.Sequential(conv(3, width, stride=2, kernel=4), stage(width, channels[0], depth=1)),
                stage(channels[0], channels[1], depth=2),
                stage(channels[1], channels[2], depth=1),
            ]
        )
        cells_per_feature = 2  # along each axis, which takes the stride from 4 to 2
        self.head = Decoder(channels, channels[:-1], box.HEATMAP_COUNT, cells_per_feature)

    def forward(self, pixels: Tensor) -> Tensor:
        """Return (n, 3, H / 2, W / 2) logits for (n, 3, H, W) normalized images."""
        features = [pixels]
        for layers in self.stages:
            features.append(layers(features[-1]))
        return self.head(features[1:])


def heatmap_log_probabilities(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log-probabilities of (n, K, rows, columns) cells, and the (n, K) ones of the keypoints' absence."""
    log_cells_total = logits.flatten(2).logsumexp(dim=2)
    log_total = _ABSENT_LOGIT + functional.softplus(log_cells_total - _ABSENT_LOGIT)  # ONNX has no logaddexp.
    return logits - log_total[..., None, None], _ABSENT_LOGIT - log_total


def heatmap_cross_entropy(logits: Tensor, targets: Tensor, in_image: Tensor) -> Tensor:
    """Return the (n, K) cross-entropy of (n, K, rows, columns) logits.

    Each heat map should have equal Gaussians at its M `targets`, which are (n, K, M, 2) shares of the window's width
    and height. A target that is outside the window, or not (n, K, M) `in_image`, counts as absent.
    """
    log_cells, log_absent = heatmap_log_probabilities(logits)
    is_present = in_image & ((targets > 0) & (targets < 1)).all(dim=-1)
    rows, columns = logits.shape[2:]
    # A round Gaussian is the product of one along x and one along y, so no two-dimensional target is needed.
    along_x = _gaussian_over_cells(targets[..., 0], columns)
    along_y = _gaussian_over_cells(targets[..., 1], rows)
    log_present = ((along_y @ log_cells) * along_x).sum(dim=-1)
    return -torch.where(is_present, log_present, log_absent[..., None]).mean(dim=-1)


def _gaussian_over_cells(positions: Tensor, cell_count: int) -> Tensor:
    """Return (..., cell_count) weights that add up to one, around (...,) positions from 0 to 1."""
    cell_centres = torch.arange(cell_count, device=positions.device) + 0.5
    distances = (cell_centres - cell_count * positions[..., None]) / TARGET_STD
    return (-0.5 * distances**2).clamp(min=_MIN_TARGET_EXPONENT).softmax(dim=-1)
