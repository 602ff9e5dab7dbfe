"""Whether a certificate is about the user's problem, and if not, the first difference."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rampmip.arrays import Floats
from rampmip.certificate.checker import Claim
from rampmip.certificate.layout import serialise_data
from rampmip.data import Standardization
from rampmip.model.problem import Problem

SCALED_DECIMALS = 9  # above the rounding error of converting between two scalings


def find_difference(claim: Claim, problem: Problem) -> str | None:
    """Describe the first difference, or return None if only the order of the rows differs."""
    sizes = zip((claim.header["rows"], claim.d), problem.X.shape, ("rows", "features"), strict=True)
    for certified_size, size, noun in sizes:
        if certified_size != size:
            return f"it is about other data, with {certified_size:,} {noun}; these have {size:,}"
    if (data := serialise_data(problem)) != claim.data:
        certified, actual = (
            np.frombuffer(each, "<f8").reshape(-1, claim.d + 2) + 0.0 for each in (claim.data, data)
        )
        if _count_rows(certified) != _count_rows(actual):
            return f"it is about other data: {_describe_rows(claim, problem, certified, actual)}"
    for name, value in (problem.settings | {"max_features": problem.max_features}).items():
        if (certified_value := claim.header["problem"].get(name)) != value:
            return f"it is about other options: {name} is {certified_value!r}, not {value!r}"
    return None


def _count_rows(table: Floats) -> Counter[bytes]:
    return Counter(map(np.ndarray.tobytes, table))


def _list_unmatched_rows(table: Floats, other: Floats) -> list[int]:
    """The indices of the rows of `table` that remain when equal rows of `other` cancel them."""
    is_different = (table != other).any(axis=1)
    available, unmatched = _count_rows(other[is_different]), []
    for i in np.flatnonzero(is_different).tolist():
        available[key := table[i].tobytes()] -= 1
        if available[key] < 0:
            unmatched.append(i)
    return unmatched


def _undo_scaling(
    claim: Claim, problem: Problem, certified: Floats, actual: Floats
) -> tuple[Floats, Floats] | None:
    """The features and labels of both tables in one scaling, in which one changed cell of the
    file changes one entry. The certificate's scaling is untrusted, and serves only a message."""
    try:
        stored, scaling = (
            Standardization.from_source(x) for x in (claim.header["source"], problem.source)
        )
        if stored is None or scaling is None:
            return None
        with np.errstate(all="ignore"):
            converted = scaling.scale_rows(certified[:, :-2] * stored.scale + stored.center)
    except AttributeError, LookupError, TypeError, ValueError:
        return None
    tables = np.column_stack([converted, certified[:, -2]]), actual[:, :-1]
    return tables[0].round(SCALED_DECIMALS) + 0.0, tables[1].round(SCALED_DECIMALS) + 0.0


def _describe_rows(claim: Claim, problem: Problem, certified: Floats, actual: Floats) -> str:
    names: Sequence[str] = [*(f"feature {name!r}" for name in problem.features), "y", "the weight"]
    # Scaling and balanced weights spread one change over all rows, so they are compared last.
    comparisons = [(certified[:, :-1], actual[:, :-1]), (certified, actual)]
    if unscaled := _undo_scaling(claim, problem, certified, actual):
        comparisons.insert(0, unscaled)
    expected, found = next(pair for pair in comparisons if _list_unmatched_rows(*pair))
    i, candidates = _list_unmatched_rows(found, expected)[0], _list_unmatched_rows(expected, found)
    nearest = candidates[np.argmin((expected[candidates] != found[i]).sum(axis=1))]
    j = int(np.argmax(expected[nearest] != found[i]))
    is_scaled = j < claim.d and Standardization.from_source(problem.source) is not None
    return (
        f"in data row {i + 1}, {names[j]} is {float(found[i, j])!r}{' after scaling' * is_scaled}, "
        f"but the certificate's closest row has {float(expected[nearest, j])!r}"
    )
