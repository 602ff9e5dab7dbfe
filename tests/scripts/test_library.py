import pytest
from experiments.library.build import build_library
from experiments.library.recipes import RECIPES, create_fresh_problems

from rampmip.bench import library


def test_the_library_is_broad_small_and_made_from_the_recipes():
    instances = library.load_instances()
    assert [each.name for each in instances] == [recipe.name for recipe in RECIPES]
    assert len({each.digest for each in instances}) == len(instances) >= 60
    assert len({(each.problem.norm, each.problem.C is None) for each in instances}) == 6
    assert all(0 <= each.lower_bound <= each.upper_bound for each in instances)
    sources = {entry["source"] for entry in library.read_manifest() if entry["licence"] != "MIT"}
    assert len(sources) >= 8
    assert sum(path.stat().st_size for path in library.LIBRARY_DIRECTORY.rglob("*")) < 2_000_000


def test_a_rebuild_gives_the_same_files_and_optima(tmp_path):
    names = ("flips-n60d2-l1-C10", "iris-n100d4-linf-r2", "flips-n100d4-l2-r3-nonneg")
    build_library(tuple(each for each in RECIPES if each.name in names), tmp_path, jobs=1)
    manifest = (tmp_path / library.MANIFEST).read_text()
    build_library(
        tuple(each for each in RECIPES if each.name in names), tmp_path, 1, only_missing=True
    )
    assert (tmp_path / library.MANIFEST).read_text() == manifest
    for name in names:
        (stored,), (rebuilt,) = library.load_instances(name), library.load_instances(name, tmp_path)
        assert rebuilt.digest == stored.digest
        assert rebuilt.lower_bound == pytest.approx(stored.upper_bound, rel=2e-6)


def test_fresh_problems_are_not_the_librarys():
    fresh = create_fresh_problems(1)["fresh1-flips-n60d2-l1-C10"]
    (stored,) = library.load_instances("flips-n60d2-l1-C10")
    assert fresh.settings == stored.problem.settings
    assert abs(fresh.X - stored.problem.X).max() > 1
