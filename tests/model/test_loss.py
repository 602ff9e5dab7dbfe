import numpy as np
import pytest

from rampmip import InputError, losses
from rampmip.model.loss import create_loss

MARGINS = np.arange(-64, 65) / 8
OPTIONS = [("ramp", 1, 1), ("ramp", 2, 0.5), ("ramp", 0.5, 3), ("hard-margin", 2, 1)]


def compute_losses(loss, margins):
    return loss.compute_values(loss.margin - margins)


@pytest.mark.parametrize(("name", "margin", "cap"), OPTIONS)
def test_values_match_public_loss_functions(name, margin, cap):
    is_ramp = name == "ramp"
    expected = losses.ramp(MARGINS, margin, cap) if is_ramp else losses.hard_margin(MARGINS, margin)
    assert compute_losses(create_loss(name, margin, cap), MARGINS).tolist() == expected.tolist()


@pytest.mark.parametrize(("name", "margin", "cap"), OPTIONS)
def test_properties_agree_with_values(name, margin, cap):
    loss = create_loss(name, margin, cap)
    values = compute_losses(loss, MARGINS)
    assert (np.diff(values) <= 0).all()
    assert (values[loss.cap_threshold * margin > MARGINS] == cap).all()
    assert (values[loss.cap_threshold * margin < MARGINS] < cap).all()
    assert set(values[np.abs(MARGINS) >= loss.saturation_margin * margin]) == {0, cap}
    assert loss.is_step == (set(values) == {0, cap})
    assert loss.is_monotone_in_scale == (compute_losses(loss, 2 * MARGINS) <= values).all()


def test_cap_below_minimum_is_refused():
    with pytest.raises(InputError, match="cap must be at least 1e-06, not 1e-07"):
        create_loss("ramp", 1, 1e-7)
