"""Results as versioned JSON."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rampmip.arrays import Floats
from rampmip.data.opening import prefix_errors_with_path, read_bytes
from rampmip.data.preparation import name_indicator
from rampmip.data.standardization import Standardization
from rampmip.errors import InputError
from rampmip.files import PathLike, write_text
from rampmip.model.compensated_arithmetic import compute_scores_with_exact_signs
from rampmip.model.loss import ZeroOneLoss
from rampmip.model.problem import Predictor
from rampmip.model.result import Progress, Result, Status

FORMAT = "rampmip-result"
# Version 2 added options to `source` that a reader of version 1 would silently ignore.
VERSION = 2
MAX_RESULT_BYTES = 500_000_000
TRACE_KEYS = ("seconds", "nodes", "lower_bound", "objective", "phase", "remaining_seconds")


@dataclass(frozen=True, eq=False)
class SavedResult(Result):
    """A result that can be applied to new rows of a file."""

    @property
    def standardization(self) -> Standardization | None:
        return Standardization.from_source(self.source)

    @property
    def categories(self) -> dict[str, list[str]]:
        """The values of each one-hot encoded column."""
        return (self.source or {}).get("categories", {})

    @property
    def original_units(self) -> Predictor:
        """The predictor for features as the file has them, up to rounding."""
        scaling, predictor = self.standardization, Predictor(self.coef, self.intercept)
        return scaling.to_original_units(*predictor) if scaling else predictor

    def scores(self, X: Floats) -> Floats:
        """Return the scores of the unscaled rows `X`, which have a column for each of `features`.

        A score above 0 predicts the positive class.
        """
        scaling = self.standardization
        X = scaling.scale_rows(X) if scaling else X
        if self.settings.get("loss") == ZeroOneLoss.name:  # whose margins may be below rounding
            return compute_scores_with_exact_signs(X, self.coef, self.intercept)
        return X @ self.coef + self.intercept


def result_to_json(result: Result) -> dict[str, Any]:
    """Return `result` as plain values. `gap` and `original_units` are ignored on loading."""
    saved = SavedResult(**vars(result))
    coef, intercept = saved.original_units
    return {
        "format": FORMAT,
        "version": VERSION,
        "status": saved.status,
        "objective": saved.objective,
        "lower_bound": saved.lower_bound,
        "coef": saved.coef.tolist(),
        "intercept": saved.intercept,
        "features": saved.features,
        "classes": saved.classes,
        "engine": saved.engine,
        "nodes": saved.nodes,
        "seconds": saved.seconds,
        "remaining_seconds": saved.remaining_seconds,
        "settings": saved.settings,
        "accuracy": saved.accuracy,
        "capped_rows": saved.capped_rows.tolist(),
        "is_constant": saved.is_constant,
        "trace": [{key: getattr(progress, key) for key in TRACE_KEYS} for progress in saved.trace],
        "write_errors": saved.write_errors,
        "source": saved.source,
        "gap": saved.gap,
        "original_units": {"coef": coef.tolist(), "intercept": intercept},
    }


def to_text(document: dict[str, Any]) -> str:
    # Labels that JSON has no type for, such as dates, are stored as strings.
    return json.dumps(document, default=str)


def save_result(result: Result, path: PathLike) -> None:
    """Write `result` to `path` as JSON, atomically."""
    write_text(path, to_text(result_to_json(result)) + "\n")


def load_result(path: PathLike) -> SavedResult:
    """Read what `save_result` or `rampmip solve --json` wrote to `path`."""
    with prefix_errors_with_path(path):
        contents = read_bytes(Path(path), MAX_RESULT_BYTES)
        try:
            document = json.loads(contents)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a rampmip result: {error}") from error
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise InputError("not a rampmip result")
        if (version := document.get("version")) not in range(1, VERSION + 1):
            raise InputError(
                f"the result has version {version!r}; this rampmip reads 1 to {VERSION}"
            )
        try:
            return _validate_result(_from_json(document))
        except KeyError as error:
            raise InputError(f"the result is corrupt: {error} is missing") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the result is corrupt: {error}") from error


def _from_json(document: dict[str, Any]) -> SavedResult:
    document = {"remaining_seconds": None, **document}  # version 1 has no forecast

    def get_field(name: str, expected_type: Any) -> Any:
        if not isinstance(document[name], expected_type):
            raise TypeError(f"{name} has the wrong type")
        return document[name]

    numbers = ("objective", "lower_bound", "intercept", "seconds", "accuracy")
    plain = {name: float(get_field(name, int | float)) for name in numbers}
    negative, positive = get_field("classes", list)
    return SavedResult(
        status=Status(document["status"]),
        coef=np.array(get_field("coef", list), dtype=float),
        features=tuple(map(str, get_field("features", list))),
        classes=(negative, positive),
        engine=get_field("engine", str),
        nodes=get_field("nodes", int),
        settings=get_field("settings", dict),
        capped_rows=np.array(get_field("capped_rows", list), dtype=np.int64),
        is_constant=get_field("is_constant", bool),
        trace=tuple(Progress(**entry) for entry in get_field("trace", list)),
        write_errors=tuple(get_field("write_errors", list)),
        source=get_field("source", dict | None),
        remaining_seconds=get_field("remaining_seconds", int | float | None),
        **plain,
    )


def _validate_result(result: SavedResult) -> SavedResult:
    scaling = result.standardization
    for vector in (result.coef, *(scaling or ())):
        if vector.shape != (len(result.features),) or not np.isfinite(vector).all():
            raise ValueError("it does not give one finite number for each feature")
    if not np.isfinite(result.intercept) or (scaling and scaling.scale.min() <= 0):
        raise ValueError("its intercept or a scale is out of range")
    categories = result.categories
    if not isinstance(categories, dict) or not all(
        isinstance(values, list)
        and values
        and all(name_indicator(name, value) in result.features for value in values)
        for name, values in categories.items()
    ):
        raise ValueError("its categories do not match its features")
    return result
