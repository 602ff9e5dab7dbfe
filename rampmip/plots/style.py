"""What every figure shares: colours, markers, escaped labels, and saving."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from rampmip.errors import InputError
from rampmip.files import PathLike, atomic_path, require_writable

# Okabe and Ito's colours, which colour-blind readers can tell apart; the faint yellow is left out.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#777777"
COLORS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, GREY)
# Keywords of `scatter` for the rows of class -1 and of class +1.
CLASS_STYLES: tuple[dict[str, Any], ...] = (
    {"color": BLUE, "marker": "o"},
    {"color": VERMILION, "marker": "s"},
)
FORMATS = (".png", ".pdf")
TRUETYPE = 42  # publishers reject Matplotlib's default, Type 3


def escape_label(text: object) -> str:
    """Return a user's name or label, safe as a title, an axis label or a legend entry."""
    escaped = str(text).replace("$", r"\$")  # a pair of dollars would start a formula
    # Legends drop entries that start with an underscore.
    return "\N{ZERO WIDTH SPACE}" + escaped if escaped.startswith("_") else escaped


def create_figure(
    row_count: int = 1, column_count: int = 1, size: tuple[float, float] = (5.2, 4.0)
) -> tuple[Figure, list[Axes]]:
    """Return a figure outside pyplot, and its axes row by row; `size` is inches per axis."""
    figure = Figure(figsize=(column_count * size[0], row_count * size[1]), layout="constrained")
    axes = list(figure.subplots(row_count, column_count, squeeze=False).flat)
    for ax in axes:
        style_axes(ax)
    return figure, axes


def style_axes(ax: Axes) -> None:
    ax.set_prop_cycle(color=COLORS)
    ax.spines[["top", "right"]].set_visible(False)


def require_figure_path(path: PathLike) -> None:
    """Raise `InputError` if a figure could not be saved at `path`."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {path}: a figure's name must end in .png or .pdf")
    require_writable(path)


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure atomically.

    Args:
        figure: Any Matplotlib figure.
        path: Ends in .png, or in .pdf, which embeds TrueType fonts.
    """
    require_figure_path(path)
    with atomic_path(path) as temporary_path, rc_context({"pdf.fonttype": TRUETYPE}):
        figure.savefig(temporary_path, dpi=130)


def add_legend_below(ax: Axes, column_count: int) -> None:
    """Add a legend under the axis and its label, where it hides no data."""
    shift = ax.transAxes + ScaledTranslation(0.0, -0.45, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0.0),
        bbox_transform=shift,
        ncols=column_count,
        frameon=False,
        fontsize="small",
    )
