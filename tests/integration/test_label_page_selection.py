"""The Label page selects descriptors and splits labels as training does."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import fgar
from fgar import Segment, Settings
from fgar.cache.resources import Resources
from fgar.datasets.observation_types import resolve_observation_types
from fgar.datasets.store.label import Label
from fgar.datasets.training_labels import select_training_labels
from fgar.labelling import edits
from fgar.labelling.index import SimilarityIndex, add_appearance_descriptors
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore
from fgar.model_selection.splitter import Splitter
from fgar.models.training_clips import load_training_clips
from tests.support import SMALL_SETTINGS
from tests.synthetic_scenes import WALLS, write_moving_object_video
from tests.video_variants import read_clip, write_clip

pytestmark = pytest.mark.slow

FAST_SETTINGS = Settings(mixtures=4, mixture_samples=3000, most_nested=0, sequence_model="linear")


def open_session(labels, settings, workspace, directory):
    """Return a session that has `labels`, and an index with appearance features."""
    full_segments = resolve_observation_types(
        list(dict.fromkeys(label.full_segment for label in labels))
    )
    resources = Resources.from_directory(workspace)
    SimilarityIndex.load_or_build(
        full_segments, None, add_appearance_descriptors(settings), resources
    )
    store = LabelStore(directory / "store", labels[0].video.parent)
    store.apply_change(edits.import_labels([], list(map(Label, labels))))
    return LabellingSession(full_segments, store, resources, settings)


def select_page_and_training_factors(session, workspace):
    """Return the factors of the page and of training, after checking that their folds are equal."""
    session.store.exporter.write()
    dataset, settings = select_training_labels(session.store.export_path), session.settings
    clips = load_training_clips(dataset, settings, Resources.from_directory(workspace))
    learner = session._get_learner()
    splitters = learner._selector.splitter, Splitter.from_clips(clips, settings)
    assert list_folds(splitters[0]) == list_folds(splitters[1])
    model = fgar.Recognizer(settings, workspace=workspace).fit(dataset, timeline=False).model_
    assert learner.classes == model.classes
    return learner.index.factors, model.selection.nonzero_factors


def list_folds(splitter):
    """Return each fold's training and test labels, as sets of (file name, class, start)."""
    keys = [(s.video.name, s.label, round(s.span[0], 2)) for s in splitter.segments]
    return [
        [{keys[index] for index in side} for side in (fold.train, fold.test)]
        for fold in splitter.split()
    ]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("selection")


@pytest.fixture(scope="module")
def direction_clips(workspace):
    """Clips that motion alone classifies."""
    return [
        Segment(
            write_moving_object_video(workspace / f"{label}{n}.mp4", WALLS[n], direction=angle),
            label,
        )
        for (label, angle), n in product({"right": 0, "down": np.pi / 2}.items(), range(6))
    ]


def test_appearance_gets_no_weight_if_motion_suffices(direction_clips, workspace, tmp_path):
    session = open_session(direction_clips, FAST_SETTINGS, workspace, tmp_path)
    assert "appearance" in session.index.reducer.columns
    assert select_page_and_training_factors(session, workspace) == ({"hof": 1, "mbh": 1},) * 2


def test_explicit_descriptors_keep_their_full_weight(direction_clips, workspace, tmp_path):
    settings = replace(FAST_SETTINGS, descriptors=("mbh", "appearance"))
    session = open_session(direction_clips, settings, workspace, tmp_path)
    assert (
        select_page_and_training_factors(session, workspace) == ({"mbh": 1, "appearance": 1},) * 2
    )


def test_appearance_is_selected_if_motion_is_uninformative(workspace, tmp_path):
    labels = [
        Segment(
            write_moving_object_video(workspace / f"{shape}{n}.mp4", WALLS[0], shape, direction=n),
            shape,
        )
        for shape, n in product(("ball", "cross"), range(6))
    ]
    page_factors, training_factors = select_page_and_training_factors(
        open_session(labels, FAST_SETTINGS, workspace, tmp_path), workspace
    )
    assert "appearance" in page_factors.keys() & training_factors.keys()


def test_reencoded_copy_is_excluded_from_the_fold_that_tests_its_original(
    small_label_table, shared_workspace, tmp_path
):
    labels = list(fgar.load_dataset(small_label_table).segments)
    copy = write_clip(tmp_path / "copy.mkv", *read_clip(labels[0].video), options={"crf": "26"})
    labels.append(Segment(copy, labels[0].label, labels[-1].group))
    session = open_session(labels, SMALL_SETTINGS, shared_workspace, tmp_path)
    select_page_and_training_factors(session, shared_workspace)
    train_keys, test_keys = next(
        fold
        for fold in list_folds(session._get_learner()._selector.splitter)
        if (labels[0].video.name, labels[0].label, 0) in fold[1]
    )
    assert ("copy.mkv", labels[0].label, 0) not in train_keys | test_keys


def test_no_action_is_a_class_in_both_after_recordings_are_finished(
    demo, shared_workspace, tmp_path
):
    bouts = [s for s in fgar.load_dataset(demo / "recordings").segments if s.label != "chop"]
    session = open_session(bouts, SMALL_SETTINGS, shared_workspace, tmp_path)
    session.store.apply_change(
        edits.declare_coverage(session.store.observations, is_exhaustive=True)
    )
    select_page_and_training_factors(session, shared_workspace)
    assert "no action" in session._get_learner().classes
    assert session.find_disputed_labels(5)[1] == len(bouts)
