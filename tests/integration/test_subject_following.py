"""Recognition with a view that follows the subject, from training to overlays."""

from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

import fgar
from fgar.cache.previews import encode_chunk
from fgar.core.time_steps import compute_class_mask
from fgar.core.timeline import UnobservedReason
from fgar.core.track import Track
from fgar.demo.overhead import ACTIONS
from fgar.demo.rendering import create_overhead_spec, render_demo_video
from fgar.encoding.follow_mode import resolve_follow_mode
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore
from fgar.models.evidence import compute_evidence
from fgar.plots.overlay_renderer import OverlayRenderer
from fgar.video.decoding import decode_video, probe_video
from fgar.video.tracked_crop import TrackedCrop
from fgar.video.writing import write_video
from tests.support import SMALL_SETTINGS, load_model_clips, write_moving_texture_video

pytestmark = pytest.mark.slow

FAST_SETTINGS = replace(SMALL_SETTINGS, sequence_model="linear", most_nested=0, size=80)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("following")


@pytest.fixture(scope="module")
def specs(workspace):
    specs = [
        create_overhead_spec(workspace, performer, round_count=1) for performer in (19, 20, 21, 22)
    ]
    for spec in specs:
        render_demo_video(spec)
    return specs


@pytest.fixture(scope="module")
def fitted_recognizer(specs, workspace):
    labels = [segment for spec in specs[:3] for segment in spec.segments]
    fgar.Recognizer(FAST_SETTINGS, workspace=workspace, jobs=1).fit(labels).save(
        workspace / "m.fgar"
    )
    return fgar.Recognizer.load(workspace / "m.fgar", workspace=workspace, jobs=1)


def write_images(path, images):
    write_video(path, ((index / 25, image) for index, image in enumerate(images)), 25)
    return path


def compute_accuracy(timeline, expected, delay=0.0):
    times = np.arange(0, expected[-1].end, 0.1)
    predicted = compute_class_mask(times + delay, timeline.segments, ACTIONS)
    return (predicted & compute_class_mask(times, expected, ACTIONS)).any(axis=0).mean()


def create_track(insect):
    x, y, heading = insect.poses.T
    no_neighbour = np.full((len(x), 2), np.nan)
    return Track(np.arange(len(x)) / 25, x, y, np.degrees(heading), insect.length, no_neighbour)


def test_follow_mode_is_resolved_reported_and_saved(fitted_recognizer):
    assert fitted_recognizer.model.settings.follow == "head-up"
    assert "head up" in fitted_recognizer.choice_
    assert list(fitted_recognizer.model.timeline.windows.axes) == [
        "hof",
        "mbh",
        "posture",
        "locomotion",
    ]


def test_model_generalises_to_rotated_scaled_video_with_late_subject(
    fitted_recognizer, specs, workspace
):
    insect = specs[3].scene
    images = [*[insect._floor] * 50, *(image for _, image in insect.render_frames())]
    rotated = (cv2.resize(np.rot90(image), None, fx=1.5, fy=1.5) for image in images)
    (timeline,) = fitted_recognizer.segment(
        video := write_images(workspace / "turned.mp4", rotated)
    )
    assert compute_accuracy(timeline, specs[3].segments, delay=2.0) > 0.8
    gap = timeline.unlabelled[0]
    assert (gap.reason, gap.is_unobserved) == (UnobservedReason.SUBJECT_LOST, True)
    assert (gap.start, gap.end) == pytest.approx((0, 2), abs=0.1)
    (prediction,) = fitted_recognizer.predict([fgar.Segment(video, start=0, end=1.5)])
    assert "not found" in prediction.reason


def test_two_subjects_in_one_video_get_separate_timelines(fitted_recognizer, specs, workspace):
    first, second = specs[2].scene, specs[3].scene
    frames = zip(first.render_frames(), second.render_frames(), strict=False)
    video = write_images(workspace / "pair.mp4", (np.hstack([a, b]) for (_, a), (_, b) in frames))
    frame_count = min(len(first.poses), len(second.poses))
    tables = [
        pd.DataFrame(poses[:frame_count], columns=["x", "y", "heading_rad"]).assign(track=name)
        for name, poses in {"a": first.poses, "b": second.poses + np.array([320, 0, 0])}.items()
    ]
    pd.concat(tables).to_csv(workspace / "pair.csv", index_label="frame")
    subjects = [fgar.Observation(video, tracks=workspace / "pair.csv", track=name) for name in "ab"]
    for timeline, spec in zip(fitted_recognizer.segment(subjects), specs[2:], strict=True):
        assert (
            compute_accuracy(timeline, [s for s in spec.segments if s.end < frame_count / 25]) > 0.7
        )


def test_video_without_subject_gets_a_reason(fitted_recognizer, specs, workspace):
    (timeline,) = fitted_recognizer.segment(
        write_images(workspace / "empty.mp4", [specs[0].scene._floor] * 50)
    )
    assert not timeline.segments
    assert "no single small subject" in timeline.reason


def test_trajectories_and_evidence_are_drawn_on_the_subject(fitted_recognizer, specs):
    groom = next(segment for segment in specs[0].segments if segment.label == "groom")
    (clip,), insect = load_model_clips(fitted_recognizer, [groom]), specs[0].scene
    overlay = OverlayRenderer(fitted_recognizer.model, clip).colour_by_evidence(
        compute_evidence(fitted_recognizer.model, clip, "groom", "rest")
    )
    pose = insect.poses[round(12.5 * (groom.start + groom.end))]
    offsets = (overlay.trajectories["points"][:, 8] - pose[:2]) @ (1, 1j) / np.exp(1j * pose[2])
    assert 0.2 < np.median(offsets.real) / insect.length < 0.8  # at the forelegs
    assert np.abs(np.median(overlay.heat_maps[0].records["points"], axis=0) - pose[:2]).max() < 4
    assert overlay.draw(insect.render_frame(0), groom.start + 1).shape == (240, 320, 3)


def test_resolve_follow_mode_depends_on_videos_and_settings(fitted_recognizer, specs, workspace):
    def resolve_mode(videos, **changes):
        observations = map(fgar.Observation.from_video, videos)
        return resolve_follow_mode(
            fgar.Settings(**changes), observations, fitted_recognizer.resources
        ).follow

    insect = specs[0].video
    texture = write_moving_texture_video(workspace / "texture.mp4", (3, 1), seconds=11)
    assert resolve_mode([insect]) == "head-up"
    assert resolve_mode([insect], follow="off") == resolve_mode([insect], preset="paper") == "off"
    assert resolve_mode([texture]) == resolve_mode([fgar.Observation(insect, end=5)]) == "auto"
    assert resolve_mode([insect], crop=fgar.Crop(0, 0, 40, 30, 320, 240)) == "auto"
    (workspace / "side.csv").write_text("time,x,y,size\n0,20,60,20\n5,140,62,20\n10,20,60,20\n")
    assert resolve_mode([fgar.Observation(texture, tracks=workspace / "side.csv")]) == "upright"
    with pytest.raises(fgar.FgarError, match="require tracking"):
        fgar.Settings(follow="off", descriptors=("posture",))


def test_place_descriptor_is_selected_when_only_position_predicts_the_class(
    fitted_recognizer, specs, workspace
):
    labels = [
        fgar.Segment(spec.video, "left" if x < 160 else "right", start=start, end=start + 1)
        for spec in specs
        for start, x in enumerate(spec.scene.poses[12:-25:25, 0].tolist())
    ]
    recognizer = fgar.Recognizer(FAST_SETTINGS, workspace=workspace, jobs=1).fit(
        labels, timeline=False
    )
    assert "place" in recognizer.model.selection.nonzero_factors


def test_label_preview_shows_tracked_crop_beside_the_frame(fitted_recognizer, specs, workspace):
    fgar.track(specs[0].video, workspace=workspace).to_frame().to_csv(workspace / "own.csv")
    tracked = fgar.Observation(specs[0].video, tracks=workspace / "own.csv")
    cache = fitted_recognizer.resources.cache
    session = LabellingSession(
        [fgar.Segment(tracked)],
        LabelStore(workspace / "store", workspace),
        fitted_recognizer.resources,
    )
    assert session.get_tracked_crop(fgar.Observation(specs[0].video)) is None
    path, _ = encode_chunk(cache, tracked, 0, session.get_tracked_crop(tracked))
    assert (probe_video(path).width, probe_video(path).height) == (320 + 240, 240)
    image = next(decode_video(path)).to_image(560, 240, "gray")
    assert image[80:160, 435:445].mean() < 90 < image[:20, 330:].mean()


def test_tracked_crop_is_centred_and_head_up(specs):
    rest = next(segment for segment in specs[0].segments if segment.label == "rest")
    tracked_crop = TrackedCrop(create_track(specs[0].scene), True)
    frames = decode_video(specs[0].video, rest.start + 1)
    image = tracked_crop.crop_frame(next(frames)).to_image(60, 60, "gray").astype(float)
    assert np.abs(image - image[:, ::-1]).mean() < 10
    assert image[16:44, 29:31].max() < 100 < image[:10].min()
