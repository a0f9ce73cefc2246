"""Timelines from a model trained only on trimmed clips: its classifier on a sliding window."""

from dataclasses import dataclass, replace

import numpy as np

from fgar.core.class_groups import ClassGroups
from fgar.encoding.clips import Clip
from fgar.encoding.recordings import Recording
from fgar.models.timeline.bouts import compute_min_probability
from fgar.models.timeline.decoder import PRIOR_LOG_DURATION_STD, SemiMarkovDecoder
from fgar.models.timeline.scores import ClassGroupScores, ClipModel, TimeStepScores

MAX_BATCH_WINDOWS = 1000
MAX_REJECTED_FRACTION = {True: 0.5, False: 0.8}
"""If more of the moving windows are rejected, the scene is the cause. Keyed by `is_new_scene`."""


@dataclass(frozen=True)
class SlidingWindow:
    seconds: float
    overlap: int = 4
    """The number of windows that cover each time step."""
    min_probability: float = 0.5
    """The probability that a class must exceed to be predicted in a training scene."""
    evidence_weight: float = 2.0
    log_duration_std: float = PRIOR_LOG_DURATION_STD

    def compute_scores(
        self, model: ClipModel, full_clip: Clip, thread_count: int
    ) -> TimeStepScores:
        cached = full_clip.cached
        step_times = full_clip.cached.trajectories.times
        classes = model.classes
        width = max(self.seconds, cached.step_seconds)
        hop = max(width / self.overlap, cached.step_seconds)
        window_steps = min(round(width / cached.step_seconds), full_clip.stop - full_clip.first)
        starts = Recording(cached).compute_step_times(hop) - width / 2
        first_steps = np.searchsorted(step_times, starts).clip(
            full_clip.first, full_clip.stop - window_steps
        )
        windows = [replace(full_clip, first=i, stop=i + window_steps) for i in first_steps.tolist()]
        probabilities = np.zeros((len(windows), len(classes) + 1))
        is_novel, is_new_scene = np.zeros(len(windows), bool), False
        for start in range(0, len(windows), MAX_BATCH_WINDOWS):
            predictions = model.classify_clips(
                windows[start : start + MAX_BATCH_WINDOWS], thread_count
            )
            for step, prediction in enumerate(predictions, start):
                if prediction.label is not None:
                    probabilities[step, :-1] = list(prediction.probabilities.values())
                    is_novel[step] = bool(prediction.unfamiliar)
                    is_new_scene = bool(prediction.new_scene)
        chance, is_moving = 1 / len(classes), probabilities.sum(axis=1) > 0
        is_uncertain = is_novel | (probabilities.max(axis=1) < self.min_probability)
        rejected_count = (is_uncertain if is_new_scene else is_novel)[is_moving].sum()
        if is_scene_shift := bool(
            rejected_count > MAX_REJECTED_FRACTION[is_new_scene] * is_moving.sum()
        ):
            # Most windows are novel in this scene, so novelty does not indicate absence of action.
            is_novel[:], probabilities[:, -1] = False, compute_min_probability(chance)
        else:
            probabilities[is_novel], probabilities[:, -1] = 0, self.min_probability
        group_scores = ClassGroupScores(
            probabilities,
            self.evidence_weight * np.log(probabilities + 1e-2),
            SemiMarkovDecoder.from_prior(len(classes) + 1, width / hop, self.log_duration_std),
            np.full(len(classes) + 1, chance),
        )
        return TimeStepScores(
            hop, ClassGroups(classes), [group_scores], is_novel, is_new_scene or is_scene_shift
        )
