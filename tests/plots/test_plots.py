import matplotlib.image
import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.patches import StepPatch

from rampmip import InputError, Problem, losses, plots, solve, solve_path
from rampmip.generators import generate
from rampmip.plots import figures, style

pytestmark = pytest.mark.filterwarnings("error")

# Under COEF the margins are 2, 1, 1, 3 and -900.
ROWS = [[-2, 0], [-1, 1], [1, 0], [3, 1], [900, 2]]
PROBLEM = Problem(ROWS, ["$a^$", "$a^$", "b", "b", "$a^$"], features=["$\\oops$", "_y"])
COEF = np.array([1.0, 0.0])


@pytest.fixture
def ax():
    return style.create_figure()[1][0]


def test_the_boundary_its_margins_and_the_capped_rows(ax):
    plots.plot_boundary(ax, PROBLEM, COEF, 0.25)
    _, _, circles, *contours = ax.collections
    assert circles.get_offsets().tolist() == [[900, 2]]
    lines = [each for each in contours if isinstance(each, ContourSet) and not each.filled]
    crossings = [path.vertices[0, 0] for each in lines for path in each.get_paths()]
    assert crossings == pytest.approx([-0.25, -1.25, 0.75])


def test_overlay_adds_only_a_labelled_boundary(ax):
    plots.plot_boundary(ax, PROBLEM, COEF, 0.0)
    collection_count = len(ax.collections)
    plots.plot_boundary(ax, PROBLEM, COEF, -5.0, label="mine", color="red", overlay=True)
    (contour,) = ax.collections[collection_count:]
    assert contour.get_paths()[0].vertices[:, 0] == pytest.approx(5.0)
    assert (ax.lines[-1].get_label(), ax.lines[-1].get_color()) == ("mine", "red")


def test_loss_and_its_boundary_share_a_colour_and_only_the_ramp_ignores_the_outliers():
    loss_axis, data_axis = plots.create_loss_comparison_figure().axes
    colors = [[line.get_color() for line in ax.lines] for ax in (loss_axis, data_axis)]
    assert colors[0] == colors[1] and len(set(colors[0])) == 7
    ramp, *convex, fewest = (int(line.get_label().split()[1]) for line in data_axis.lines)
    assert ramp == fewest == 10  # the outliers; the other rows are separable
    assert ramp < min(convex)


def test_a_constant_classifier_has_no_boundary(ax):
    plots.plot_boundary(ax, PROBLEM, np.zeros(2), -1.0)
    assert ax.get_legend_handles_labels()[1][2:] == ["at the cap (2)"]


def test_the_histogram_holds_every_row_and_is_not_flattened_by_an_outlier(ax):
    plots.plot_margins(ax, PROBLEM, COEF, 0.0)
    heights, edges, _ = [p for p in ax.patches if isinstance(p, StepPatch)][-1].get_data()
    assert (heights.sum(), heights[edges[1:] <= 0].sum()) == (5, 1)
    assert edges[0] > -10
    assert "1 from further out" in ax.get_xlabel()


def test_progress_ends_at_the_results_interval(ax):
    result = solve(Problem(*generate("brooks-b", 60, 5)), threads=1, node_limit=20)
    plots.plot_progress(ax, result)
    assert [line.get_ydata()[-1] for line in ax.lines] == [result.objective, result.lower_bound]


def test_a_path_is_sorted_and_shows_its_open_gaps(ax):
    problem = Problem(*generate("brooks-b", 60, 5))
    large, small = solve_path(problem, radius=[9.0, 3.0], threads=1, node_limit=20)
    plots.plot_path(ax, [large, small])
    assert ax.lines[0].get_xydata().tolist() == [[3, small.objective], [9, large.objective]]
    assert list(ax.lines[1].get_ydata()) == [small.lower_bound, large.lower_bound]


def test_every_public_loss_is_drawn(ax):
    plots.plot_losses(ax)
    public = [f for f in vars(losses).values() if getattr(f, "__module__", "") == losses.__name__]
    t = ax.lines[0].get_xdata()
    assert {tuple(line.get_ydata()) for line in ax.lines} == {tuple(loss(t)) for loss in public}


def test_names_that_look_like_formulas_are_drawn_as_text(tmp_path):
    figure = figures.create_result_figure(solve(PROBLEM, threads=1), PROBLEM)
    style.save_figure(figure, tmp_path / "result.png")
    assert matplotlib.image.imread(tmp_path / "result.png").std() > 0
    titles = [ax.get_title().split(":")[0] for ax in figure.axes]
    assert titles[:3] == ["Hinge SVM", "CCCP", "Proved optimum"]


def test_more_features_get_margins_and_progress_but_no_boundary():
    problem = Problem(*generate("flips", 12, 3))
    result = solve(problem, threads=1)
    assert len(figures.create_result_figure(result, problem).axes) == 2
    with pytest.raises(InputError, match="two features"):
        figures.create_result_figure(result, problem, ["boundary"])


def test_the_suffix_chooses_the_format(ax, tmp_path):
    style.save_figure(ax.figure, tmp_path / "figure.PDF")
    assert (tmp_path / "figure.PDF").read_bytes().startswith(b"%PDF")
    assert b"/FontFile2" in (content := (tmp_path / "figure.PDF").read_bytes())  # TrueType
    assert b"/Type3" not in content
    with pytest.raises(InputError, match=r"\.png or \.pdf"):
        style.save_figure(ax.figure, tmp_path / "figure.doc")
