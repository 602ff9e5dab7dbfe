"""The data as certificates hold them, and as certificates and checkpoints hash them."""

import numpy as np

from rampmip.model.problem import Problem


def serialise_data(problem: Problem) -> bytes:
    """Each row's features, label and weight, as little-endian doubles, with no negative zero."""
    return (np.column_stack([problem.X, problem.y, problem.weights]) + 0.0).astype("<f8").tobytes()
