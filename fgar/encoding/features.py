"""The feature vectors for clip and sequence classifiers, search and active learning.

An encoder's statistics are pooled in two ways. A clip's vector includes the relative time within
the clip, so it is not a sum over time steps. A time step's vector is built from running sums, so
hours of video are encoded quickly.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.settings import Settings
from fgar.encoding.clips import Clip, FailedClip, select_usable
from fgar.encoding.encoder import Encoder
from fgar.encoding.fusion import Fusion
from fgar.encoding.recordings import Mirror, Recording
from fgar.encoding.windows import FeatureSequence, WindowEncoder


@dataclass(frozen=True)
class Features:
    encoder: Encoder
    fusion: Fusion

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        clips: Sequence[Clip],
        settings: Settings,
        factors: Mapping[str, float] | None = None,
    ) -> Self:
        """Fit the centring and scaling to `clips`. `factors` weight the descriptors (default 1)."""
        factors = factors or dict.fromkeys(encoder.parts, 1.0)
        return cls(encoder, Fusion.fit(encoder.embed_clips(clips), factors, settings))

    @property
    def names(self) -> list[str]:
        """The name of each feature of a clip's vector."""
        sizes = {name: len(centre) for name, centre in self.fusion.centres.items()}
        return [
            *(f"{name}_{index}" for name, size in sizes.items() for index in range(size)),
            "motion",
        ]

    def transform_clips(
        self, clips: Sequence[Clip | FailedClip], thread_count: int = 1, use_cache: bool = True
    ) -> FloatArray:
        """Return shape (n_clips, n_features), with NaN rows for failed clips."""
        n_features = sum(map(len, self.fusion.centres.values())) + 1
        vectors = np.full((len(clips), n_features), np.nan, np.float32)
        if usable_clips := select_usable(clips):
            embedding = self.encoder.select_descriptors(self.fusion.centres).embed_clips(
                usable_clips, thread_count, use_cache
            )
            vectors[[isinstance(clip, Clip) for clip in clips]] = self.fusion.transform(embedding)
        return vectors

    def encode_sequences(
        self,
        recording: Recording,
        windows: WindowEncoder,
        mirrors: Iterable[Mirror],
        thread_count: int = 1,
    ) -> list[FeatureSequence]:
        """Return the vectors of all time steps, for each of the recording's `mirrors`."""
        views = (replace(recording, mirror=mirror) for mirror in mirrors)
        return [windows.encode_recording(self.encoder, view, thread_count) for view in views]
