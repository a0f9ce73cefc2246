"""Read DeepLabCut's single-animal and multi-animal predictions, from CSV or pandas' HDF5."""

import io
import pickle
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import h5py
import numpy as np
import pandas as pd

from fgar.core.arrays import FloatArray
from fgar.tracking.poses import estimate_positions
from fgar.tracking.positions import Positions

MIN_LIKELIHOOD = 0.5
_LANDMARK_INDIVIDUAL = "single"  # DeepLabCut's individual for keypoints that belong to no animal


def read_csv(path: Path, separator: str) -> dict[str, Positions]:
    """Return the positions of each individual in a CSV file, keyed by name."""
    first_cells = pd.read_csv(path, sep=separator, header=None, nrows=4, usecols=[0])[0].tolist()
    header_rows = list(range(first_cells.index("coords") + 1))
    table = pd.read_csv(path, sep=separator, header=header_rows, index_col=0)
    return _split_individuals(table.index.to_numpy(float), table.columns, table.to_numpy(float))


def read_hdf5(group: h5py.Group) -> dict[str, Positions]:
    """Return the positions of each individual in a stored DataFrame, keyed by name.

    `pandas.read_hdf` is not used, because it executes any code that the file's pickles name.
    """
    if "table" in group:
        table = group["table"]
        columns = _RestrictedUnpickler(io.BytesIO(table.attrs["values_block_0_kind"])).load()
        return _split_individuals(table["index"].astype(float), columns, table["values_block_0"])
    levels = (
        group[f"block0_items_level{i}"].asstr("utf-8")[:][group[f"block0_items_label{i}"][:]]
        for i in range(group.attrs["block0_items_nlevels"])
    )
    columns = list(zip(*levels, strict=True))
    return _split_individuals(group["axis1"][:].astype(float), columns, group["block0_values"][:])


class _RestrictedUnpickler(pickle.Unpickler):
    """Loads only built-in containers, strings and numbers."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError(f"its column names refer to {module}.{name}")


def _split_individuals(
    frame_indices: FloatArray, columns: Sequence[tuple[str, ...]], values: FloatArray
) -> dict[str, Positions]:
    """Group `values`, shape (n_frames, n_columns), by individual.

    Each column name is (scorer, optional individual, keypoint, "x" | "y" | "likelihood").
    """
    series: dict[tuple[str, str], dict[str, FloatArray]] = defaultdict(dict)
    for (_, *individual, keypoint, coordinate), column in zip(columns, values.T, strict=True):
        series["".join(individual) or "animal", keypoint][coordinate] = column
    poses: dict[str, dict[str, FloatArray]] = defaultdict(dict)
    for (name, keypoint), fields in series.items():
        is_unreliable = np.less(fields.get("likelihood", 1.0), MIN_LIKELIHOOD)
        poses[name][keypoint] = np.where(is_unreliable, np.nan, [fields["x"], fields["y"]]).T
    return {
        name: estimate_positions(frame_indices, pose)
        for name, pose in poses.items()
        if name != _LANDMARK_INDIVIDUAL
    }
