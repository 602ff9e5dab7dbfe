"""The basis: the rows fixed at a breakpoint (basic rows), and the directions in which z can move.

It has one slot per coordinate, each with an edge vector. The edge of a basic row is the shortest
vector that changes that row's activity by 1 and no other basic row's. The edges of the free slots
are an orthonormal basis of the basic rows' null space. An update costs O(D^2).
"""

import math
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.compiled.simd import (
    LANES,
    aligned_zeros,
    broadcast,
    load,
    round_up_to_lanes,
    store,
    where,
)
from rampmip.convex.dense import dot_product, multiply_matrix, multiply_transposed, subtract_outer

FREE_SLOT = -1.0


class Basis(NamedTuple):
    edges: Floats  # edges[:, slot]
    basic_rows: Floats  # the row in each slot, or FREE_SLOT; doubles, for vector comparisons
    scratch: Floats


def create_basis(size: int) -> Basis:
    """Return a basis of `size` free slots."""
    padded_size = round_up_to_lanes(size)
    edges = aligned_zeros(size, padded_size)
    np.fill_diagonal(edges, 1.0)
    return Basis(edges, np.full(padded_size, FREE_SLOT), aligned_zeros(4, padded_size))


@kernel
def reset_basis(basis: Basis) -> None:
    """Free every slot."""
    for j in range(len(basis.edges)):
        basis.basic_rows[j] = FREE_SLOT
        for slot in range(len(basis.edges)):
            basis.edges[j, slot] = 1.0 if j == slot else 0.0


@inline
def count_free_slots(basis: Basis) -> int:
    """Return the dimension of the basic rows' null space."""
    free_count = 0
    for slot in range(len(basis.edges)):
        free_count += basis.basic_rows[slot] == FREE_SLOT
    return free_count


@inline
def write_squared_edge_norms(basis: Basis, out: Floats) -> None:
    """Write each slot's steepest-edge weight to `out`."""
    edges = basis.edges
    for slot in range(0, len(out), LANES):
        squared_norm = broadcast(0.0)
        for j in range(len(edges)):
            squared_norm += load(edges, (j, slot)) * load(edges, (j, slot))
        store(out, slot, squared_norm)


@inline
def project_onto_null_space(basis: Basis, x: Floats, out: Floats) -> None:
    """Write to `out` the component of `x` that changes no basic row's activity."""
    components = basis.scratch[0]
    multiply_transposed(basis.edges, x, components, len(components))
    for slot in range(0, len(components), LANES):
        is_free = load(basis.basic_rows, slot) == FREE_SLOT
        store(components, slot, where(is_free, load(components, slot), 0.0))
    multiply_matrix(basis.edges, components, out, len(components))


@kernel
def remove_from_basis(basis: Basis, slot: int) -> None:
    """Free `slot`, and make the other edges orthogonal to its edge."""
    edges, leaving_edge, products = basis.edges, basis.scratch[0], basis.scratch[1]
    for j in range(len(edges)):
        leaving_edge[j] = edges[j, slot]
    multiply_transposed(edges, leaving_edge, products, len(products))
    scale = 1.0 / products[slot]
    for k in range(0, len(products), LANES):
        store(products, k, load(products, k) * scale)
    subtract_outer(edges, leaving_edge, products)
    for j in range(len(edges)):
        edges[j, slot] = leaving_edge[j] * math.sqrt(scale)
    basis.basic_rows[slot] = FREE_SLOT


@kernel
def add_to_basis(basis: Basis, row: int, normal: Floats) -> bool:
    """Put `row` in a free slot; return False if `normal` depends linearly on the basic rows."""
    edges, basic_rows = basis.edges, basis.basic_rows
    products, free_products = basis.scratch[0], basis.scratch[1]
    direction, reflector = basis.scratch[2], basis.scratch[3]
    padded_size = len(basic_rows)
    multiply_transposed(edges, normal, products, padded_size)
    for k in range(0, padded_size, LANES):
        store(free_products, k, where(load(basic_rows, k) == FREE_SLOT, load(products, k), 0.0))
    squared_norm = dot_product(free_products, free_products)
    if not squared_norm > 1e-24 * dot_product(normal, normal):
        return False
    slot = 0
    for k in range(len(edges)):
        slot = k if free_products[k] != 0.0 else slot
    multiply_matrix(edges, free_products, direction, padded_size)
    for k in range(0, padded_size, LANES):
        store(products, k, (load(products, k) - load(free_products, k)) / squared_norm)
    subtract_outer(edges, direction, products)
    pivot = free_products[slot]
    if _has_nonzero(free_products, slot):
        # A Householder reflection makes the other free edges orthogonal to the normal.
        norm = math.copysign(math.sqrt(squared_norm), pivot)
        for j in range(len(edges)):
            reflector[j] = (direction[j] + norm * edges[j, slot]) / (squared_norm + norm * pivot)
        subtract_outer(edges, reflector, free_products)
    for j in range(len(edges)):
        edges[j, slot] = direction[j] / squared_norm
    basic_rows[slot] = row
    return True


@inline
def _has_nonzero(x: Floats, count: int) -> bool:
    found = False
    for k in range(count):
        found |= x[k] != 0.0
    return found
