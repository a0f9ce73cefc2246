from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fgar.core.track import Track
from fgar.demo.overhead import Insect
from fgar.descriptors.following import locomotion, posture

WALKER = Insect(1, [("walk", 2)])


def create_track(insect):
    x, y, heading = insect.poses.T
    no_neighbour = np.full((len(x), 2), np.nan)
    return Track(np.arange(len(x)) / 25, x, y, np.degrees(heading), insect.length, no_neighbour)


@given(st.integers(0, 99), st.sampled_from([0, 1]))
def test_mirrored_posture_matches_posture_of_mirrored_image(seed, axis):
    image = np.random.default_rng(seed).integers(0, 128, (posture.SIDE,) * 2, np.uint8)
    histograms = posture.compute_histograms(image)
    expected = posture.compute_histograms(2 * np.flip(image, 1 - axis))
    assert np.allclose(posture.mirror_histograms(histograms[None], axis)[0], expected, atol=1e-4)


@given(st.floats(-180, 180), st.floats(0.3, 3))
def test_locomotion_is_invariant_to_rotation_and_scale(degrees, zoom):
    track = create_track(WALKER)
    track = replace(track, neighbour=track.position + np.array([40, 10]))
    similarity = zoom * np.exp(1j * np.radians(degrees))
    position, neighbour_position = (
        points @ (1, 1j) * similarity for points in (track.position, track.neighbour)
    )
    neighbour = np.column_stack([neighbour_position.real, neighbour_position.imag])
    rotated = Track(
        track.time,
        position.real,
        position.imag,
        track.heading + degrees,
        zoom * track.size,
        neighbour,
    )
    assert np.allclose(
        locomotion.compute_locomotion(rotated), locomotion.compute_locomotion(track), atol=1e-6
    )
