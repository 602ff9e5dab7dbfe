"""A tournament tree for repeated minimum queries: each level holds the minima of the one below."""

import numpy as np

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline
from rampmip.compiled.simd import LANES, broadcast, load, minimum, reduce_min, store

FAN_OUT = 64
MAX_TOP_LEVEL_SIZE = 4 * FAN_OUT  # the top level is scanned linearly


@inline
def _find_minimum(keys: Floats, start: int, stop: int) -> float:
    minima = broadcast(np.inf)
    for i in range(start, stop, LANES):
        minima = minimum(load(keys, i), minima)
    return reduce_min(minima)


@inline
def _get_parent_level_size(count: int) -> int:
    return (count + FAN_OUT * LANES - 1) // (FAN_OUT * LANES) * LANES


@inline
def build_tree(keys: Floats, count: int) -> float:
    """Write the upper levels after keys[:count], a multiple of `LANES`; return the minimum."""
    start = 0
    while count > MAX_TOP_LEVEL_SIZE:
        stop = start + count
        store(keys, stop + _get_parent_level_size(count) - LANES, broadcast(np.inf))
        for i in range(start, stop, FAN_OUT):
            keys[stop + (i - start) // FAN_OUT] = _find_minimum(keys, i, min(i + FAN_OUT, stop))
        start, count = stop, _get_parent_level_size(count)
    return _find_minimum(keys, start, start + count)


@inline
def replace_key(keys: Floats, count: int, index: int, key: float) -> float:
    """Set keys[index] to `key` in a tree of `count` keys, and return the new minimum."""
    keys[index] = key
    start = 0
    while count > MAX_TOP_LEVEL_SIZE:
        stop = start + count
        index //= FAN_OUT
        block = start + index * FAN_OUT
        keys[stop + index] = _find_minimum(keys, block, min(block + FAN_OUT, stop))
        start, count = stop, _get_parent_level_size(count)
    return _find_minimum(keys, start, start + count)
