"""What training measures about a new pixel classification forest."""

from typing import NamedTuple

import numpy as np

IMPORTANCE_GRID_SIZE = 11


class ForestDiagnostics(NamedTuple):
    out_of_bag_error: float
    """The fraction of misclassified samples."""
    permutation_importance: np.ndarray
    """A square grid around the pixel: the error's increase when the probes in a cell are permuted."""
    cell_size: str
    """With its unit."""
