"""The exact rank of a set of rows, by elimination modulo primes.

Each column is scaled to integers. A rank modulo a prime is at most the true rank, and the primes'
product exceeds Hadamard's bound on every minor, so the maximum over the primes is the true rank.
"""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.compiled.jit import inline, kernel

NO_PIVOT = -1
# The search estimates ranks modulo the first prime alone, so that must not occur in data. The
# largest, 2 ** 31 - 1, does: it is a common code for a missing value.
MAX_PRIME = 1_987_654_323


class ModularRows(NamedTuple):
    mantissas: Ints  # an entry is its mantissa times 2 ** shift; the first axis is the coordinate
    shifts: Ints
    primes: Ints  # between 2 ** 30 and 2 ** 31, so that a difference of products fits in int64
    powers: Ints  # 2 ** shift modulo each prime
    matrix: Ints  # the reduced echelon form of the last elimination
    pivots: Ints  # per coordinate: the position of its pivot in that elimination, or NO_PIVOT


def _list_primes(count: int) -> list[int]:
    """The Miller-Rabin test with these bases is exact below 3.2e9; here n = 3 modulo 4."""
    candidates = range(MAX_PRIME, 2**30, -4)
    primes = (n for n in candidates if all(pow(a, n // 2, n) in (1, n - 1) for a in (2, 3, 5, 7)))
    return list(islice(primes, count))


def create_modular_rows(columns: Floats) -> ModularRows:
    """Return the rows in `columns` as integers, with enough primes for any of their minors."""
    fractions, exponents = np.frexp(columns)
    mantissas, is_zero = np.ldexp(fractions, 53).astype(np.int64), columns == 0.0
    zero_bits = np.frexp((mantissas & -mantissas) + is_zero)[1].astype(np.int64) - 1
    low_exponents = exponents + zero_bits - 53
    min_exponents = low_exponents.min(axis=1, keepdims=True, where=~is_zero, initial=1024)
    shifts = np.where(is_zero, 0, low_exponents - min_exponents)
    bit_count = np.where(is_zero, 0, exponents - min_exponents).max(axis=1).sum()
    primes = _list_primes(1 + int(bit_count + len(columns) * math.log2(len(columns))) // 30)
    powers = np.ones((len(primes), shifts.max() + 1), np.int64)
    for shift in range(1, powers.shape[1]):
        powers[:, shift] = 2 * powers[:, shift - 1] % primes
    matrix, pivots = np.zeros(columns.shape, np.int64), np.zeros(len(columns), np.int64)
    return ModularRows(mantissas >> zero_bits, shifts, np.array(primes), powers, matrix, pivots)


@kernel
def eliminate_rows(rows: ModularRows, members: Ints, prime_index: int) -> int:
    """Return the rank of the rows `members` modulo one prime. The coordinates that get a pivot are
    linearly independent on those rows."""
    matrix, pivots, prime, rank = rows.matrix, rows.pivots, rows.primes[prime_index], 0
    for j in range(len(pivots)):
        pivots[j] = NO_PIVOT
        for k, i in enumerate(members):
            power = rows.powers[prime_index, rows.shifts[j, i]]
            matrix[j, k] = rows.mantissas[j, i] % prime * power % prime
    for k in range(len(members)):
        j = len(pivots) - 1
        while j >= 0 and (pivots[j] != NO_PIVOT or matrix[j, k] == 0):
            j -= 1
        if j < 0:
            continue
        pivots[j], rank = k, rank + 1
        for other in range(len(pivots)):
            factor = matrix[other, k]
            for t in range(len(members) if factor and other != j else 0):
                matrix[other, t] = (matrix[other, t] * matrix[j, k] - factor * matrix[j, t]) % prime
    return rank


@kernel
def find_coordinate_basis(rows: ModularRows, members: Ints) -> int:
    """Return the exact rank of the rows `members`. The coordinates with a pivot are a basis."""
    rank, best_index = -1, 0
    for index in range(len(rows.primes)):
        modular_rank = eliminate_rows(rows, members, index)
        if modular_rank == min(len(rows.pivots), len(members)):
            return modular_rank
        if modular_rank >= rank:
            rank, best_index = modular_rank, index
    return rank if best_index == len(rows.primes) - 1 else eliminate_rows(rows, members, best_index)


@inline
def is_independent_pivot(rows: ModularRows, coordinate: int, member_count: int) -> bool:
    """After an elimination of `member_count` rows, return whether `coordinate` has a pivot whose
    row is outside the span of the others."""
    nonzero_count = 0
    for k in range(member_count):
        nonzero_count += rows.matrix[coordinate, k] != 0
    return nonzero_count == 1
