"""The registered descriptors and methods, under the names that settings and stored files use.

Each entry is "module:name", so a class is imported only on first use.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

Registry = dict[str, str]

DESCRIPTORS: Registry = {
    "hog": "fgar.descriptors.trajectories.descriptor:Hog",
    "hof": "fgar.descriptors.trajectories.descriptor:Hof",
    "mbh": "fgar.descriptors.trajectories.descriptor:Mbh",
    "appearance": "fgar.descriptors.appearance.descriptor:Appearance",
    "appearance-change": "fgar.descriptors.appearance.descriptor:AppearanceChange",
    "video": "fgar.descriptors.video.descriptor:VideoDescriptor",
    "posture": "fgar.descriptors.following.descriptor:Posture",
    "locomotion": "fgar.descriptors.following.descriptor:Locomotion",
    "place": "fgar.descriptors.following.descriptor:Position",
    "cnn3d": "fgar.descriptors.cnn3d.descriptor:Cnn3d",
}
METHODS: Registry = {
    "attributes": "fgar.models.model:Model",
    "idt-fv": "fgar.models.baselines.fisher:FisherTrajectories",
    "tsn": "fgar.models.baselines.segment_networks:Tsn",
    "tsm": "fgar.models.baselines.segment_networks:Tsm",
}


def load_class(registry: Mapping[str, Any], name: str) -> Any:
    entry = registry[name]
    return resolve_name(entry) if isinstance(entry, str) else entry


def get_registered_name(registry: Mapping[str, Any], instance: object) -> str:
    instance_type = type(instance)
    aliases = instance_type, f"{instance_type.__module__}:{instance_type.__name__}"
    return next(name for name, entry in registry.items() if entry in aliases)
