"""The packing problem: maximise sum(y) subject to y @ usage <= capacities and y >= 0.

It is solved by the primal-dual hybrid gradient method with diagonal steps. Unlike a simplex method,
that has a fixed cost per call and gives prices that change smoothly as conflicts are added.
"""

import numpy as np
lazy from scipy import sparse

from rampmip.arrays import Floats

REPAIR_PASSES = 12


def improve_packing(
    usage: sparse.csr_array, capacities: Floats, amounts: Floats, prices: Floats, step_count: int
) -> tuple[Floats, Floats]:
    """Return the `amounts` y and the `prices` of the `capacities` after `step_count` steps. Each
    row of `usage` must have a positive entry. The amounts need not be feasible."""
    transposed = usage.T.tocsr()
    amount_steps = 1.0 / usage.sum(axis=1)
    price_steps = 1.0 / np.maximum(transposed.sum(axis=1), 1e-3)
    for _ in range(step_count):
        previous, amounts = amounts, np.maximum(0.0, amounts + amount_steps * (1 - usage @ prices))
        excess = transposed @ (2.0 * amounts - previous) - capacities
        prices = np.maximum(0.0, prices + price_steps * excess)
    return amounts, prices


def repair_packing(usage: sparse.csr_array, capacities: Floats, amounts: Floats) -> Floats:
    """Return feasible amounts near `amounts`: divide each by the highest relative load among the
    capacities that it uses. The first pass makes them feasible, and later ones only raise them."""
    for _ in range(REPAIR_PASSES):
        loads = (amounts @ usage) / capacities + 1e-300
        amounts = amounts / np.maximum.reduceat(loads[usage.indices], usage.indptr[:-1])
    return amounts
