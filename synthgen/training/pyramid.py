"""A ResNet from timm with a small decoder, which gives outputs for every cell of an image of any size."""

from torch import Tensor, nn

from synthgen.training.layers import Decoder, conv, create_timm_model, stage

COARSEST_STRIDE = 32  # An image's sides must be multiples of it.
_BACKBONE_STAGES = (1, 2, 3)  # timm's indices of the features at strides of 4, 8 and 16. The last stage is left out.
_CONTEXT_CHANNELS = 128  # Of the small stage that replaces it.


class ResNetPyramid(nn.Module):
    """The names of its layers are keys in stored weights."""

    def __init__(self, backbone: str, pretrained: bool, fresh: bool, widths: list[int], outputs: int) -> None:
        """A `pretrained` backbone is frozen down to a stride of 4. Only a `fresh` network downloads its weights.

        `widths` are the decoder's channels, up to a stride of 16. Three give cells of 4 pixels, and two of 8.
        """
        super().__init__()
        self.backbone = create_timm_model(
            backbone, pretrained and fresh, features_only=True, out_indices=_BACKBONE_STAGES
        )
        self._frozen_layers = self._early_layers() if pretrained else []
        for layer in self._frozen_layers:
            layer.requires_grad_(False)
        self._levels = len(widths)
        channels = self.backbone.feature_info.channels()[-self._levels :]
        self.context = nn.Sequential(
            conv(channels[-1], _CONTEXT_CHANNELS, kernel=1),
            stage(_CONTEXT_CHANNELS, _CONTEXT_CHANNELS, depth=2),
        )
        self.head = Decoder([*channels, _CONTEXT_CHANNELS], widths, outputs, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        """Return (n, outputs, rows, columns) for (n, 3, H, W) normalized images."""
        return self.head(self.encode(pixels))

    def encode(self, pixels: Tensor) -> list[Tensor]:
        """Return the features that `head` takes, from the finest on."""
        # A frozen batch norm must keep its statistics too.
        for layer in self._frozen_layers:
            layer.eval()
        features = self.backbone(pixels)[-self._levels :]
        return [*features, self.context(features[-1])]

    def _early_layers(self) -> list[nn.Module]:
        """Return the backbone's layers up to the one that gives its first features."""
        names = list(self.backbone)
        last_name = self.backbone.feature_info.module_name(0).replace(".", "_")
        return [self.backbone[name] for name in names[: names.index(last_name) + 1]]
