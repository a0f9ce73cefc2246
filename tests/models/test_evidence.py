from dataclasses import replace

import cv2
import numpy as np
import pytest

import fgar
from fgar.cache.records import compute_midpoints
from fgar.demo.rendering import create_demo_specs
from fgar.models.evidence import compute_evidence
from tests.support import SMALL_SETTINGS, load_model_clips


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"encoding": "supervector"},
        {"encoding": "fisher"},
        {"normalise": False, "components": None},
    ],
    ids=["attribute", "supervector", "fisher", "raw factors"],
)
def test_parts_sum_to_the_margin(small_label_table, held_out_segments, shared_workspace, changes):
    recognizer = fgar.Recognizer(
        replace(SMALL_SETTINGS, **changes), workspace=shared_workspace, jobs=1
    ).fit(fgar.load_dataset(small_label_table))
    model = recognizer.model_
    for clip in load_model_clips(recognizer, held_out_segments[:3]):
        chop_score, stir_score = model.classifier.svm.compute_scores(
            model.features.transform_clips([clip])
        )[0]
        evidence = compute_evidence(model, clip, "stir", "chop")
        assert {len(parts) for parts in evidence.parts.values()} == {len(clip.trajectories)}
        assert evidence.margin == pytest.approx(stir_score - chop_score, abs=2e-3)


def test_evidence_concentrates_on_the_hand_and_tool(recognizer, demo, held_out_segments):
    specs = {spec.video: spec for spec in create_demo_specs(demo)[demo / "labels.csv"]}
    hand_evidence = total_evidence = max_hand_area = 0.0
    for clip in load_model_clips(recognizer, held_out_segments[::2]):
        label, scene = clip.segment.label, specs[clip.segment.video].scene
        rival = "chop" if label == "stir" else "stir"
        parts = sum(compute_evidence(recognizer.model_, clip, label, rival).parts.values())
        trajectories = clip.trajectories.read_all()
        times = compute_midpoints(trajectories)
        for time in np.unique(times):
            # Flow is estimated in patches, so it extends some pixels past the outline.
            hand_mask = (
                cv2.distanceTransform(
                    np.uint8(scene.render_hand(time)[..., 3] == 0), cv2.DIST_L2, 3
                )
                <= 20
            )
            x, y = trajectories["points"][times == time, 7].astype(int).T
            hand_evidence += parts[times == time] @ hand_mask[y, x]
            max_hand_area = max(max_hand_area, hand_mask.mean())
        total_evidence += parts.sum()
    assert max_hand_area < 0.35
    assert hand_evidence > 0.75 * total_evidence > 0


def test_rbf_kernel_is_rejected(small_label_table, held_out_segments, shared_workspace):
    recognizer = fgar.Recognizer(
        replace(SMALL_SETTINGS, kernel="rbf"), workspace=shared_workspace
    ).fit(fgar.load_dataset(small_label_table))
    with pytest.raises(fgar.FgarError, match="linear"):
        compute_evidence(
            recognizer.model_,
            load_model_clips(recognizer, held_out_segments[:1])[0],
            "chop",
            "stir",
        )
