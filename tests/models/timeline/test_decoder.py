from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.core.time_steps import find_label_bouts
from fgar.models.timeline.decoder import SemiMarkovDecoder, _decode_viterbi


def sample_noisy_bouts(rng, bout_count):
    """Return weak evidence, shape (n_steps, 3), and the true class of each step."""
    labels = np.repeat(
        np.cumsum(rng.integers(1, 3, bout_count)) % 3, rng.integers(5, 40, bout_count)
    )
    return 0.1 * (np.eye(3)[labels] + rng.normal(0, 1, (len(labels), 3))), labels


@given(st.integers(0, 999))
def test_insertion_bonuses_correct_the_bout_count_of_new_data(seed):
    rng = np.random.default_rng(seed)
    held_out, (evidence, _) = sample_noisy_bouts(rng, 300), sample_noisy_bouts(rng, 300)
    decoder = SemiMarkovDecoder.fit([held_out[1]], 3)
    tuned_decoder = decoder.fit_insertion_bonuses([held_out], groups=np.zeros(3, int))
    assert len(find_label_bouts(decoder.decode(evidence))) < 0.8 * 300
    assert len(find_label_bouts(tuned_decoder.decode(evidence))) == pytest.approx(300, rel=0.12)


@given(st.integers(0, 999))
def test_viterbi_equals_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    evidence, durations, transitions = (
        rng.normal(size=shape) for shape in ((3, 6), (3, 6), (3, 3))
    )
    explicit_count, slopes = rng.integers(1, 7), -rng.random(3)
    for index in range(explicit_count, 6):
        durations[:, index] = durations[:, index - 1] + slopes
    np.fill_diagonal(transitions, -1e9)

    def score_labels(labels):
        bouts = find_label_bouts(np.array(labels))
        total = sum(evidence[c, a:b].sum() + durations[c, b - a - 1] for c, a, b in bouts)
        return total + sum(transitions[x[0], y[0]] for x, y in pairwise(bouts))

    totals = np.pad(evidence.cumsum(axis=1), ((0, 0), (1, 0)))
    assert tuple(
        _decode_viterbi(totals, durations[:, :explicit_count].copy(), slopes, transitions)
    ) == max(product(range(3), repeat=6), key=score_labels)


def test_long_bout_is_not_split_by_bonuses():
    decoder = SemiMarkovDecoder.fit([np.repeat([0, 1] * 10, 100)], 2).with_bonuses(np.full(2, 6.0))
    assert not decoder.decode(np.tile([0.0, -0.5], (5000, 1))).any()


def test_brief_bout_is_found_within_a_long_one():
    labels = np.repeat([0, 1, 0], [200, 8, 200])
    evidence = np.where(labels[:, None], [-1.3, 0], [0, -9])
    assert SemiMarkovDecoder.from_prior(2, 4, 0.7).decode(evidence).tolist() == labels.tolist()


def test_learned_durations_remove_flicker_but_allow_a_long_bout():
    decoder = SemiMarkovDecoder.fit([np.repeat([0, 1] * 10, 20)], 2)
    labels = np.repeat([0, 1, 0], [20, 900, 20])
    noisy = np.where(np.arange(len(labels)) % 9 == 4, 1 - labels, labels)
    assert decoder.decode(2.0 * np.eye(2)[noisy]).tolist() == labels.tolist()
