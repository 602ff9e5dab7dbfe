import numpy as np
import pandas as pd
from experiments.cross_validation import METHODS, format_study_page, prepare_fold

from rampmip import Problem
from rampmip.bench.folds import split_into_folds


def test_outliers_are_added_to_the_training_rows_only():
    y = np.resize([1.0, -1.0], 100)
    X = np.random.default_rng(0).normal(size=(100, 3)) + np.outer(y, [0, 5, 0])
    fold = split_into_folds(Problem(X, y), 5)[0]
    clean, noisy = (prepare_fold(fold, 1, fraction, 0) for fraction in (0.0, 0.1))
    assert np.array_equal(clean.X_test, noisy.X_test)
    assert clean.compute_test_error([1.0], 0.0) == 0
    assert np.array_equal(noisy.training.X[:80], clean.training.X)
    assert list(noisy.training.y[80:]) == [1] * 8 and (noisy.training.X[80:] < -2).all()


def test_page_shows_each_method_at_its_best_C():
    runs = pd.DataFrame(
        ("iris", 0.0, C, fold, 4, method, "optimal", (index + C + 2 * fold) / 100)
        for index, method in enumerate(METHODS)
        for C in (10.0, 1.0)
        for fold in (0, 1)
    ).set_axis(["data", "outliers", "C", "fold", "features", "method", "status", "error"], axis=1)
    page = format_study_page(runs)
    assert "| iris | 2.0 ± 1.4% | 3.0 ± 1.4% | 4.0 ± 1.4% | 4 of 4 |" in page
    assert "`hinge`, `exact` has the lower error on 1, the same on 0" in page
