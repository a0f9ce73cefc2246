from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import fgar
from fgar import Recognizer, Segment
from fgar.encoding.encoder import Encoder
from fgar.encoding.mixture_encoder import MixtureEncoder
from fgar.video.decoding import decode_video
from fgar.video.previews import iter_preview_frames
from fgar.video.writing import write_video
from tests.support import SMALL_SETTINGS, write_moving_texture_video
from tests.video_variants import BROKEN, VARIANTS


@pytest.fixture(scope="module")
def chop_segment(held_out_segments):
    return next(segment for segment in held_out_segments if segment.label == "chop")


@pytest.fixture
def small_recognizer(shared_workspace):
    """An unfitted recognizer with `SMALL_SETTINGS`."""
    return Recognizer(SMALL_SETTINGS, workspace=shared_workspace, jobs=1)


def test_predict_generalises_to_a_held_out_performer(recognizer, held_out_segments):
    predictions = recognizer.predict(held_out_segments)
    pairs = zip(predictions, held_out_segments, strict=True)
    assert np.mean([prediction.label == segment.label for prediction, segment in pairs]) >= 0.75
    for prediction in predictions:
        assert prediction.calibrated
        assert sum(prediction.probabilities.values()) == pytest.approx(1)
        assert prediction.confidence == prediction.probabilities[prediction.label]


def test_transform_rank_is_limited_by_the_training_clip_count(recognizer, held_out_segments):
    # 60 training clips allow 59 factors, and the amount of motion comes last.
    assert recognizer.transform(held_out_segments).shape == (12, 2 * 59 + 1)


@pytest.mark.parametrize("variant", VARIANTS)
def test_predict_is_invariant_to_the_video_format(recognizer, chop_segment, tmp_path, variant):
    (prediction,) = recognizer.predict(VARIANTS[variant](chop_segment.video, tmp_path))
    assert prediction.label == chop_segment.label


@pytest.mark.parametrize("corruption", BROKEN)
def test_predict_abstains_on_a_corrupt_file_and_continues(
    model_file, chop_segment, tmp_path, corruption
):
    broken = BROKEN[corruption](chop_segment.video, tmp_path)
    loaded = Recognizer.load(model_file, workspace=tmp_path / "workspace", jobs=1)
    failed, valid = loaded.predict([Segment(broken), chop_segment.video])
    assert (failed.label, failed.confidence, valid.label) == (None, None, chop_segment.label)
    assert broken.name in failed.reason
    assert len(list(loaded.resources.cache.directory.glob("*.tracks"))) == 1


def test_predict_labels_a_motionless_clip_only_after_training_on_some(
    recognizer, small_recognizer, small_label_table, tmp_path
):
    still_videos = [
        write_moving_texture_video(tmp_path / f"still{i}.mp4", (0, 0), 1 + i / 5) for i in range(3)
    ]
    (abstention,) = recognizer.predict(still_videos[0])
    assert abstention.label is None
    assert "Nothing moves in" in abstention.reason
    assert "still0.mp4" in abstention.reason

    dataset = fgar.load_dataset(small_label_table)
    segments = (*dataset.segments, *(Segment(video, "rest") for video in still_videos[1:]))
    small_recognizer.fit(replace(dataset, segments=segments))
    assert small_recognizer.predict(still_videos[0])[0].label == "rest"


def test_predict_labels_a_third_of_a_second_but_not_a_single_frame(
    recognizer, chop_segment, tmp_path
):
    frames = list(iter_preview_frames(chop_segment.observation, 0.5, 0.85, 240))
    write_video(tmp_path / "brief.mp4", frames, 25)
    write_video(tmp_path / "one.mp4", frames[:1], 25)
    brief, single_frame = recognizer.predict([tmp_path / "brief.mp4", tmp_path / "one.mp4"])
    assert (brief.label is not None, single_frame.label) == (True, None)
    assert "one.mp4 is too short" in single_frame.reason


def test_predict_marks_novel_motion_as_unfamiliar(recognizer, held_out_segments, tmp_path):
    assert recognizer.predict(write_moving_texture_video(tmp_path / "pan.mp4"))[0].unfamiliar
    predictions = recognizer.predict(held_out_segments)
    assert np.mean([prediction.unfamiliar for prediction in predictions]) < 0.5


def test_predict_is_uncalibrated_after_too_few_training_clips(
    small_recognizer, small_label_table, chop_segment
):
    (prediction,) = small_recognizer.fit(fgar.load_dataset(small_label_table)).predict(
        [chop_segment]
    )
    assert (prediction.label, prediction.calibrated, prediction.unfamiliar) == ("chop", False, None)


def test_fit_depends_on_the_seed_but_not_on_worker_count_or_row_order(
    small_label_table, held_out_segments, tmp_path
):
    dataset = fgar.load_dataset(small_label_table)

    def compute_vectors(settings, training_set, jobs):
        fitted = Recognizer(settings, workspace=tmp_path / str(jobs), jobs=jobs).fit(training_set)
        return fitted.transform(held_out_segments[:2])

    expected = compute_vectors(SMALL_SETTINGS, dataset, jobs=1)
    reversed_dataset = replace(dataset, segments=dataset.segments[::-1])
    actual = compute_vectors(SMALL_SETTINGS, reversed_dataset, jobs=2)
    np.testing.assert_allclose(expected, actual, atol=1e-6)
    reseeded = compute_vectors(replace(SMALL_SETTINGS, seed=1), dataset, jobs=1)
    assert not np.allclose(expected, reseeded, atol=1e-3)


def test_fit_reuses_the_cached_encoder_after_relabelling(
    small_label_table, shared_workspace, chop_segment, monkeypatch
):
    def fit_recognizer(**read_options):
        dataset = fgar.load_dataset(small_label_table, **read_options)
        return Recognizer(SMALL_SETTINGS, workspace=shared_workspace, jobs=1).fit(dataset)

    fit_recognizer()
    monkeypatch.delattr(MixtureEncoder, "fit")
    assert fit_recognizer(merge=("chop=dice",)).predict([chop_segment])[0].label == "dice"


def test_fit_encodes_clips_of_later_batches_like_the_first(
    small_label_table, tmp_path, monkeypatch
):
    monkeypatch.setattr("fgar.encoding.mixture_encoder.MAX_BATCH_CLIPS", 5)
    dataset = fgar.load_dataset(small_label_table)
    fitted = Recognizer(SMALL_SETTINGS, workspace=tmp_path, jobs=1).fit(dataset)
    fitted.resources.cache.clear()
    np.testing.assert_allclose(fitted.model_.example_features, fitted.transform(dataset), atol=1e-3)


def test_fit_reports_the_causes_if_no_clip_is_usable(small_label_table, tmp_path):
    segments = tuple(
        Segment(write_moving_texture_video(tmp_path / f"{label}.mp4", seconds=0.04), label)
        for label in "ab"
    )
    with pytest.raises(fgar.FgarError, match=r"has none\.\n.*a\.mp4 is too short"):
        Recognizer(workspace=tmp_path, jobs=1).fit(
            replace(fgar.load_dataset(small_label_table), segments=segments)
        )


def test_fit_rejects_a_single_class_before_extraction(small_label_table, tmp_path):
    with pytest.raises(fgar.FgarError, match=r"two classes.*only 'chop'"):
        Recognizer(workspace=tmp_path).fit(fgar.load_dataset(small_label_table, drop=("stir",)))
    assert not list(tmp_path.iterdir())


def test_fit_accepts_a_path_but_not_a_single_segment(
    small_recognizer, small_label_table, chop_segment
):
    assert small_recognizer.fit(str(small_label_table)).predict([chop_segment])[0].label == "chop"
    with pytest.raises(fgar.FgarError, match="not a Segment"):
        small_recognizer.fit(chop_segment)


def test_refit_encodes_only_new_segments(demo, shared_workspace, monkeypatch):
    dataset = fgar.load_dataset(demo / "recordings")
    recognizer = Recognizer(replace(SMALL_SETTINGS, seed=7), workspace=shared_workspace, jobs=1)
    before = recognizer.fit(replace(dataset, segments=dataset.segments[1:])).model_
    encoded, encode = [], MixtureEncoder.encode
    monkeypatch.delattr(MixtureEncoder, "fit")
    monkeypatch.delattr(MixtureEncoder, "create_step_statistics")
    monkeypatch.setattr(
        MixtureEncoder,
        "encode",
        lambda encoder, clips: encoded.extend(clips) or encode(encoder, clips),
    )
    after = recognizer.refit(dataset).model_
    assert [clip.segment for clip in encoded] == [dataset.segments[0]] * 2
    assert after.features.encoder == before.features.encoder
    assert len(after.examples) == len(before.examples) + 1
    assert not np.array_equal(
        after.timeline.regression.model.weights, before.timeline.regression.model.weights
    )


def test_fit_on_few_clips_refits_the_encoder_in_each_calibration_fold(
    small_recognizer, kitchen, monkeypatch
):
    segments = tuple(s for s in kitchen.segments if s.group <= "performer 3" and s.label <= "grate")
    training_sets, fit = [], Encoder.fit
    monkeypatch.setattr(
        Encoder,
        "fit",
        lambda clips, *arguments: training_sets.append(clips) or fit(clips, *arguments),
    )
    model = small_recognizer.fit(replace(kitchen, segments=segments)).model_
    assert model.classifier.calibration.is_calibrated
    assert [len({clip.segment.group for clip in clips}) for clips in training_sets] == [3, 2, 2, 2]


def test_save_backs_up_a_model_and_refuses_to_overwrite_other_files(recognizer, tmp_path):
    assert recognizer.save(path := tmp_path / "model.fgar") is None
    assert recognizer.save(path).read_bytes() == path.read_bytes()
    (table := tmp_path / "labels.csv").write_text("video,label")
    with pytest.raises(fgar.FgarError):
        recognizer.save(table)
    assert table.read_text() == "video,label"


def test_segment_marks_training_videos_and_requires_a_frame_rate(
    recognizer, kitchen, held_out_segments, make_video, tmp_path
):
    video_without_rate = make_video(tmp_path / "a.mjpeg", codec="mjpeg", pixel_format="yuvj420p")
    timelines = recognizer.segment(
        [kitchen.segments[0].video, held_out_segments[0].video, video_without_rate]
    )
    assert [timeline.is_in_training for timeline in timelines] == [True, False, False]
    needs_rate = ["--true-rate" in (timeline.reason or "") for timeline in timelines]
    assert needs_rate == [False, False, True]


def test_saved_model_keeps_its_training_true_rate_as_the_default(
    small_recognizer, small_label_table, shared_workspace, tmp_path
):
    for index, clip in enumerate(fgar.load_dataset(small_label_table).segments):
        pages = [
            Image.fromarray(frame.to_image(160, 120, "gray")) for frame in decode_video(clip.video)
        ]
        (stack_path := tmp_path / clip.label / f"{index}.tif").parent.mkdir(exist_ok=True)
        pages[0].save(stack_path, save_all=True, append_images=pages[1:])
    small_recognizer.fit(fgar.load_dataset(tmp_path, true_rate=12.5)).save(tmp_path / "model.fgar")
    loaded = Recognizer.load(tmp_path / "model.fgar", workspace=shared_workspace)
    durations = [loaded.segment(stack_path, true_rate)[0].duration for true_rate in (None, 25)]
    assert durations == pytest.approx([len(pages) / 12.5, len(pages) / 25], abs=0.1)
