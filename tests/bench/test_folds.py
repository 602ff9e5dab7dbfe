import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from rampmip import read_problem
from rampmip.bench.folds import split_into_folds
from rampmip.generators import generate, to_dataframe


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_each_fold_is_scaled_and_weighted_by_its_training_rows_alone(tmp_path, class_weight):
    X, y = generate("leverage", 40, 3, share=0.2)
    X, weights = X * [1.0, 1e3, 1e-3] + 7.0, np.random.default_rng(0).uniform(1, 3, len(y))
    to_dataframe(X, y).assign(w=weights).to_csv(tmp_path / "data.csv", index=False)
    options = {"target": "label", "weight": "w", "class_weight": class_weight, "standardize": True}
    folds = split_into_folds(read_problem(tmp_path / "data.csv", **options), 4)

    splits = StratifiedKFold(4, shuffle=True, random_state=0).split(X, y)
    for fold, (training, test) in zip(folds, splits, strict=True):
        scaler = StandardScaler().fit(X[training], sample_weight=weights[training])
        np.testing.assert_allclose(fold.training.X, scaler.transform(X[training]), atol=1e-9)
        np.testing.assert_allclose(fold.X_test, scaler.transform(X[test]), atol=1e-9)
        assert fold.training.weights.sum() == pytest.approx(weights[training].sum())
        assert (abs(fold.training.weights @ fold.training.y) < 1e-9) == bool(class_weight)
        positive_fraction = np.average(y[test] > 0, weights=fold.test_weights)
        assert fold.compute_test_error(np.zeros(3), 0.0) == pytest.approx(positive_fraction)
