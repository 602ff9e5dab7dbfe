import numpy as np
import pytest

from rampmip.tree.zero_one.rank import NO_PIVOT, create_modular_rows, find_coordinate_basis

FIRST_PRIME = create_modular_rows(np.ones((1, 1))).primes[0]


@pytest.mark.parametrize(
    ("rows", "rank"),
    [
        ([[1, 2, 3], [2, 4, 6], [0, 1, 1]], 2),
        ([[0.1, 0.2, 1], [0.2, 0.5, 1], [0.3, 0.8, 1]], 3),  # collinear in decimal arithmetic only
        ([[1, 1, 0], [1, FIRST_PRIME + 1, 0], [0, 0, 0]], 2),  # the determinant is the first prime
        ([[2.0**-900, 2.0**100, 0], [2.0**-899, 2.0**101, 0], [0, 0, 0]], 1),
    ],
)
def test_rank_is_exact(rows, rank):
    modular_rows = create_modular_rows(np.array(rows, float).T)
    assert find_coordinate_basis(modular_rows, np.arange(3)) == rank
    assert np.count_nonzero(modular_rows.pivots != NO_PIVOT) == rank
