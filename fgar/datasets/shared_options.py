"""Load several label sources with one set of options, each used where it applies."""

from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from fgar.core.errors import DataError
from fgar.datasets.errors import ChoiceNeededError, InapplicableOptionError
from fgar.datasets.export import is_prediction_file
from fgar.datasets.options import ReadOptions

_DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(ReadOptions)}


class SharedOptions:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._rejections: list[dict[tuple[str, object], DataError]] = []

    def load[Loaded](self, source: object, load: Callable[..., Loaded]) -> Loaded:
        """Call `load` with the options as keywords, and retry without each rejected option."""
        options, rejected = self._options, dict[tuple[str, object], DataError]()
        if (
            isinstance(source, str | Path)
            and Path(source).is_file()
            and is_prediction_file(Path(source))
        ):
            options = replace(options, columns=None)
        self._rejections.append(rejected)
        while True:
            try:
                return load(**asdict(options))
            except (InapplicableOptionError, ChoiceNeededError) as error:
                name, value = error.option, getattr(error, "value", None)
                if (current := getattr(options, name)) == _DEFAULTS[name] or name == "columns":
                    raise
                rejected[name, value] = error
                remaining: Any = (
                    tuple(item for item in current if item != value) if value else _DEFAULTS[name]
                )
                options = replace(options, **{name: remaining})

    def require_used(self) -> None:
        """Raise the error of any option that every source rejected."""
        for key, error in self._rejections[-1].items():
            if all(key in rejected for rejected in self._rejections):
                raise error
