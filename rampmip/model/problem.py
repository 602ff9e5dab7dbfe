"""The optimisation problem, and the one definition of its objective."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from rampmip.arrays import Floats, Ints
from rampmip.errors import InputError
from rampmip.model import validation
from rampmip.model.compensated_arithmetic import (
    EPSILON,
    MIN_EXACT_PRODUCT,
    compute_exact_score,
    compute_scores_with_errors,
)
from rampmip.model.feature_budget import create_feature_budget
from rampmip.model.labels import encode_labels
from rampmip.model.loss import ZeroOneLoss, create_loss
from rampmip.model.regulariser import NORMS, Regulariser
from rampmip.model.tolerances import OBJECTIVE_TOLERANCE


class Predictor(NamedTuple):
    """The linear classifier sign(<coef, x> + intercept)."""

    coef: Floats
    intercept: float


class Problem:
    """Data and options. With margins t_i = y_i (<w, x_i> + b) and weights c_i, minimise

    - bounded form (`radius`, 1 by default): sum(c_i loss_i) / sum(c_i) with norm(w) <= radius;
    - penalised form (`C`): P(w) + C sum(c_i loss_i), where P is half the squared l2 norm, or
      the l1 or linf norm.

    The zero-one loss has the objective of the bounded form with no radius. Its `norm` selects the
    widest margin among tied predictors, and `lower` and `upper` may only be signs.

    Args:
        X: The features, one row per sample: an array, a DataFrame or a sparse matrix.
        y: The labels, with exactly two distinct values.
        norm: "l2", "l1" or "linf".
        radius: The maximum of norm(w). It selects the bounded form.
        C: The weight of the loss. It selects the penalised form.
        margin: The t from which a row has no loss.
        cap: The maximum of the ramp loss.
        loss: "ramp", "hard-margin" or "zero-one".
        fit_intercept: If False, b = 0.
        sample_weight: A non-negative weight for each row; 1 by default.
        class_weight: "balanced" gives the two classes the same total weight.
        lower: A lower bound for all coefficients, or one for each with None for no bound.
        upper: The same for upper bounds.
        max_features: The maximum number of non-zero coefficients; the intercept is not counted.
        positive: The label of class +1; by default the greater label.
        features: The column names; by default a DataFrame's, else x1, x2, ...

    Attributes:
        y: The labels as -1 and +1.
        classes: The original labels, as (negative, positive).
        weights: The c_i: `sample_weight` times any class weights.
        loss_function: The `Loss` that `loss`, `margin` and `cap` define.
        regulariser: The `Regulariser` that `norm`, the form, `lower` and `upper` define.
        feature_budget: The `FeatureBudget` of `max_features`; None if that excludes no predictor.
        source: How the data were read, if from a file.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        norm: str = "l2",
        radius: float | None = None,
        C: float | None = None,
        margin: float = 1.0,
        cap: float = 1.0,
        loss: str = "ramp",
        fit_intercept: bool = True,
        sample_weight: Any = None,
        class_weight: str | None = None,
        lower: Any = None,
        upper: Any = None,
        max_features: int | None = None,
        positive: Any = None,
        features: Sequence[str] | None = None,
    ) -> None:
        if radius is not None and C is not None:
            raise InputError("give radius (the bounded form) or C (the penalised form), not both")
        self.loss_function = create_loss(loss, margin, cap)
        if radius is None and C is None:
            radius = None if self.loss_function.is_scale_free else 1.0
        elif self.loss_function.is_scale_free:
            name = "radius" if C is None else "C"
            raise InputError(f"{name} does not apply to the {loss} loss, which has no scale")
        self.radius = (
            None if radius is None else validation.require_positive_number("radius", radius)
        )
        self.C = None if C is None else validation.require_positive_number("C", C)
        self.norm = validation.require_choice("norm", norm, NORMS)
        self.loss, self.margin, self.cap = loss, self.loss_function.margin, self.loss_function.cap
        if not isinstance(fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False, not {fit_intercept!r}")
        self.fit_intercept = bool(fit_intercept)

        self.X, self.features = validation.to_feature_matrix(X, features)
        row_count, feature_count = self.X.shape
        self.y, self.classes = encode_labels(y, row_count, positive)
        self.weights = self.sample_weight = validation.to_row_weights(sample_weight, row_count)
        self.class_weight = class_weight
        if class_weight is not None:
            validation.require_choice("class_weight", class_weight, ["balanced"])
            self._balance_classes()
        self.lower = validation.to_coefficient_bounds("lower", lower, feature_count, -np.inf)
        self.upper = validation.to_coefficient_bounds("upper", upper, feature_count, np.inf)
        self.regulariser = Regulariser(self.norm, self.radius, self.lower, self.upper)
        if max_features is not None:
            max_features = validation.require_positive_integer("max_features", max_features)
        self.max_features = max_features
        self.feature_budget = create_feature_budget(max_features, self.X, self.lower, self.upper)
        self._require_feasible()
        self.source: dict[str, Any] | None = None

    def _balance_classes(self) -> None:
        self.weights = self.sample_weight.copy()
        total = math.fsum(self.weights)  # correctly rounded, so the same on every machine
        for sign, label in zip((-1.0, 1.0), self.classes, strict=True):
            members = self.y == sign
            if not self.weights[members].any():
                raise InputError(f"cannot balance the classes: class {label!r} has zero weight")
            self.weights[members] *= total / (2.0 * math.fsum(self.weights[members]))

    def _require_feasible(self) -> None:
        has_scale = (np.nan_to_num([self.lower, self.upper], posinf=0, neginf=0) != 0).any(axis=0)
        if self.loss_function.is_scale_free and has_scale.any():
            raise InputError(
                f"a bound of {self.features[int(has_scale.argmax())]!r} is not 0; "
                f"the {self.loss} loss has no scale, so it allows only sign constraints"
            )
        if (self.lower > self.upper).any():
            name = self.features[int(np.argmax(self.lower > self.upper))]
            raise InputError(f"the lower bound of {name!r} is above its upper bound")
        if not self.is_feasible(self.regulariser.min_norm_coef):
            raise InputError(f"no coefficients within the bounds have norm at most {self.radius}")

    def __repr__(self) -> str:
        options = ", ".join(f"{k}={v!r}" for k, v in self.settings.items() if v is not None)
        return f"Problem({len(self.X)} rows, {len(self.features)} features, {options})"

    @property
    def settings(self) -> dict[str, Any]:
        """The options as JSON values, which are also valid keywords of `Problem`. The key
        `max_features` is absent unless set, since stored formats hash these."""

        def to_optional_list(bound: Floats) -> list[float | None] | None:
            entries = [None if math.isinf(value) else value for value in bound.tolist()]
            return None if entries.count(None) == len(entries) else entries

        names = ("loss", "norm", "radius", "C", "margin", "cap", "fit_intercept")
        scalars = {name: getattr(self, name) for name in names}
        bounds = {"lower": to_optional_list(self.lower), "upper": to_optional_list(self.upper)}
        budget = {} if self.max_features is None else {"max_features": self.max_features}
        return scalars | bounds | budget

    def replace(self, **changes: Any) -> Problem:
        """Return a problem with the same data, and `changes` to the keywords of the constructor.
        Giving `radius` or `C` selects that form."""
        options: dict[str, Any] = {
            "features": self.features,
            "sample_weight": self.sample_weight,
            "class_weight": self.class_weight,
        }
        options |= self.settings
        if changes.get("loss") == ZeroOneLoss.name:
            options |= {"radius": None, "C": None, "margin": 1.0, "cap": 1.0}
        if "radius" in changes or "C" in changes:
            options |= {"radius": None, "C": None}
        signs, classes = encode_labels(self.classes, 2, changes.pop("positive", self.classes[1]))
        changed = Problem(self.X, signs[1] * self.y, **(options | changes))
        changed.classes, changed.source = classes, self.source
        if self.source is not None and classes != self.classes:
            changed.source = self.source | {"positive": str(classes[1])}
            if self.source.get("negative") is not None:
                changed.source["negative"] = str(classes[0])
        return changed

    def select_features(self, indices: Ints) -> Problem:
        """Return the problem on the columns `indices`, with no `max_features`."""
        options: dict[str, Any] = self.settings | {"max_features": None}
        options["lower"], options["upper"] = self.lower[indices], self.upper[indices]
        selected = Problem(
            self.X[:, indices],
            self.y,
            sample_weight=self.weights,
            features=[self.features[j] for j in indices],
            **options,
        )
        selected.classes = self.classes
        return selected

    def restrict_to_support(self, coef: Floats) -> Problem:
        """Return a problem with no `feature_budget`, in which bounds fix at 0 the coefficients
        outside the support that fits `coef` best."""
        if self.feature_budget is None:
            return self
        support, bounds = self.feature_budget.select_support(coef), np.zeros((2, len(coef)))
        bounds[:, support] = self.lower[support], self.upper[support]
        return self.replace(lower=bounds[0], upper=bounds[1])

    @property
    def costs(self) -> Floats:
        """The coefficient of each row's loss in the objective."""
        return self.weights / self.weights.sum() if self.C is None else self.C * self.weights

    @property
    def loss_scale(self) -> float:
        """The objective's loss term at w = 0, b = 0. Unlike its maximum, this does not grow with
        a large `cap`, so tolerances may be relative to it."""
        return min(1.0, self.cap) * float(self.costs.sum())

    def is_feasible(self, coef: Floats) -> bool:
        """Return whether `coef` satisfies the bounds, the ball and `max_features` exactly."""
        return self.regulariser.is_feasible(coef) and not self._exceeds_budget(coef)

    def _exceeds_budget(self, coef: Floats) -> bool:
        return self.max_features is not None and int(np.count_nonzero(coef)) > self.max_features

    def round_inward(self, coef: Floats) -> Floats:
        """Return `coef` if it is feasible, else an exactly feasible point near it."""
        if self.feature_budget is not None:
            coef = self.feature_budget.truncate_coef(coef)
        return self.regulariser.round_inward(coef)

    def margins(self, coef: Floats, intercept: float = 0.0) -> Floats:
        """Return each row's margin t_i under the predictor (`coef`, `intercept`). It is accurate
        wherever the loss depends on it, and on the correct side of a step."""
        return self._compute_margins(np.asarray(coef, dtype=float), intercept)[0]

    def _compute_margins(self, coef: Floats, intercept: float) -> tuple[Floats, Floats]:
        """Return each t_i and each shortfall. Rows whose rounding error could change the
        mean loss are recomputed in twice the precision, and then, if necessary, exactly."""
        X, y, margin = self.X, self.y, self.loss_function.zero_loss_margin
        margins = y * (X @ coef + intercept)
        shortfalls = margin - margins
        if not np.count_nonzero(coef):
            return margins, shortfalls
        errors = (len(coef) + 2) * EPSILON * (np.abs(X) @ np.abs(coef) + abs(intercept))
        errors += MIN_EXACT_PRODUCT  # with no margin, a product that underflows can decide a row
        rows = self._find_inaccurate_rows(shortfalls, errors)
        if len(rows):
            scores, errors[rows] = compute_scores_with_errors(
                X[rows], coef, float(intercept), -y[rows] * margin
            )
            shortfalls[rows] = -y[rows] * scores
            for i in np.intersect1d(rows, self._find_inaccurate_rows(shortfalls, errors)):
                exact = Fraction(margin) - int(y[i]) * compute_exact_score(X[i], coef, intercept)
                shortfalls[i] = float(exact) or math.ulp(0.0) * ((exact > 0) - (exact < 0))
            upper_limits = np.where(shortfalls[rows] > 0.0, np.nextafter(margin, -np.inf), np.inf)
            margins[rows] = np.minimum(margin - shortfalls[rows], upper_limits)
        return margins, shortfalls

    def _find_inaccurate_rows(self, shortfalls: Floats, errors: Floats) -> Ints:
        """Return the rows whose loss `errors` could change by `OBJECTIVE_TOLERANCE` of the mean."""
        min_losses = self.loss_function.compute_values(shortfalls - errors)
        max_losses = self.loss_function.compute_values(shortfalls + errors)
        mean_loss = np.einsum("i,i", self.weights, min_losses) / self.weights.sum()
        return (max_losses - min_losses > OBJECTIVE_TOLERANCE * min(1.0, mean_loss)).nonzero()[0]

    def losses(self, margins: Floats) -> Floats:
        """Return the loss for each entry of `margins`."""
        loss = self.loss_function
        return loss.compute_values(loss.zero_loss_margin - np.asarray(margins, dtype=float))

    def objective(self, coef: Any, intercept: float = 0.0) -> float:
        """Return the objective of the predictor (`coef`, `intercept`), feasible or not."""
        coef = np.asarray(coef, dtype=float)
        losses = self.loss_function.compute_values(self._compute_margins(coef, intercept)[1])
        loss_sum = float((self.weights * losses).sum())
        if self.C is None:
            return loss_sum / float(self.weights.sum())
        return self.regulariser.compute_penalty(coef) + self.C * loss_sum
