import pytest

import rampmip
from rampmip.errors import InputError
from rampmip.hardness import pictures
from rampmip.plots.style import create_figure


def get_points(ax, label):
    (found,) = [each for each in ax.collections if each.get_label() == label]
    return found.get_offsets()


def test_the_gadget_circles_a_third_row_only_for_the_false_clause():
    axes = pictures.create_gadget_figure().axes
    assert [len(get_points(ax, "loss 1")) for ax in axes] == [2, 2, 2, 3]


def test_the_landscape_shows_cccp_ending_above_the_optimum():
    problem = pictures.create_clustered_problem(seed=4)
    ax = pictures.create_landscape_figure(problem).axes[1]
    optimum = rampmip.solve(problem, threads=1).objective
    ends = {round(problem.objective(end) - optimum, 4) for end in get_points(ax, "CCCP ends")}
    assert problem.objective(get_points(ax, "proved optimum")[0]) == pytest.approx(optimum)
    assert min(ends) >= 0 and len(ends - {0}) >= 3


def test_a_problem_with_an_intercept_has_no_plane_landscape():
    problem = pictures.create_clustered_problem(seed=0).replace(fit_intercept=True)
    with pytest.raises(InputError, match="no intercept"):
        pictures.plot_landscape(create_figure()[1][0], problem, [0.0, 0.0])
