"""Cluster videos into scenes by their appearance, without labels or a network."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from fgar.cache.directory import Cache
from fgar.core.arrays import FloatArray, IntArray
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.video.content import compute_content_key
from fgar.video.signature import compute_scene_signature

MAX_CLUSTERED_VIDEOS = 3000
"""Further videos are assigned to the nearest scene."""
MAX_SCENE_DISTANCE = 0.12


@dataclass(frozen=True)
class Scenes:
    means: FloatArray  # of each scene's signatures, (n_scenes, n_values)
    max_distance: float = MAX_SCENE_DISTANCE
    """The maximum mean cosine distance between the videos of one scene."""

    def is_new(self, observation: Observation, cache: Cache) -> bool:
        return bool(1 - (self.means @ load_signature(observation, cache)).max() > self.max_distance)


@dataclass(frozen=True)
class _Clustering:
    scene_indices: IntArray
    scenes: Scenes


def find_scenes(
    observations: Iterable[Observation], cache: Cache | None
) -> tuple[dict[Observation, int], Scenes]:
    """Return each readable observation's scene index, and the scenes in descending size."""
    contents = {}
    for observation in dict.fromkeys(observations):
        with suppress(VideoError):
            contents[observation] = _get_first_frame_key(observation)
    by_content = {contents[key]: key for key in sorted(contents, key=contents.__getitem__)}
    cluster = partial(_cluster_videos, list(by_content.values()), cache)
    clustering = (
        cache.load_or_compute(cache.get_path("scenes", *by_content), _Clustering, cluster)
        if cache
        else cluster()
    )
    scene_indices = dict(zip(by_content, clustering.scene_indices.tolist(), strict=True))
    readable = {
        key: scene_indices[content]
        for key, content in contents.items()
        if scene_indices[content] >= 0
    }
    return readable, clustering.scenes


def _cluster_videos(videos: list[Observation], cache: Cache | None) -> _Clustering:
    """Cluster agglomeratively with average linkage. An unreadable video gets the index -1."""

    def try_load_signature(video: Observation) -> FloatArray | None:
        with suppress(VideoError):
            return load_signature(video, cache)
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(try_load_signature, videos))
    signatures = np.array([signature for signature in results if signature is not None])
    sample, scene_indices = signatures[:MAX_CLUSTERED_VIDEOS], np.full(len(videos), -1)
    clusters = np.zeros(len(sample), int)
    if len(sample) > 1:
        from scipy.cluster.hierarchy import fcluster, linkage

        clusters = (
            fcluster(linkage(sample, "average", "cosine"), MAX_SCENE_DISTANCE, "distance") - 1
        )
    clusters = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
    means = np.array([sample[clusters == cluster].mean(axis=0) for cluster in np.unique(clusters)])
    nearest_clusters = [
        (means @ signature).argmax() for signature in signatures[MAX_CLUSTERED_VIDEOS:]
    ]
    scene_indices[[signature is not None for signature in results]] = [*clusters, *nearest_clusters]
    return _Clustering(scene_indices, Scenes(means))


def load_signature(observation: Observation, cache: Cache | None) -> FloatArray:
    return _load_cached_signature(observation, _get_first_frame_key(observation), cache)


def _get_first_frame_key(observation: Observation) -> tuple[str, float]:
    return compute_content_key(observation), observation.span[0]


@lru_cache(maxsize=20_000)  # Every fold requests the same signatures.
def _load_cached_signature(
    observation: Observation, frame_key: object, cache: Cache | None
) -> FloatArray:
    compute = partial(compute_scene_signature, observation)
    return (
        cache.load_or_compute(cache.get_path("colours", frame_key), FloatArray, compute)
        if cache
        else compute()
    )
