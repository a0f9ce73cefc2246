import numpy as np
import pytest

from fgar import Settings
from fgar.model_selection.descriptor_selector import (
    average_descriptor_subsets,
    compute_priors,
    format_factors,
    score_colour_baseline,
)
from fgar.model_selection.splitter import Fold, Folds, SplitUnit
from tests.support import create_round_robin_folds

APPEARANCE_NAMES = Settings.looks


def sample_vectors(source_indices, strength, rng, n_values=40):
    """Return centred noise plus one random direction per source, such as a class or a scene."""
    vectors = strength * rng.normal(size=(source_indices.max() + 1, n_values))[source_indices]
    vectors += rng.normal(size=vectors.shape)
    return vectors - vectors.mean(axis=0)


def compute_factors(vectors, labels, blocks):
    folds = [Fold("", np.arange(0), np.flatnonzero(blocks == block)) for block in set(blocks)]
    vectors_by_name = dict(zip(("mbh", *APPEARANCE_NAMES), vectors, strict=True))
    return average_descriptor_subsets(
        vectors_by_name,
        compute_priors(APPEARANCE_NAMES, 1.0),
        labels,
        Folds(folds, SplitUnit.SCENE, ""),
    )


@pytest.mark.parametrize("informative_index", range(3))
def test_two_labels_per_class_identify_the_informative_descriptor(informative_index):
    rng, labels = np.random.default_rng(0), np.arange(20) // 2
    vectors = [
        sample_vectors(labels, 1.5 * (index == informative_index), rng) for index in range(3)
    ]
    factors = compute_factors(vectors, labels, np.arange(20))
    assert [factors[name] > 0 for name in APPEARANCE_NAMES] == [
        informative_index == 1,
        informative_index == 2,
    ]


def test_descriptor_that_encodes_only_the_scene_gets_low_weight():
    rng, scenes = np.random.default_rng(0), np.arange(240) // 4
    labels = scenes % 4
    vectors = (
        sample_vectors(labels, 0.3, rng),
        sample_vectors(scenes, 3, rng, 400),
        sample_vectors(labels, 0.3, rng),
    )
    by_scene, by_clip = (
        compute_factors(vectors, labels, blocks) for blocks in (scenes, np.arange(240))
    )
    assert by_scene["appearance"] < 0.3 * by_scene["mbh"]
    assert by_clip["appearance"] == by_clip["mbh"]


def test_one_label_per_class_leaves_the_weights_to_the_priors():
    labels = np.arange(6)
    first, second = (
        compute_factors([sample_vectors(labels, 1, rng) for _ in range(3)], labels, labels)
        for rng in (np.random.default_rng(0), np.random.default_rng(1))
    )
    assert first == second
    assert 0 < first["appearance"] < first["mbh"]


def test_format_factors_gives_each_fraction():
    factors = {"hof": 1, "mbh": 1, "appearance": 0, "appearance-change": 2 / 9}
    assert (
        format_factors(factors, Settings())
        == "Motion accounts for 75% and appearance change for 25%"
    )
    assert format_factors(factors | {"appearance-change": 0}, Settings()) == "Motion alone is used"


@pytest.mark.parametrize(("tint", "is_predictive"), [(0, False), (0.05, True)])
def test_colour_baseline_detects_a_faint_tint_per_class(tint, is_predictive):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    signatures = 1 + tint * rng.normal(size=(3, 50))[labels] + 0.02 * rng.normal(size=(90, 50))
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True)
    assert (
        score_colour_baseline(signatures, labels, create_round_robin_folds(90)) > 0.5
    ) == is_predictive
