import shutil

import pytest

import rampmip
from rampmip.bench import library


def test_the_solver_reproduces_the_quick_suite():
    for each in library.load_instances("quick"):
        objective = rampmip.solve(each.problem, threads=1).objective
        assert each.lower_bound <= objective == pytest.approx(each.upper_bound, rel=2e-6)


def test_patterns_select_and_a_miss_is_refused():
    assert {each.name[:5] for each in library.load_instances("iris-*")} == {"iris-"}
    with pytest.raises(rampmip.InputError, match="matches no library instance"):
        library.load_instances("irises")


def test_an_edited_file_loses_its_bounds(tmp_path):
    directory = shutil.copytree(library.LIBRARY_DIRECTORY, tmp_path / "instances")
    with (directory / "problems" / "iris-n100d4.csv").open("a") as file:
        file.write("0,0,0,0,1\n")
    with pytest.raises(rampmip.InputError, match="has changed"):
        library.load_instances("iris-*", directory)
