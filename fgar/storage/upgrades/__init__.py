"""Upgrade the tree of an older file to the current format, one version at a time.

An upgrade works on plain values and imports nothing from fgar, so later changes cannot alter it. It
makes the older version's implicit defaults explicit. Arrays appear in the tree by name.
"""

from collections.abc import Callable
from typing import Any

from fgar.storage.upgrades import to_2, to_3, to_4

Upgrade = Callable[[dict[str, Any]], dict[str, Any]]

MODEL: list[Upgrade] = [to_2.upgrade_model, to_3.upgrade_model, to_4.upgrade_model]
RESULTS: list[Upgrade] = [to_2.upgrade_results, to_3.upgrade_results, to_4.upgrade_results]
STUDY: list[Upgrade] = [to_2.upgrade_study, to_3.upgrade_study, to_4.upgrade_study]
EXPLORATION: list[Upgrade] = [to_2.upgrade_exploration, to_4.upgrade_exploration]
