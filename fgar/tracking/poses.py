"""Estimate position, heading and body length from named keypoints, ignoring limbs and wings."""

import re
import warnings
from collections.abc import Mapping

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.tracking.positions import Positions

_LIMB = "wing|leg|paw|foot|hand|arm|knee|elbow|wrist|ankle|toe|antenna|whisker|(?<![a-z])fin"
_TAIL_BASE = "tail.?(base|root|start|0|1$)|(base|root).*tail|tti"
_REAR = f"{_TAIL_BASE}|abdomen|hip|rump|pelvis|sacrum|(?<![a-z])rear(?![a-z])"
_FRONT = "head|nose|snout|beak|neck|eye|(?<![rR])ear|^front$"
_CENTRE = "thorax|cent(er|re|roid)|trunk|torso|^(mid.?)?(body|back)$"


def estimate_positions(
    times: FloatArray, keypoints: Mapping[str, FloatArray], has_frame_indices: bool = True
) -> Positions:
    """Return the body's positions. Each keypoint has shape (n_samples, 2), with NaN if missing."""
    body = {name.casefold(): points for name, points in keypoints.items()}
    body = {name: points for name, points in body.items() if not re.search(_LIMB, name)} or body

    def select_keypoints(pattern: str) -> list[FloatArray]:
        return [points for name, points in body.items() if re.search(pattern, name)]

    # "back" usually means the dorsum. It means the rear end only when paired with "front".
    if "front" in body and "back" in body and not select_keypoints(_REAR):
        body["rear"] = body.pop("back")
    fronts, rears = select_keypoints(_FRONT), select_keypoints(_REAR) or select_keypoints("^tail$")
    # NumPy warns of the mean of an all-NaN slice.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        front, rear, centre, centroid = (
            np.nanmean(points, axis=0) if points else np.full((len(times), 2), np.nan)
            for points in (
                fronts,
                rears,
                select_keypoints(_CENTRE),
                select_keypoints(f"^(?!.*tail)|{_TAIL_BASE}"),
            )
        )
        lengths = [np.nanmedian(np.hypot(*(head - tail).T)) for head in fronts for tail in rears]
    points = _fill_missing(centre, (front + rear) / 2, centroid)
    dx, dy = _fill_missing(front - rear, front - centre, centre - rear).T
    body_length = max(filter(np.isfinite, lengths), default=None)
    return Positions(times, points, np.arctan2(dy, dx), body_length, has_frame_indices)


def _fill_missing(values: FloatArray, *fallbacks: FloatArray) -> FloatArray:
    """Replace each NaN in `values` by the first of `fallbacks` that has a number there."""
    for fallback in fallbacks:
        values = np.where(np.isnan(values), fallback, values)
    return values
