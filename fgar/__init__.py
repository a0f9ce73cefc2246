"""Fine-grained action recognition in video, from a few labelled clips.

Start with `load_dataset`, `evaluate` and `Recognizer`. `ActionClassifier` and `AttributeVectorizer`
are the scikit-learn estimators.

`__init__.pyi` lists the public names, for type checkers and for this file (Scientific Python's SPEC
1). Each name is imported on first use, so that `fgar --help` starts quickly.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_IMPORTS = [statement for statement in _STUB.body if isinstance(statement, ast.ImportFrom)]
_MODULES = {alias.name: statement.module for statement in _IMPORTS for alias in statement.names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fgar")
    if name not in _MODULES:
        raise AttributeError(f"module 'fgar' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)
