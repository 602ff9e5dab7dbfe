import pickle
import signal

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rampmip import InputError, Problem, RampLossClassifier, solve
from rampmip.estimator import classifier
from rampmip.generators import generate
from tests.brute_force import solve_by_enumeration
from tests.random_problems import create_tiny_problem

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

# The last row is an outlier: x >= 1 is "yes" otherwise.
LINE = np.array([[-2.0], [-1.0], [1.0], [2.0], [9.0]])
LABELS = np.array(["no", "no", "yes", "yes", "no"])
X, Y = generate("brooks-a", 40, 2)


@pytest.mark.parametrize("seed", range(8))
def test_every_option_reaches_the_solver(seed):
    problem = create_tiny_problem(seed, loss="ramp")
    model = RampLossClassifier(**problem.settings).fit(problem.X, problem.y, problem.weights)
    assert model.objective_ == pytest.approx(solve_by_enumeration(problem), rel=1e-5, abs=1e-8)
    assert problem.objective(model.coef_[0], model.intercept_[0]) == model.objective_


def test_fitted_attributes_of_a_case_solved_by_hand():
    model = RampLossClassifier().fit(LINE, LABELS)
    assert model.status_ == "optimal"
    assert model.objective_ == pytest.approx(0.2)
    assert model.lower_bound_ == pytest.approx(0.2, rel=1e-6)
    assert 0 <= model.gap_ <= 1e-6
    assert model.capped_rows_.tolist() == [4]
    assert model.predict([[-0.5], [0.5]]).tolist() == ["no", "yes"]
    assert model.results_[0].classes == ("no", "yes")


@pytest.mark.parametrize(
    ("class_weight", "factors"),
    [({"no": 3.0}, [3, 3, 1, 1, 3]), ("balanced", [8 / 12, 8 / 12, 2, 2, 8 / 12])],
)
def test_class_weights_multiply_sample_weights(class_weight, factors):
    weights = np.array([1.0, 1.0, 1.0, 1.0, 4.0])
    model = RampLossClassifier(C=1.0, class_weight=class_weight).fit(LINE, LABELS, weights)
    expected = solve_by_enumeration(Problem(LINE, LABELS, C=1.0, sample_weight=weights * factors))
    assert model.objective_ == pytest.approx(expected, rel=1e-5)
    assert weights.tolist() == [1, 1, 1, 1, 4]


def test_each_class_against_the_rest_has_its_own_bound():
    points, labels = make_blobs(9, centers=3, cluster_std=2.0, random_state=1)
    model = RampLossClassifier(norm="l1", radius=1.0, multiclass="ovr").fit(points, labels)
    optima = [solve_by_enumeration(Problem(points, labels == k, norm="l1")) for k in range(3)]
    assert model.lower_bound_ == pytest.approx(optima, rel=1e-5, abs=1e-9)
    assert model.status_.tolist() == ["optimal"] * 3
    assert (model.coef_.shape, len(model.capped_rows_)) == ((3, 2), 3)


def test_pairs_of_classes_agree_with_scikit_learns_wrapper_and_brute_force():
    points, labels = make_blobs(16, centers=4, cluster_std=4.0, random_state=1)
    model = RampLossClassifier(norm="l1").fit(points, labels)
    wrapper = OneVsOneClassifier(RampLossClassifier(norm="l1")).fit(points, labels)
    assert model.decision_function(points + 0.1) == pytest.approx(
        wrapper.decision_function(points + 0.1)
    )
    for result, radius in zip(model.results_, model.radius_, strict=True):
        rows = np.flatnonzero(np.isin(labels, result.classes))
        problem = Problem(points[rows], labels[rows], norm="l1", radius=radius)
        assert result.objective == pytest.approx(solve_by_enumeration(problem), rel=1e-5, abs=1e-9)
        losses = problem.losses(problem.margins(result.coef, result.intercept))
        assert result.capped_rows.tolist() == rows[losses == 1.0].tolist()


def test_classes_of_zero_weight_are_never_predicted():
    points, labels = make_blobs(24, centers=4, random_state=1)
    model = RampLossClassifier().fit(points, labels, sample_weight=labels % 2)
    assert set(model.predict(points)) == {1, 3}


def test_bounds_take_feature_names_and_the_default_radius_admits_them():
    frame = pd.DataFrame(X, columns=["height", "width"])
    model = RampLossClassifier(lower={"width": 50.0}).fit(frame, Y)
    assert model.coef_[0, 1] >= 50.0
    assert (model.coef_ == RampLossClassifier(lower=[None, 50.0]).fit(X, Y).coef_).all()


@pytest.mark.parametrize("norm", ["l2", "l1", "linf"])
def test_tied_optima_give_the_maximum_margin(norm):
    model = RampLossClassifier(radius=50.0, norm=norm).fit(LINE + 3.0, LABELS)
    assert (model.coef_[0, 0], model.intercept_[0]) == pytest.approx((1.0, -3.0))
    assert (model.status_, model.capped_rows_.tolist()) == ("optimal", [4])


def test_frames_sparse_matrices_and_pickles_give_the_same_fit():
    plain = RampLossClassifier().fit(X, Y)
    frame = pd.DataFrame(X, columns=["height", "width"])
    named = pickle.loads(pickle.dumps(RampLossClassifier().fit(frame, pd.Series(Y))))
    assert named.results_[0].features == ("height", "width")
    assert named.decision_function(frame) == pytest.approx(plain.decision_function(X))
    assert (RampLossClassifier().fit(sparse.coo_array(X), Y).coef_ == plain.coef_).all()
    with pytest.raises(ValueError, match="feature names"):
        named.predict(frame[["width", "height"]])


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_parallel_grid_search_equals_a_serial_one(backend):
    def compute_scores(job_count):
        steps = make_pipeline(StandardScaler(), RampLossClassifier())
        grid = {"ramplossclassifier__radius": [0.5, 3.0]}
        search = GridSearchCV(steps, grid, cv=2, n_jobs=job_count, error_score="raise")
        return search.fit(X, Y).cv_results_["mean_test_score"].tolist()

    serial = compute_scores(1)
    with joblib.parallel_config(backend=backend):
        assert compute_scores(2) == serial


def test_the_work_limit_is_repeatable_and_the_warning_states_the_gap():
    assert RampLossClassifier().work_limit is not None
    points, labels = generate("brooks-b", 100, 10)
    fits = []
    for _ in range(2):
        with pytest.warns(ConvergenceWarning) as caught:
            fits.append(RampLossClassifier(radius=5.0, work_limit=0.02).fit(points, labels))
    assert f"gap of {100 * fits[1].gap_:.3g}%" in str(caught[0].message)
    assert fits[0].status_ == "node_limit"
    assert (fits[0].coef_ == fits[1].coef_).all()
    assert fits[0].lower_bound_ == fits[1].lower_bound_ < fits[0].objective_


def test_the_warning_states_the_forecast():
    with pytest.warns(ConvergenceWarning, match="The proof needs about") as caught:
        model = RampLossClassifier(radius=5.0, work_limit=0.4).fit(*generate("brooks-b", 200, 10))
    seconds = float(str(caught[0].message).split("about ")[1].split()[0])
    assert seconds == pytest.approx(model.results_[0].remaining_seconds, rel=0.34)


def test_a_heuristic_alone_claims_no_bound():
    model = RampLossClassifier(heuristic="local-search").fit(LINE, LABELS)
    assert model.objective_ == pytest.approx(0.2)
    assert (model.status_, model.lower_bound_, model.gap_) == ("heuristic", 0.0, 1.0)


def test_a_users_heuristic_is_seeded_made_feasible_and_reported_however_bad():
    model = RampLossClassifier(radius=1.0, heuristic=lambda _, seed: ([-seed], 0.0), random_state=7)
    model.fit(LINE, LABELS)
    assert model.coef_[0, 0] == pytest.approx(-1.0)
    assert model.objective_ == pytest.approx(0.8)


@pytest.mark.parametrize("closes_gap", [False, True])
def test_ctrl_c_ends_a_grid_search(monkeypatch, closes_gap):
    statuses = []

    def interrupted_solve(problem, **options):
        def raise_interrupt(progress):
            if progress.gap <= 1e-6 or not closes_gap:
                signal.raise_signal(signal.SIGINT)

        result = solve(problem, progress=raise_interrupt, **options)
        statuses.append(result.status)
        return result

    monkeypatch.setattr(classifier, "solve", interrupted_solve)
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(RampLossClassifier(), {"radius": [1.0, 2.0]}, cv=2).fit(X, Y)
    assert statuses == ["optimal" if closes_gap else "interrupted"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"radius": 1.0, "C": 1.0}, "not both"),
        ({"class_weight": "even"}, "class_weight"),
        ({"heuristic": "magic"}, "heuristic must be one of"),
        ({"heuristic": lambda *_: ([np.nan], 0.0)}, "finite"),
        ({"heuristic": lambda *_: ([1.0], 1.0), "fit_intercept": False}, "intercept"),
        ({"multiclass": "all"}, "multiclass must be one of"),
        ({"lower": {"height": 0}}, "height"),
        ({"work_limit": -1}, "work_limit"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        RampLossClassifier(**parameters).fit(LINE, LABELS)
