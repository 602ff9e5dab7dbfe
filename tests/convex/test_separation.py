import numpy as np

from rampmip.convex.separation import Conflict, separate_exactly, to_integers


def test_either_alternative_is_an_exact_witness():
    rng, kinds = np.random.default_rng(0), set()
    for _ in range(100):
        rows = to_integers(0.1 * rng.integers(-2, 3, (rng.integers(1, 9), rng.integers(1, 5))))
        solution = separate_exactly(rows, np.arange(1))
        kinds.add(type(solution))
        if isinstance(solution, Conflict):
            assert min(solution.multipliers) > 0
            assert not (solution.multipliers @ rows[solution.rows]).any()
        else:
            assert min(rows @ solution) > 0
    assert kinds == {Conflict, np.ndarray}
