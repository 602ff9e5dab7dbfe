"""The losses that can be minimised, and every property of them that other modules use.

To add a loss, subclass `Loss` and list it in `LOSS_TYPES`. A loss must not increase with the
margin t, and must be 0 for t > `margin`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.model import validation

MIN_CAP = 1e-6  # 1 - cap must differ from 1 by far more than its rounding error


@dataclass(frozen=True)
class Loss(ABC):
    """One row's loss, as a function of its margin t.

    Attributes:
        margin: The t above which the loss is 0.
        cap: The maximum of the loss.
    """

    name: ClassVar[str]
    # Whether the loss jumps from `cap` to 0, so that a rounding error in t can cost a whole row.
    is_step: ClassVar[bool]
    # Whether the loss depends on the sign of t alone, so that a problem has no radius or C.
    is_scale_free: ClassVar[bool] = False

    margin: float
    cap: float

    @property
    @abstractmethod
    def cap_threshold(self) -> float:
        """The t, in units of `margin`, below which the loss equals `cap`."""

    @abstractmethod
    def compute_values(self, shortfalls: Floats) -> Floats:
        """Return the loss for each entry of `shortfalls`, which is `zero_loss_margin` - t.

        Unlike t itself, the shortfall keeps its relative accuracy where the loss is near 0.
        """

    @abstractmethod
    def format_formula(self) -> str:
        """Return the loss as a formula in t, for a report."""

    @property
    def zero_loss_margin(self) -> float:
        """The least t above which the loss is 0."""
        return 0.0 if self.is_scale_free else self.margin

    @property
    def is_monotone_in_scale(self) -> bool:
        """Whether multiplying a predictor by a factor above 1 increases no row's loss."""
        return self.cap_threshold >= 0.0

    @property
    def saturation_margin(self) -> float:
        """The |t|, in units of `margin`, beyond which the loss is constant on either side."""
        return max(1.0, -self.cap_threshold)


@dataclass(frozen=True)
class RampLoss(Loss):
    """min(cap, max(0, 1 - t / margin))."""

    name = "ramp"
    is_step = False

    def __post_init__(self) -> None:
        if self.cap < MIN_CAP:
            raise InputError(
                f"cap must be at least {MIN_CAP:g}, not {self.cap:g}; "
                "the limit of a narrow ramp is the hard-margin loss"
            )

    @property
    def cap_threshold(self) -> float:
        return 1.0 - self.cap

    def compute_values(self, shortfalls: Floats) -> Floats:
        return np.minimum(np.maximum(shortfalls / self.margin, 0.0), self.cap)

    def format_formula(self) -> str:
        ratio = "t" if self.margin == 1 else f"t/{self.margin:.15g}"
        return f"min({self.cap:.15g}, max(0, 1 - {ratio}))"


@dataclass(frozen=True)
class HardMarginLoss(Loss):
    """1 if t < margin, else 0."""

    name = "hard-margin"
    is_step = True

    def __post_init__(self) -> None:
        if self.cap != 1.0:
            raise InputError("cap applies to the ramp loss only; the hard-margin loss is 0 or 1")

    @property
    def cap_threshold(self) -> float:
        return 1.0

    def compute_values(self, shortfalls: Floats) -> Floats:
        return np.heaviside(shortfalls, 0.0)

    def format_formula(self) -> str:
        return f"1 if t < {self.margin:.15g}, else 0"


@dataclass(frozen=True)
class ZeroOneLoss(Loss):
    """1 if t <= 0, else 0. `margin` is 1, the least t of a correct row in a solve's predictor."""

    name = "zero-one"
    is_step = is_scale_free = True

    def __post_init__(self) -> None:
        for name in ("margin", "cap"):
            if getattr(self, name) != 1.0:
                raise InputError(f"{name} does not apply to the zero-one loss, which has no scale")

    @property
    def cap_threshold(self) -> float:
        return 0.0

    def compute_values(self, shortfalls: Floats) -> Floats:
        return np.heaviside(shortfalls, 1.0)

    def format_formula(self) -> str:
        return "1 if t <= 0, else 0"


LOSS_TYPES: dict[str, type[Loss]] = {
    each.name: each for each in (RampLoss, HardMarginLoss, ZeroOneLoss)
}
LOSSES = tuple(LOSS_TYPES)


def create_loss(name: str, margin: float, cap: float) -> Loss:
    """Validate the options `loss` (here `name`), `margin` and `cap`, and return their loss."""
    loss_type = LOSS_TYPES[validation.require_choice("loss", name, LOSSES)]
    return loss_type(
        validation.require_positive_number("margin", margin),
        validation.require_positive_number("cap", cap),
    )
