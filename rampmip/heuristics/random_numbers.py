"""Seeded random numbers in kernels."""

import math

import numpy as np

from rampmip.compiled.jit import inline
from rampmip.compiled.records import Record


class RandomState(Record):
    bits: np.uint64


def create_random_state(seed: int) -> RandomState:
    """Return the generator's initial state for `seed`."""
    return RandomState(bits=np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


@inline
def draw_uniform(rng: RandomState) -> float:
    """Return a number in (0, 1) from Knuth's 64-bit linear congruential generator."""
    rng.bits = rng.bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float((rng.bits >> np.uint64(11)) + 0.5) * 2.0**-53


@inline
def draw_log_uniform(rng: RandomState, lower: float, upper: float) -> float:
    """Return a number between `lower` and `upper` whose logarithm is uniform."""
    return lower * math.exp(draw_uniform(rng) * math.log(upper / lower))


@inline
def draw_logistic(rng: RandomState) -> float:
    """Return a number from the standard logistic distribution."""
    quantile = draw_uniform(rng)
    return math.log(quantile / (1.0 - quantile))
