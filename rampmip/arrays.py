"""Aliases for the array types in signatures."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Ints = NDArray[np.int64]
type Bytes = NDArray[np.uint8]
type Flags = NDArray[np.bool_]
