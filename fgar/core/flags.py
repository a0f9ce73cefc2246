"""Lossless conversion between `Settings` and command-line options."""

import json
from collections.abc import Collection, Iterable
from dataclasses import fields
from typing import Any

from fgar.core.constraints import require_choice
from fgar.core.crop import Crop
from fgar.core.settings import Settings

DEDICATED_OPTIONS = (
    *("size", "frame_rate", "follow", "descriptors", "mixtures", "rank", "encoding", "kernel"),
    *("cnn_weights", "cnn_epochs", "seed"),
)
"""The settings that have an option of the same name. All others use `--set NAME=VALUE`."""


def format_settings_flags(settings: Settings, excluded_fields: Collection[str] = ()) -> list[str]:
    """Return the options that reproduce `settings`, omitting the fields in `excluded_fields`.

    Only the preset, the method and the settings that differ from their defaults are listed.
    """
    defaults = Settings(preset=settings.preset, method=settings.method)
    flags = [] if settings.preset == "default" else [f"--preset={settings.preset}"]
    flags += [] if settings.method == Settings.method else [f"--method={settings.method}"]
    for name in (field.name for field in fields(Settings) if field.name not in excluded_fields):
        value = getattr(settings, name)
        if value == getattr(defaults, name):
            continue
        if isinstance(value, Crop):
            flags.append(f"--crop={value},{value.frame_width},{value.frame_height}")
        elif name in DEDICATED_OPTIONS and value is not None:
            text = ",".join(value) if isinstance(value, tuple) else value
            flags.append(f"--{name.replace('_', '-')}={text}")
        else:
            flags.append(f"--set={name}={value if isinstance(value, str) else json.dumps(value)}")
    return flags


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse strings such as "cost=3", "components=null" and "flow=dis" into values by field."""
    field_names, values = [field.name for field in fields(Settings)], {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        name = name.strip().lower().replace("-", "_")
        require_choice("setting", name, field_names)
        try:
            values[name] = json.loads(text.lower())
        except ValueError:
            values[name] = text.strip()
    return values
