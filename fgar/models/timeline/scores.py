"""The output of any sequence model, and the input of the decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from fgar.core.arrays import BoolArray, FloatArray
from fgar.core.class_groups import ClassGroups
from fgar.core.prediction import Prediction
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.clips import Clip
from fgar.encoding.features import Features
from fgar.models.timeline.decoder import SemiMarkovDecoder


@dataclass(frozen=True)
class ClassGroupScores:
    """One class group's scores. Its states are its classes, then an optional idle state."""

    probabilities: FloatArray  # (n_steps, n_states)
    evidence: FloatArray  # their logarithms, scaled for the decoder
    decoder: SemiMarkovDecoder
    chance_levels: FloatArray  # (n_states,)


@dataclass(frozen=True)
class TimeStepScores:
    hop: float
    """The seconds between consecutive time steps."""
    class_groups: ClassGroups
    group_scores: list[ClassGroupScores]
    is_novel: BoolArray
    """Whether each step matches no class, (n_steps,)."""
    is_novel_scene: bool = False


class ClipModel(Protocol):
    """The clip classifier that a sequence model depends on."""

    @property
    def features(self) -> Features: ...

    @property
    def classes(self) -> list[str]: ...

    def classify_clips(self, clips: Sequence[Clip], thread_count: int = 1) -> list[Prediction]: ...

    def is_new_scene(self, cached: CachedVideo) -> bool | None: ...
