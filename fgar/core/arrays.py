"""Type aliases for NumPy arrays. Shapes are documented where the arrays are used."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
Image = NDArray[np.uint8]
RecordArray = NDArray[Any]
"""A one-dimensional structured array. `fgar.descriptors.protocol` documents its fields."""
