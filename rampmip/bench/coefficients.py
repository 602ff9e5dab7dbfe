"""Predictors that were computed elsewhere, in R or MATLAB for instance, and saved as CSV."""

import math

import pandas as pd

from rampmip.bench.method_results import MethodResult, Outcome
from rampmip.errors import InputError
from rampmip.files import PathLike

MISSING_VALUES = ("", "NA", "NaN", "nan")
ROW_INDEX_COLUMN = "Unnamed: 0"  # pandas' name for the column that R's write.csv puts first


def is_coefficient_table(path: PathLike) -> bool:
    """Return whether `path` is a CSV file whose header has the column `instance`."""
    try:
        return "instance" in pd.read_csv(path, nrows=0, skipinitialspace=True)
    except OSError, ValueError:
        return False


class CoefficientTable:
    """Columns `instance` and, optionally, `seed`, `seconds` and `intercept`. The other columns
    are the coefficients in order, left blank beyond an instance's last feature."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        try:
            table = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise InputError(f"cannot read {path}: {reason}") from error
        if "instance" not in table:
            raise InputError(f"{path} has no column 'instance' in its comma-separated header")
        self.results: dict[tuple[str, float | None], MethodResult] = {}
        for cells in (
            table.drop(columns=ROW_INDEX_COLUMN, errors="ignore").fillna("").to_dict("records")
        ):
            self._add_row(cells.pop("instance"), cells)

    def _add_row(self, instance: str, cells: dict) -> None:
        try:
            numbers = {
                name: None if cell in MISSING_VALUES else float(cell)
                for name, cell in cells.items()
            }
        except ValueError as error:
            raise InputError(f"{self.path}, instance {instance!r}: {error}") from error
        seed, seconds = numbers.pop("seed", None), numbers.pop("seconds", None)
        if seconds is not None and not 0.0 <= seconds < math.inf:
            raise InputError(f"{self.path}, instance {instance!r}: seconds is {seconds}")
        intercept = numbers.pop("intercept", 0.0)
        coef = [math.nan if value is None else value for value in numbers.values()]
        while coef and math.isnan(coef[-1]):
            coef.pop()
        if (instance, seed) in self.results:
            raise InputError(f"{self.path} has two rows for the instance {instance!r} and one seed")
        self.results[instance, seed] = MethodResult(
            Outcome.OK, seconds, coef=coef, intercept=intercept
        )

    def require_any_instance(self, instances: list[str]) -> None:
        if {instance for instance, _ in self.results}.isdisjoint(instances):
            raise InputError(f"{self.path} names none of the instances, such as {instances[0]!r}")

    def get_result(self, instance: str, seed: int, time_limit: float) -> MethodResult:
        """A row without a seed applies to every seed."""
        result = self.results.get((instance, seed)) or self.results.get((instance, None))
        if result is None:
            return MethodResult(Outcome.MISSING, message="the table has no row for this run")
        if (result.seconds or 0.0) > time_limit:
            return MethodResult(Outcome.TIMEOUT, time_limit, f"it took {result.seconds:g} s")
        return result
