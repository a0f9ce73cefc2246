"""Conversion between objects and plain trees of JSON values, driven by type annotations.

The fields of a dataclass are its stored keys. Every key is required, and no other is allowed. Only
classes named by the annotations or by `register_tagged_union` are constructed, whatever a file
contains.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_origin

import numpy as np
from cattrs import Converter
from cattrs.gen import make_dict_structure_fn

from fgar.core.registry import Registry, get_registered_name, load_class

Tree = Any
"""Nested dicts and lists of JSON scalars."""


@dataclass
class Attachments:
    """The data outside a tree to which the tree refers.

    Attributes:
        arrays: The arrays, by the names that replace them in the tree.
        workspace: Paths inside this directory are stored relative to it, so that it can be moved.
    """

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    workspace: Path | None = None


_converter = Converter(detailed_validation=False, unstruct_collection_overrides={tuple: list})
_attachments: ContextVar[Attachments] = ContextVar("attachments")


def to_tree(value: Any, annotation: Any, attachments: Attachments) -> Tree:
    """Convert `value` of type `annotation` to a tree, and add its arrays to `attachments`."""
    with _attachments.set(attachments):
        return _converter.unstructure(value, annotation)


def from_tree(tree: Tree, annotation: Any, attachments: Attachments) -> Any:
    """Convert `tree` to a value of type `annotation`, taking its arrays from `attachments`."""
    with _attachments.set(attachments):
        return _converter.structure(tree, annotation)


def hash_value(value: Any) -> str:
    """Return a hash of the class name, fields and arrays of `value`, for use as a cache key."""
    with _attachments.set(attachments := Attachments()):
        tree = _serialise_fields(value)
    digest = hashlib.sha256(json.dumps([type(value).__name__, tree]).encode())
    for array in attachments.arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def register_stored_type(
    annotation: Any, stored_type: type, pack: Callable[..., Any], unpack: Any
) -> None:
    """Store values of type `annotation` as a `stored_type`, converted by `pack` and `unpack`."""
    _register_hooks(
        annotation,
        lambda value: _converter.unstructure(pack(value)),
        lambda tree: unpack(_converter.structure(tree, stored_type)),
    )


def register_tagged_union(annotation: Any, classes: Mapping[str, type] | Registry) -> None:
    """Store values of type `annotation` as {tag: fields}, where `classes` maps tags to classes."""

    def serialise_tagged(value: Any) -> Tree:
        return {get_registered_name(classes, value): _serialise_fields(value)}

    def deserialise_tagged(tree: Tree) -> Any:
        ((tag, content),) = tree.items()
        cls = load_class(classes, tag)
        has_fields = is_dataclass(cls)
        return _converter.structure(content, cls) if has_fields else cls(**content)

    _register_hooks(annotation, serialise_tagged, deserialise_tagged)


def _register_hooks(
    annotation: Any, serialise: Callable[[Any], Tree], deserialise: Callable[[Tree], Any]
) -> None:
    """Register the conversions for exactly `annotation`, and not for its subclasses."""
    _converter.register_unstructure_hook_func(lambda hint: hint == annotation, serialise)
    _converter.register_structure_hook_func(
        lambda hint: hint == annotation, lambda tree, _: deserialise(tree)
    )


def _serialise_fields(value: Any) -> Tree:
    return _converter.unstructure(value) if is_dataclass(value) else {}


def _create_dataclass_hook(cls: Any) -> Callable[[Tree, Any], Any]:
    """Return a structure hook that requires exactly the fields of `cls` as keys.

    cattrs would fill a missing key with its default, which may have changed since the file's save.
    """
    structure, keys = make_dict_structure_fn(cls, _converter), {key.name for key in fields(cls)}

    def deserialise_exactly(tree: Tree, _: Any) -> Any:
        if mismatched_keys := tree.keys() ^ keys:
            raise ValueError(
                f"{cls.__name__} has missing or unexpected keys: {sorted(mismatched_keys)}"
            )
        return structure(tree, cls)

    return deserialise_exactly


def _deserialise_scalar(tree: Tree, scalar_type: type) -> Any:
    if not isinstance(tree, (int, float) if scalar_type is float else scalar_type):
        raise TypeError(f"expected {scalar_type.__name__}, got {tree!r:.40}")
    return scalar_type(tree)


def _is_array(hint: Any) -> bool:
    return get_origin(hint) is np.ndarray


def _attach_array(array: np.ndarray) -> str:
    """Add `array` to the current attachments, and return its name."""
    arrays = _attachments.get().arrays
    arrays[name := f"{len(arrays)}.npy"] = array
    return name


def _serialise_path(path: Path) -> str:
    if (workspace := _attachments.get().workspace) and path.is_relative_to(workspace):
        path = path.relative_to(workspace)
    return path.as_posix()


_converter.register_structure_hook_factory(is_dataclass, _create_dataclass_hook)
_converter.register_unstructure_hook_func(_is_array, _attach_array)
_converter.register_structure_hook_func(_is_array, lambda name, _: _attachments.get().arrays[name])
_converter.register_unstructure_hook(Path, _serialise_path)
_converter.register_structure_hook(
    Path, lambda text, _: (_attachments.get().workspace or Path()) / text
)
for _scalar_type in (str, int, float, bool):
    _converter.register_unstructure_hook(_scalar_type, _scalar_type)
    _converter.register_structure_hook(_scalar_type, _deserialise_scalar)
