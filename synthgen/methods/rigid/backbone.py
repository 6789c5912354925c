"""The first three stages of a ResNet from timm, whose convolutions serve both the detector and the close-ups."""

import copy
from typing import Literal

import torch
from torch import Tensor, nn

from synthgen.methods.rigid.settings import RigidSettings
from synthgen.training.layers import create_timm_model

Task = Literal["detect", "close_up"]


class NormForEachTask(nn.Module):
    """A batch norm for each task, since whole images and close-ups have different statistics."""

    def __init__(self, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.detect = norm
        self.close_up = copy.deepcopy(norm)
        self.task: Task = "detect"

    def forward(self, x: Tensor) -> Tensor:
        return getattr(self, self.task)(x)


def split_norms(module: nn.Module) -> None:
    """Replace every batch norm below a module with a `NormForEachTask`."""
    for name, child in module.named_children():
        if isinstance(child, nn.BatchNorm2d):
            setattr(module, name, NormForEachTask(child))
        else:
            split_norms(child)


def select_task(module: nn.Module, task: Task) -> None:
    """Switch every `NormForEachTask` below a module."""
    for each in module.modules():
        if isinstance(each, NormForEachTask):
            each.task = task


class Backbone(nn.Module):
    """A pretrained one is frozen down to a stride of 4, which saves a third of the time and keeps it general."""

    def __init__(self, settings: RigidSettings, fresh: bool) -> None:
        """Only a `fresh` one downloads its pretrained weights."""
        super().__init__()
        resnet = create_timm_model(settings.backbone, settings.pretrained and fresh)
        blocks = settings.blocks
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.maxpool, resnet.act1, resnet.layer1[:blocks])
        self.stages = nn.ModuleList([resnet.layer2[:blocks], resnet.layer3[:blocks]])
        self.channels = [level["num_chs"] for level in resnet.feature_info[1:4]]
        self._is_frozen = settings.pretrained
        if self._is_frozen:
            self.stem.requires_grad_(False)
        else:
            split_norms(self.stem)
        split_norms(self.stages)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the features of (n, 3, H, W) normalized images at strides of 4, 8 and 16."""
        if self._is_frozen:
            self.stem.eval()  # A frozen batch norm must keep its statistics too.
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self._is_frozen):
            features = [self.stem(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features
