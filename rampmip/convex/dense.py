"""Dense linear algebra on padded arrays. A matrix's first axis is the coordinate of z."""

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import LANES, broadcast, load, reduce_sum, store


@inline
def dot_product(x: Floats, y: Floats) -> float:
    """Return x @ y."""
    products = broadcast(0.0)
    for i in range(0, len(x), LANES):
        products += load(x, i) * load(y, i)
    return reduce_sum(products)


@inline
def copy_array(source: Floats, target: Floats) -> None:
    """target[:] = source[:len(target)]."""
    for i in range(0, len(target), LANES):
        store(target, i, load(source, i))


@inline
def fill_zeros(x: Floats) -> None:
    """x[:] = 0."""
    for i in range(0, len(x), LANES):
        store(x, i, broadcast(0.0))


@inline
def add_scaled(target: Floats, factor: float, x: Floats, count: int) -> None:
    """target[:count] += factor * x[:count]."""
    for i in range(0, count, LANES):
        store(target, i, load(target, i) + factor * load(x, i))


@inline
def multiply_transposed(matrix: Floats, x: Floats, out: Floats, count: int) -> None:
    """out[:count] = matrix[:, :count].T @ x."""
    unrolled_count = count // (2 * LANES) * (2 * LANES)
    for i in range(0, unrolled_count, 2 * LANES):
        first, second = broadcast(0.0), broadcast(0.0)
        for j in range(len(matrix)):
            first += x[j] * load(matrix, (j, i))
            second += x[j] * load(matrix, (j, i + LANES))
        store(out, i, first)
        store(out, i + LANES, second)
    for i in range(unrolled_count, count, LANES):
        remainder = broadcast(0.0)
        for j in range(len(matrix)):
            remainder += x[j] * load(matrix, (j, i))
        store(out, i, remainder)


@inline
def multiply_matrix(matrix: Floats, x: Floats, out: Floats, count: int) -> None:
    """out[:len(matrix)] = matrix[:, :count] @ x[:count]."""
    for j in range(len(matrix)):
        products = broadcast(0.0)
        for i in range(0, count, LANES):
            products += load(matrix, (j, i)) * load(x, i)
        out[j] = reduce_sum(products)


@inline
def subtract_outer(matrix: Floats, left: Floats, right: Floats) -> None:
    """matrix -= outer(left, right)."""
    for i in range(0, matrix.shape[1], LANES):
        factors = load(right, i)
        for j in range(len(matrix)):
            store(matrix, (j, i), load(matrix, (j, i)) - left[j] * factors)
