import numpy as np
import pytest
from sklearn.datasets import load_iris, make_blobs
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC

from rampmip import Problem, RampLossClassifier
from rampmip.estimator.radius import compute_default_radius
from rampmip.generators import generate


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_two_points_are_separated_at_any_scale(scale):
    model = RampLossClassifier().fit([[0.0], [scale]], [0, 1])
    assert model.predict([[0.4 * scale], [0.6 * scale]]).tolist() == [0, 1]
    assert model.radius_ == pytest.approx(3.5 / scale)


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
def test_the_radius_follows_scale_and_margin_and_ignores_offsets_and_outliers(norm):
    X, y = generate("separable", 200, 3)
    radius = compute_default_radius(Problem(X, y, norm=norm))
    scaled = Problem(100.0 * X + 1e6, y, norm=norm, margin=10.0)
    assert compute_default_radius(scaled) == pytest.approx(radius / 10.0)
    X[:20] *= -1e4
    assert compute_default_radius(Problem(X, y, norm=norm)) == pytest.approx(radius, rel=0.1)


def test_a_binary_column_does_not_mask_outliers_in_a_compressed_one():
    X, y = generate("separable", 40, 1)
    X[:4] *= -20.0
    X = np.column_stack([X, np.arange(40) % 2])
    assert make_pipeline(MinMaxScaler(), RampLossClassifier()).fit(X, y).score(X, y) == 0.9


@pytest.mark.parametrize(
    "X", [[[1], [1], [1], [1]], [[0], [1], [0], [1]], [[0, 0, 0], [1e20, 1e20, 1e-9]] * 2]
)
def test_data_with_no_discriminant_get_a_usable_radius(X):
    model = RampLossClassifier().fit(X, [0, 0, 1, 1])
    assert (model.status_, model.objective_) == ("optimal", pytest.approx(0.5))


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("data", [load_iris(return_X_y=True), make_blobs(100, 2, random_state=4)])
def test_the_defaults_are_within_three_points_of_linear_svc(scaler, data):
    actual, expected = (
        cross_val_score(make_pipeline(scaler(), model), *data, cv=3).mean()
        for model in (RampLossClassifier(), LinearSVC())
    )
    assert actual >= expected - 0.03


def test_the_defaults_beat_linear_svc_when_a_tenth_of_the_rows_are_outliers():
    training, test = generate("brooks-a", 100, 2), generate("brooks-a", 1000, 2, seed=1, share=0)
    accuracies = [
        make_pipeline(StandardScaler(), model).fit(*training).score(*test)
        for model in (RampLossClassifier(), LinearSVC())
    ]
    assert np.subtract(*accuracies) > 0.1
