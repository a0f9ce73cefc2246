"""Unambiguous display names for observations and clips."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from itertools import count

from fgar.core.formatting import replace_surrogates
from fgar.core.observation import Observation
from fgar.core.segment import Segment


def build_display_names(observations: Iterable[Observation]) -> dict[Observation, str]:
    """Return a display name for each observation.

    An unnamed observation uses its video's file name, with as many parent directories as are needed
    to distinguish the videos.
    """
    unique_observations = dict.fromkeys(observations)
    paths = {observation.video for observation in unique_observations if not observation.name}
    for depth in count(1):
        suffixes = {path: "/".join(path.parts[-depth:]) for path in paths}
        if len(set(suffixes.values())) == len(paths) or all(
            len(path.parts) <= depth for path in paths
        ):
            break
    return {
        observation: replace_surrogates(observation.format_name(suffixes.__getitem__))
        for observation in unique_observations
    }


def format_clip_name(segment: Segment, names: Mapping[Observation, str]) -> str:
    """Return the observation's name from `names`, followed by the segment's times if it has any."""
    observation = segment.observation
    name = names.get(observation) or build_display_names([observation])[observation]
    if segment.start is None and segment.end is None:
        return name
    end = "end" if segment.end is None else f"{segment.end:.5g} s"
    return f"{name}, {segment.span[0]:.5g}–{end}"


def deduplicate_names[Key: Hashable](names: Mapping[Key, str]) -> dict[Key, str]:
    """Return `names` with the suffixes " (1)", " (2)", ... added to duplicate values."""
    total_counts, running_counts, unique_names = Counter(names.values()), Counter[str](), {}
    for key, name in names.items():
        running_counts[name] += 1
        unique_names[key] = name if total_counts[name] == 1 else f"{name} ({running_counts[name]})"
    return unique_names
