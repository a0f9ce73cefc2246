"""The versions of the cache format and of the libraries that produced a result."""

import platform
from importlib.metadata import version

CACHE_VERSION = 11
"""Increment on any change to extracted or learned values, to invalidate existing caches."""

_LIBRARIES = ("fgar", "av", "numba", "numpy", "opencv-python-headless", "scikit-learn", "scipy")


def get_library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
