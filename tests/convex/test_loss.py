"""The kernels' loss against the model's, on random margin ranges."""

import numpy as np
import pytest

from rampmip import Problem
from rampmip.compiled.jit import entry
from rampmip.compiled.simd import LANES, load, store, where
from rampmip.convex.loss import (
    MIN_ENVELOPE_WIDTH,
    classify_ranges,
    compute_minorant_offsets,
    compute_secant_slope,
    create_kernel_loss,
    evaluate_envelope,
    evaluate_loss,
)

SAMPLE_COUNT = 500 * LANES
TOLERANCE = 1e-9


@entry
def evaluate_kernels(loss, lower, upper, cost, alpha, t, out):
    for i in range(0, len(t), LANES):
        low, high, c, margin = load(lower, i), load(upper, i), load(cost, i), load(t, i)
        slope = c * compute_secant_slope(loss, low, high)
        offsets = compute_minorant_offsets(loss, c, load(alpha, i), high, loss.cap_threshold)
        is_capped, is_zero, is_on_ramp = classify_ranges(loss, low, high)
        store(out, (0, i), c * evaluate_loss(loss, margin))
        store(out, (1, i), evaluate_envelope(loss, c, 0.0 - slope, high, margin))
        store(out, (2, i), slope)
        store(out, (3, i), where(is_capped, 1, where(is_zero, 2, where(is_on_ramp, 3, 0))))
        for k in range(3):
            store(out, (4 + k, i), offsets[k])


class Sample:
    """Random ranges, a third of whose ends are breakpoints of the loss, and a margin in each."""

    def __init__(self, options):
        self.rng = rng = np.random.default_rng(0)
        problem = Problem([[0], [1]], [0, 1], **options)
        self.model, self.loss = problem.loss_function, create_kernel_loss(problem)
        ends = rng.normal(size=(2, SAMPLE_COUNT)) * 10 ** rng.uniform(-1, 2, SAMPLE_COUNT)
        breakpoints = rng.choice([self.model.cap_threshold, 1.0], ends.shape)
        ends = np.where(rng.random(ends.shape) < 1 / 3, breakpoints, ends)
        self.lower, self.upper = np.sort(ends, axis=0)
        self.cost = rng.uniform(0.1, 3, SAMPLE_COUNT)
        t = rng.uniform(
            1.2 * self.lower - 0.2 * self.upper, 1.2 * self.upper - 0.2 * self.lower + 1e-6
        )
        self.t = np.clip(t, self.lower, self.upper)
        self.value, self.envelope, self.slope, self.piece = self.run_kernels(self.t)[:4]

    def run_kernels(self, t, alpha=0.0):
        out, alpha = np.zeros((7, SAMPLE_COUNT)), alpha + np.zeros(SAMPLE_COUNT)
        evaluate_kernels(self.loss, self.lower, self.upper, self.cost, alpha, t, out)
        return out

    def compute_cost(self, t):
        return self.cost * self.model.compute_values(1.0 - t)


@pytest.fixture(params=[{"cap": 0.3}, {"cap": 1}, {"cap": 2}, {"loss": "hard-margin"}], ids=str)
def sample(request):
    return Sample(request.param)


def test_value_matches_the_model(sample):
    np.testing.assert_allclose(sample.value, sample.compute_cost(sample.t), atol=TOLERANCE)


def test_loss_is_affine_on_every_classified_range(sample):
    pieces = [sample.model.cap, 0.0] + ([] if sample.model.is_step else [1.0 - sample.t])
    assert set(sample.piece) == set(range(len(pieces) + 1))
    for index, piece in enumerate(pieces, 1):
        error = sample.cost * piece - sample.compute_cost(sample.t)
        assert np.abs(error[sample.piece == index]).max() < TOLERANCE


def test_envelope_is_below_the_loss_and_exact_at_the_lower_end(sample):
    is_active = sample.piece == 0
    assert (sample.envelope <= sample.compute_cost(sample.t) + TOLERANCE)[is_active].all()
    error = sample.run_kernels(sample.lower)[1] - sample.compute_cost(sample.lower)
    assert np.abs(error[is_active & (sample.lower < 1 - MIN_ENVELOPE_WIDTH)]).max() < TOLERANCE


def test_minorants_are_below_the_loss_on_their_domains(sample):
    fraction, distance = sample.rng.random(SAMPLE_COUNT), sample.rng.exponential(size=SAMPLE_COUNT)
    threshold = sample.model.cap_threshold
    domains = [
        (sample.slope * np.where(sample.upper < 1, 1, fraction), sample.t, sample.piece == 0),
        (10 * fraction, threshold + distance, slice(None)),
        (-10 * fraction, threshold - distance, slice(None)),
    ]
    for index, (alpha, t, is_valid) in enumerate(domains):
        minorant = sample.run_kernels(t, alpha)[4 + index] - alpha * t
        slack = (sample.compute_cost(t) - minorant)[is_valid]
        assert -TOLERANCE < slack.min() < 0.01
