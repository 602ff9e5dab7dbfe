"""Figures of results. Each `plot_` function draws on an axis that the caller supplies."""

from rampmip.plots.boundary import plot_boundary
from rampmip.plots.figures import create_loss_comparison_figure
from rampmip.plots.losses import plot_losses
from rampmip.plots.margins import plot_margins
from rampmip.plots.path import plot_path
from rampmip.plots.progress import plot_progress
from rampmip.plots.style import save_figure

__all__ = [
    "create_loss_comparison_figure",
    "plot_boundary",
    "plot_losses",
    "plot_margins",
    "plot_path",
    "plot_progress",
    "save_figure",
]
