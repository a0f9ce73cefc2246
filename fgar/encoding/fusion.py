"""Concatenate the descriptors' vectors and the amount of motion into the classifier's input."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.cache.vectors import Vectors
from fgar.core.arrays import FloatArray
from fgar.core.settings import Settings
from fgar.descriptors.protocol import load_descriptor_class
from fgar.encoding.encoder import Embedding

_MIN_MOTION_STD = 0.25


@dataclass(frozen=True)
class Fusion:
    centres: dict[str, FloatArray]
    weights: dict[str, float]
    """Gains that make each part's mean squared norm in training its fraction of a total of 1."""
    unit_length: bool
    motion_centre: float
    motion_gain: float

    @classmethod
    def fit(cls, embedding: Embedding, factors: Mapping[str, float], settings: Settings) -> Self:
        """Fit the descriptors named in `factors`, each of which multiplies its fusion weight."""
        vectors = {name: embedding.vectors[name] for name in factors}
        centres = {name: part.values.mean(axis=0) for name, part in vectors.items()}
        motion_centre = float(embedding.motion.mean())
        if settings.uses_raw_factors:
            return cls(centres, dict.fromkeys(centres, 1.0), False, motion_centre, 0.0)
        raw_weights = {
            name: factors[name] * load_descriptor_class(name).fusion_weight for name in centres
        }
        total, weights = sum(raw_weights.values()), {}
        for name, part in vectors.items():
            norms = np.linalg.norm(part.values - centres[name], axis=1)
            # Far below 1 if the factor model was fitted to other videos.
            explained_fraction = (
                float(np.mean((norms / _compute_full_norms(part, centres[name])) ** 2)) + 1e-6
            )
            weights[name] = (raw_weights[name] / total / explained_fraction) ** 0.5
        motion_std = max(float(embedding.motion.std()), _MIN_MOTION_STD)
        return cls(centres, weights, True, motion_centre, settings.motion_weight / motion_std)

    def transform(self, embedding: Embedding) -> FloatArray:
        """Return shape (n_clips, n_features). The last feature is the amount of motion."""
        parts = [
            (embedding.vectors[name].values - centre) * self.compute_gains(embedding, name)[:, None]
            for name, centre in self.centres.items()
        ]
        motion = self.motion_gain * (embedding.motion[:, None] - self.motion_centre)
        return np.hstack([*parts, motion], dtype=np.float32)

    def compute_gains(self, embedding: Embedding, name: str) -> FloatArray:
        """Return the gain on each clip's centred vector of descriptor `name`, (n_clips,)."""
        norms = _compute_full_norms(embedding.vectors[name], self.centres[name])
        return self.weights[name] / (norms if self.unit_length else np.ones_like(norms))

    def split(self, features: FloatArray) -> dict[str, FloatArray]:
        """Return the columns of `features` by descriptor."""
        ends = np.cumsum([len(centre) for centre in self.centres.values()])
        return dict(zip(self.centres, np.split(features, ends, axis=-1), strict=False))


def _compute_full_norms(part: Vectors, centre: FloatArray) -> FloatArray:
    """Return the norms of the centred vectors, including the factor model's residual.

    The residual is larger for new clips than for training clips. Omitting it would overstate their
    similarity to the training clips.
    """
    return np.hypot(np.linalg.norm(part.values - centre, axis=1), part.remainders) + 1e-9
