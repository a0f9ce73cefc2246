"""A new descriptor, or a new method, is its own code and one line in a registry."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pytest

import fgar
from fgar import Recognizer
from fgar.cache.records import Batch
from fgar.core.arrays import FloatArray
from fgar.core.prediction import Prediction
from fgar.core.registry import DESCRIPTORS, METHODS
from fgar.core.settings import Settings
from fgar.descriptors.protocol import LOCATION_FIELDS, Descriptor
from fgar.encoding.clips import load_clips
from fgar.models.evidence import compute_evidence
from fgar.models.method import Method
from tests.support import SMALL_SETTINGS


@dataclass(frozen=True)
class Flicker(Descriptor):
    """How much each cell of a 3 × 3 grid changes from one frame to the next."""

    file_suffix, title, summary = "flicker", "Flicker", "change"
    dtype = np.dtype([*LOCATION_FIELDS, ("change", np.float32, 9)])

    power: float = 0.5

    def extract(self, frames, settings):
        frames = ((frame.time, frame.to_image(48, 48, "gray").astype(float)) for frame in frames)
        for (start, before), (end, after) in pairwise(frames):
            record = np.zeros(1, self.dtype)
            record["start"], record["end"], record["position"] = start, end, 0.5
            record["change"] = np.abs(after - before).reshape(3, 16, 3, 16).mean((1, 3)).ravel()
            yield Batch((start + end) / 2, record)

    def get_values(self, records):
        return records["change"] ** np.float32(self.power)


@dataclass(frozen=True)
class NearestMean(Method):
    """A nearest-centroid classifier on flicker vectors."""

    extractors = (Flicker(),)

    settings: Settings
    means: dict[str, FloatArray]

    @property
    def classes(self):
        return sorted(self.means)

    @classmethod
    def fit(cls, clips, training):
        by_class = defaultdict(list)
        for clip in clips:
            by_class[clip.segment.label].append(compute_flicker_vector(clip))
        return cls(
            training.settings,
            {name: np.mean(flickers, axis=0) for name, flickers in by_class.items()},
        )

    def classify_clips(self, clips):
        predictions = []
        for clip in clips:
            scores = {
                label: -np.linalg.norm(mean - compute_flicker_vector(clip))
                for label, mean in self.means.items()
            }
            predictions.append(Prediction(clip.segment, max(scores, key=scores.get), scores=scores))
        return predictions


def compute_flicker_vector(clip):
    return np.sort(Flicker().get_values(clip.load_records(Flicker()).read_all()).std(axis=0))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A separate workspace: without the extensions, other tests could not open these runs."""
    return tmp_path_factory.mktemp("extensions")


@pytest.fixture(autouse=True)
def register_extensions(monkeypatch):
    monkeypatch.setitem(DESCRIPTORS, "flicker", f"{__name__}:Flicker")
    monkeypatch.setitem(METHODS, "nearest mean", f"{__name__}:NearestMean")


@pytest.mark.parametrize(
    "changes",
    [
        {"descriptors": ("flicker",), "mixtures": 2},
        {"descriptors": ("mbh", "flicker")},
        {"method": "nearest mean"},
    ],
    ids=["descriptor alone", "descriptor with mbh", "method"],
)
def test_extension_is_evaluated_saved_and_loaded(kitchen, workspace, tmp_path, changes):
    segments = tuple(segment for segment in kitchen.segments if segment.label in ("chop", "stir"))
    options = {"workspace": workspace, "jobs": 1}
    settings = replace(SMALL_SETTINGS, **changes)
    directory = fgar.evaluate(replace(kitchen, segments=segments), settings, **options).folder
    run = fgar.Run(directory)
    assert (run.results.settings, len(run.results.test_outcomes)) == (settings, 24)
    assert min(run.results.accuracy, run.results.mean_ap) > 0.7
    test_outcomes = [outcome for outcome in run.results.outcomes if outcome.fold == 0]
    loaded = Recognizer.load(run.model_path(0), workspace=tmp_path, jobs=1)
    predictions = loaded.predict(outcome.segment for outcome in test_outcomes)
    assert [prediction.label for prediction in predictions] == [
        outcome.predicted for outcome in test_outcomes
    ]


def test_new_descriptor_has_evidence_and_timelines(demo, shared_workspace):
    settings = replace(SMALL_SETTINGS, descriptors=("mbh", "flicker"))
    recognizer = Recognizer(settings, workspace=shared_workspace, jobs=1).fit(demo / "recordings")
    model, video = recognizer.model_, demo / "recordings/synthetic_recording_11.mp4"
    assert set(model.timeline.windows.axes) == {"mbh", "flicker"}
    assert len(recognizer.segment(video)[0].segments) > 5
    (clip,) = load_clips([fgar.Segment(video, start=2, end=4)], settings, recognizer.resources)
    scores = model.classify_clips([clip])[0].scores
    evidence = compute_evidence(model, clip, "chop", "stir")
    assert len(evidence.parts["flicker"]) == pytest.approx(50, abs=2)
    assert evidence.margin == pytest.approx(scores["chop"] - scores["stir"], abs=2e-3)
