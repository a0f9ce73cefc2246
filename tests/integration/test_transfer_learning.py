"""A background encoder is paired with the learned one, or with raw factors replaces it."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar.encoding.mixture_encoder import MixtureEncoder
from fgar.encoding.paired_encoder import BACKGROUND_WEIGHT
from fgar.models.evidence import compute_evidence
from tests.support import SMALL_SETTINGS, load_model_clips, write_moving_texture_video


@pytest.fixture(scope="module")
def options(shared_workspace):
    return {"workspace": shared_workspace, "jobs": 1}


@pytest.fixture(scope="module")
def workshop(demo):
    return fgar.load_dataset(demo / "workshop")


@pytest.fixture(scope="module")
def transferred(workshop, model_file, options):
    subset = workshop.subset(groups=workshop.groups[:2])
    return fgar.Recognizer(background=model_file, **options).fit(subset), subset


def test_background_mixture_is_paired_with_the_learned_one(transferred, recognizer, options):
    model, subset = transferred[0].model_, transferred[1]
    pair = model.features.encoder.parts["mbh"]
    background_encoder = recognizer.model_.features.encoder.parts["mbh"]
    standalone_encoder = (
        fgar.AttributeVectorizer(**options).fit(subset).features_.encoder.parts["mbh"]
    )
    assert pair.learned.digest == standalone_encoder.digest
    assert np.array_equal(
        pair.borrowed.vocabulary.mixture.means, background_encoder.vocabulary.mixture.means
    )
    assert pair.borrowed.encoding.axes.shape[1] == len(subset.segments) - 1
    variances = pair.encode(load_model_clips(transferred[0], subset.segments)).values.var(axis=0)
    assert variances[pair.n_learned :].sum() / variances.sum() == pytest.approx(
        BACKGROUND_WEIGHT, abs=1e-3
    )


def test_transferred_model_round_trips_and_has_evidence(transferred, workshop, options, tmp_path):
    transferred[0].save(tmp_path / "model.fgar")
    loaded = fgar.Recognizer.load(tmp_path / "model.fgar", **options)
    segment = workshop.segments[-1]
    (prediction,), (clip,) = transferred[0].predict([segment]), load_model_clips(loaded, [segment])
    assert loaded.predict([segment]) == [prediction]
    first, second = workshop.classes[:2]
    margin = compute_evidence(loaded.model_, clip, first, second).margin
    assert margin == pytest.approx(prediction.scores[first] - prediction.scores[second], abs=2e-3)


def test_refit_keeps_both_mixtures_frozen(transferred, workshop, options, monkeypatch):
    recognizer = fgar.Recognizer(**options)
    recognizer.model_ = before = transferred[0].model_
    monkeypatch.delattr(MixtureEncoder, "from_vocabulary")
    after = recognizer.refit(workshop).model_
    assert (after.features.encoder, len(after.examples)) == (
        before.features.encoder,
        len(workshop.segments),
    )


def test_paper_recipe_fits_only_the_classifier(kitchen, workshop, options, tmp_path):
    paper_settings = replace(SMALL_SETTINGS, normalise=False, descriptors=("mbh",), rank=10)
    source = fgar.Recognizer(paper_settings, **options).fit(kitchen)
    source.save(path := tmp_path / "source.fgar")
    model = fgar.Recognizer(background=path, **options).fit(workshop).model_
    assert model.classes == workshop.classes
    assert (
        model.features.encoder.parts["mbh"].digest
        == source.model_.features.encoder.parts["mbh"].digest
    )
    with pytest.raises(fgar.FgarError, match="learned with mixtures = 16, not 32"):
        fgar.Recognizer(replace(paper_settings, mixtures=32), background=path)


def test_background_with_too_few_clips_is_rejected(
    small_label_table, held_out_segments, workshop, options, tmp_path
):
    fgar.Recognizer(SMALL_SETTINGS, **options).fit(small_label_table).save(
        path := tmp_path / "tiny.fgar"
    )
    with pytest.raises(fgar.FgarError, match="has 8 clips with movement, and needs 10"):
        fgar.Recognizer(background=path, **options)
    (directory := tmp_path / "videos").mkdir()
    write_moving_texture_video(directory / "still.mp4", (0, 0))
    for segment in held_out_segments:
        shutil.copy(segment.video, directory)
    with pytest.raises(fgar.FgarError, match="has 12 clips with movement, and needs 30"):
        fgar.evaluate(
            workshop, replace(SMALL_SETTINGS, normalise=False), background=directory, **options
        )
