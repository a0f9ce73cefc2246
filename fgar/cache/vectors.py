"""Cached clip vectors, so that a new label requires only retraining the classifier."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fgar.cache.directory import Cache
from fgar.core.arrays import FloatArray

MAX_TABLE_BYTES = 64 * 2**20
"""Above this size, a table drops its oldest rows."""


@dataclass(frozen=True)
class Vectors:
    """The output of one descriptor's encoder for a batch of clips."""

    values: FloatArray  # (n_clips, n_values)
    remainders: FloatArray  # the norm of each clip's residual, (n_clips,)
    weights: FloatArray  # adapted mixture weights (eq. 6), (n_clips, n_mixtures)

    @property
    def arrays(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        return self.values, self.remainders, self.weights

    @staticmethod
    def from_values(values: FloatArray | Sequence[FloatArray]) -> Vectors:
        """Return the vectors of an encoder without a mixture: zero residuals and no weights."""
        clip_count = len(values)
        return Vectors(
            *(
                np.asarray(array, np.float32)
                for array in (values, np.zeros(clip_count), np.zeros((clip_count, 0)))
            )
        )

    @staticmethod
    def from_batches(batches: Sequence[Vectors]) -> Vectors:
        return Vectors(*map(np.concatenate, zip(*(batch.arrays for batch in batches), strict=True)))

    def __getitem__(self, indices: Any) -> Vectors:
        return Vectors(*(array[indices] for array in self.arrays))


@dataclass(frozen=True)
class _Rows:
    keys: list[str]
    vectors: Vectors


class VectorTable:
    """Vectors by key, in one file. Rows that a concurrent write discards are recomputed."""

    def __init__(self, cache: Cache, *identity: object) -> None:
        self._cache, self._path = cache, cache.get_path("vectors", *identity)
        self._rows: _Rows | None = cache.load(self._path, _Rows)

    def find_missing(self, keys: Iterable[str]) -> list[str]:
        stored_keys = set(self._rows.keys if self._rows else ())
        return [key for key in dict.fromkeys(keys) if key not in stored_keys]

    def add_rows(self, keys: list[str], vectors: Vectors) -> None:
        row_count = max(
            len(keys), MAX_TABLE_BYTES // sum(array[0].nbytes for array in vectors.arrays)
        )
        if self._rows:
            keys = self._rows.keys + keys
            vectors = Vectors.from_batches([self._rows.vectors, vectors])
        self._rows = _Rows(keys, vectors)
        self._cache.save(self._path, _Rows, _Rows(keys[-row_count:], vectors[-row_count:]))

    def __getitem__(self, keys: Iterable[str]) -> Vectors:
        assert self._rows is not None
        row_indices = {key: index for index, key in enumerate(self._rows.keys)}
        return self._rows.vectors[[row_indices[key] for key in keys]]
