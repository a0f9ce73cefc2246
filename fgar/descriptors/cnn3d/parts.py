"""The network's weights and outputs as plain arrays, which need no torch to store or read."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.descriptors.protocol import LOCATION_FIELDS

WINDOW_FRAMES = 16
FRAME_RATE = 15.0  # at which the Kinetics weights were trained
SIDE = 112
MAP_SHAPE = (2, 7, 7)  # time, rows and columns of the last feature map
CHANNEL_COUNT = 512

WINDOW_DTYPE = np.dtype(
    [
        ("start", np.float64),
        ("end", np.float64),
        ("corners", np.float32, (2, 2)),  # of the view, in source pixels
        ("activations", np.float16, (256, 4, 14, 14)),
    ]
)
"""The input of the last stage for 16 frames."""

REGION_DTYPE = np.dtype([*LOCATION_FIELDS, ("values", np.float16, CHANNEL_COUNT)])
"""One position in the last feature map."""


@dataclass(frozen=True)
class Weights:
    arrays: dict[str, FloatArray]

    @cached_property
    def digest(self) -> str:
        content = hashlib.sha256()
        for _, array in sorted(self.arrays.items()):
            content.update(array.tobytes())
        return content.hexdigest()[:32]


@dataclass(frozen=True)
class Trunk:
    """All but the last stage. It is never trained, so its outputs can be cached."""

    weights: Weights
    is_inflated: bool
    """Whether the weights are an image network's, repeated in time."""


@dataclass(frozen=True)
class ResNetWeights:
    trunk: Trunk
    last_stage: Weights
