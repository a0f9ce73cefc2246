"""A ResNet-18 on each sampled frame, and the consensus of their scores."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Self

import numpy as np
import torch
from torch import nn
from torchvision.models.resnet import BasicBlock, resnet18

from fgar.core.arrays import FloatArray, Image
from fgar.core.errors import FormatError
from fgar.core.settings import Settings
from fgar.descriptors.cnn3d.network import (
    IMAGENET_COLOURS,
    as_stored,
    as_tensor,
    assign_weights,
)
from fgar.descriptors.cnn3d.parts import Weights
from fgar.descriptors.devices import select_device


def apply_temporal_shift(
    feature_maps: torch.Tensor, n_segments: int, part_count: int
) -> torch.Tensor:
    """Shift 1 / `part_count` of the channels one frame forward, and as many one frame back.

    `feature_maps` has shape (n_clips × n_segments, n_channels, height, width). Clips are
    zero-padded in time.
    """
    clips = torch.unflatten(feature_maps, 0, (-1, n_segments))
    part_size = feature_maps.shape[1] // part_count
    shifted = torch.zeros_like(clips)
    shifted[:, 1:, :part_size] = clips[:, :-1, :part_size]
    shifted[:, :-1, part_size : 2 * part_size] = clips[:, 1:, part_size : 2 * part_size]
    shifted[:, :, 2 * part_size :] = clips[:, :, 2 * part_size :]
    return shifted.flatten(0, 1)


class SegmentNetwork(nn.Module):
    """TSN, or TSM if `shift_parts` is set. Deterministic: the caller supplies the dropout mask."""

    def __init__(
        self, weights: Weights, n_classes: int, settings: Settings, shift_parts: int | None
    ) -> None:
        super().__init__()
        with torch.device("meta"):
            self.resnet = resnet = resnet18(num_classes=n_classes)
        try:
            assign_weights(resnet, weights, strict=True)
        except RuntimeError as error:
            raise FormatError(
                f"The model's weights are not those of a ResNet-18 for {n_classes} classes. "
                "Copy it again from its source, or make a new one."
            ) from error
        stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
        stages = [stem, resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4]
        self.frozen = nn.Sequential(*stages[: settings.baseline_frozen]).requires_grad_(False)
        self.tuned = nn.Sequential(*stages[settings.baseline_frozen :])
        # Frozen stages do not shift, since they could not adapt to it.
        for block in self.tuned.modules():
            if shift_parts and isinstance(block, BasicBlock):
                # Residual shift: the identity branch keeps the unshifted feature maps.
                block.conv1.register_forward_pre_hook(
                    lambda _, feature_maps: apply_temporal_shift(
                        feature_maps[0], settings.baseline_segments, shift_parts
                    )
                )
        self.to(select_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Keep the frozen stages in evaluation mode, so their batch norms do not change."""
        super().train(mode).frozen.eval()
        return self

    def forward(self, views: Image, dropout: FloatArray | None = None) -> torch.Tensor:
        """Return scores, (n_clips, n_classes), for `views`, (n_clips, n_segments, side, side, 3).

        `dropout` holds a factor for each feature of each frame.
        """
        means, stds = (as_tensor(np.array(values)) for values in IMAGENET_COLOURS)
        images = ((as_tensor(views) / 255 - means) / stds).flatten(0, 1).permute(0, 3, 1, 2)
        features = self.tuned(self.frozen(images)).mean((2, 3)).unflatten(0, views.shape[:2])
        if dropout is not None:
            features = features * as_tensor(dropout)
        return self.resnet.fc(features).mean(1)

    def compute_scores(self, clips: Iterable[Image]) -> FloatArray:
        """Return each clip's mean score over its views, independently of the other clips."""
        with torch.inference_mode(), enable_deterministic_cudnn():
            return np.array([self(views).mean(0).cpu().numpy() for views in clips])

    def export_weights(self) -> Weights:
        state = self.resnet.state_dict()
        return Weights({name: as_stored(tensor) for name, tensor in state.items() if tensor.ndim})


def enable_deterministic_cudnn() -> AbstractContextManager[None]:
    """Return a context that disables cuDNN algorithms with an unspecified summation order."""
    return torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True)
