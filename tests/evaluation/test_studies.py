import shutil
from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar.encoding.mixture_encoder import MixtureEncoder
from fgar.evaluation.studies import _format_significance
from fgar.evaluation.study import STUDY_FILE, TransferRow, VariantPredictions
from tests.support import SMALL_SETTINGS, write_moving_texture_video


def test_sweep_cell_equals_evaluation_with_its_settings(special_character_run, shared_workspace):
    dataset = fgar.load_dataset(special_character_run.results.source)
    study = fgar.sweep(
        dataset, SMALL_SETTINGS, mixtures=(4, 16), ranks=(2,), workspace=shared_workspace
    )
    cells = {(row.descriptor, row.mixtures, row.rank): row.accuracy for row in study.sweep}
    assert set(cells) == {
        (descriptor, *cell)
        for descriptor in ("hof", "mbh", "fused")
        for cell in ((4, 1000), (16, 2), (16, 1000))
    }
    assert (
        cells["fused", 16, 1000] == special_character_run.results.accuracy > cells["fused", 16, 2]
    )
    assert STUDY_FILE.load(max(shared_workspace.glob("studies/*.sweep")), shared_workspace) == study
    fused = [
        row
        for row in study.per_clip()
        if (row["descriptor"], row["mixtures"], row["rank"]) == ("fused", 16, 1000)
    ]
    assert {row["video"]: (row["predicted"], row["confidence"]) for row in fused} == {
        row["video"]: (row["predicted"], pytest.approx(row["confidence"]))
        for row in special_character_run.results.per_clip()
    }


def test_sweep_uses_the_cache_and_reports_abstentions(
    small_label_table, shared_workspace, tmp_path, monkeypatch
):
    dataset = fgar.load_dataset(small_label_table)
    still = fgar.Segment(
        write_moving_texture_video(tmp_path / "still.mp4", (0, 0)), "chop", "performer 1"
    )
    dataset = replace(dataset, segments=(*dataset.segments, still))
    options = {"mixtures": (4,), "ranks": (), "workspace": shared_workspace, "jobs": 1}
    first = fgar.sweep(dataset, SMALL_SETTINGS, **options)
    assert any(
        diagnostic.code == "clip_not_labelled" and "Nothing moves in" in diagnostic.message
        for diagnostic in first.problems
    )
    monkeypatch.delattr(MixtureEncoder, "fit")
    monkeypatch.delattr(MixtureEncoder, "encode")
    assert fgar.sweep(dataset, SMALL_SETTINGS, **options).sweep == first.sweep


def test_transfer_compares_on_the_same_folds(demo, shared_workspace):
    workshop = fgar.load_dataset(demo / "workshop")
    options = {"background": demo / "kitchen", "workspace": shared_workspace}
    study = fgar.transfer(workshop, SMALL_SETTINGS, mixtures=(8,), **options)
    rows = {(row.mixtures, row.clips_per_class): row for row in study.transfer}
    assert list(rows) == [(8, None), (16, 1), (16, 2), (16, 5), (16, None)]
    assert (
        rows[16, None].before
        == fgar.evaluate(workshop, SMALL_SETTINGS, workspace=shared_workspace).results.accuracy
    )
    assert (
        rows[16, None].after
        == fgar.evaluate(workshop, SMALL_SETTINGS, **options).results.accuracy
        > 0.6
    )
    assert np.mean(list(rows[16, 1].after_per_class.values())) == rows[16, 1].after


@pytest.mark.parametrize("study", [fgar.evaluate, fgar.transfer])
def test_background_with_test_videos_is_rejected(
    small_label_table, model_file, shared_workspace, study
):
    with pytest.raises(fgar.FgarError, match=r"kitchen\.fgar has seen 8 of the test videos"):
        study(
            fgar.load_dataset(small_label_table), background=model_file, workspace=shared_workspace
        )


def test_rejection_names_the_copy_in_the_background(
    small_label_table, demo, shared_workspace, tmp_path
):
    for video in fgar.load_dataset(demo / "workshop").videos[:10]:
        shutil.copy(video, tmp_path)
    shutil.copy(fgar.load_dataset(small_label_table).videos[0], tmp_path / "renamed.mp4")
    with pytest.raises(fgar.FgarError, match=r"has seen 1 of .* \(as .*renamed\.mp4\)"):
        fgar.evaluate(
            small_label_table, SMALL_SETTINGS, background=tmp_path, workspace=shared_workspace
        )


def test_format_significance_separates_effects_from_chance():
    def create_row(size, correct_before, correct_after):
        predictions = (
            VariantPredictions(["a"] * count + [None] * (20 - count), [])
            for count in (correct_before, correct_after)
        )
        return TransferRow(64, size, 0, 0, {}, {}, *predictions)

    assert _format_significance(
        [create_row(1, 5, 15), create_row(2, 15, 13), create_row(None, 20, 12)], ["a"] * 20
    ) == (
        "Transfer significantly raises accuracy at these clips per class: 1. "
        "Transfer significantly lowers accuracy at these clips per class: all. "
        "Any other difference may be chance, on 20 test clips."
    )
