"""The losses side by side."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes

from rampmip import losses
from rampmip.arrays import Floats
from rampmip.model import validation
from rampmip.plots import style
from rampmip.plots.method_styles import assign_method_styles

LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "ramp": losses.ramp,
    "hard-margin": losses.hard_margin,
    "0-1": losses.zero_one,
    "hinge": losses.hinge,
    "logistic": losses.logistic,
    "exponential": losses.exponential,
    "squared": losses.squared,
    "perceptron": losses.perceptron,
}


def plot_losses(ax: Axes, names: Sequence[str] = tuple(LOSSES)) -> None:
    """Draw losses as functions of the margin, with the ramp wide and underneath the others.

    Args:
        ax: The axis to draw on.
        names: Keys of `LOSSES`. Each loss has the same colour in every figure.
    """
    t, styles = np.linspace(-2.5, 2.5, 1001), assign_method_styles(LOSSES)
    for name in names:
        color, _, linestyle = styles[validation.require_choice("loss", name, list(LOSSES))]
        # The ramp coincides with the hinge on its slope, and with the step losses elsewhere.
        width, zorder = (4.5, 1.5) if name == "ramp" and len(names) > 1 else (1.8, 2)
        ax.plot(t, LOSSES[name](t), c=color, ls=linestyle, lw=width, zorder=zorder, label=name)
    ax.set(xlim=(t[0], t[-1]), ylim=(-0.15, 3.5), xlabel="margin t", ylabel="loss")
    if len(names) > 1:
        style.add_legend_below(ax, 4)
