import math

import numpy as np
import pytest

from rampmip import losses

T = [-3.0, 0.0, 0.5, 1.0, 2.0]
EXPECTED_VALUES = {
    losses.hinge: [4, 1, 0.5, 0, 0],
    losses.ramp: [1, 1, 0.5, 0, 0],
    losses.hard_margin: [1, 1, 1, 0, 0],
    losses.zero_one: [1, 1, 0, 0, 0],
    losses.logistic: [math.log2(1 + math.exp(-t)) for t in T],
    losses.exponential: [math.exp(-t) for t in T],
    losses.squared: [16, 1, 0.25, 0, 1],
    losses.perceptron: [3, 0, 0, 0, 0],
}


@pytest.mark.parametrize("loss", EXPECTED_VALUES)
def test_loss_matches_known_values(loss):
    assert loss(T) == pytest.approx(EXPECTED_VALUES[loss])


def test_margin_and_cap_scale_loss():
    assert losses.ramp(T, margin=2.0, cap=2.0).tolist() == [2, 1, 0.75, 0.5, 0]
    assert losses.hard_margin(T, margin=0.5).tolist() == [1, 1, 0, 0, 0]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("loss", EXPECTED_VALUES)
def test_nan_margin_gives_nan_loss(loss):
    assert np.isnan(loss(np.nan))


@pytest.mark.filterwarnings("error")
def test_extreme_margins_do_not_overflow():
    assert losses.logistic(-1e4) == pytest.approx(1e4 / math.log(2))
    assert losses.exponential(-1e4) == math.inf
