"""Checking a certificate against the user's own data."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from rampmip.certificate.checker import Claim, Rejected
from rampmip.certificate.parallel import check_file
from rampmip.data import read_again
from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.model.options import Options
from rampmip.model.problem import Problem
from rampmip.verification.comparison import find_difference


@dataclass(frozen=True)
class Verification:
    """The result of `verify`. The numbers are rounded outward, and None after a rejection.

    Attributes:
        valid: Whether lower_bound <= optimum <= objective is proved.
        lower_bound: The proved bound.
        objective: The objective of the certificate's predictor.
        claim: The proved statement, as lines of text.
        reason: Why the certificate is rejected.
        problem: The problem that the claim is about.
        gap: (objective - lower_bound) / objective. A valid certificate may leave a wide gap.
    """

    valid: bool
    lower_bound: float | None = None
    objective: float | None = None
    claim: tuple[str, ...] = ()
    reason: str | None = None
    problem: Problem | None = None
    gap: float | None = None


def _round_toward(number: Fraction, direction: float) -> float:
    nearest = float(min(number, Fraction(sys.float_info.max)))
    is_inward = nearest > number if direction < 0 else nearest < number
    return math.nextafter(nearest, direction) if is_inward else nearest


def _load_matching_problem(claim: Claim, data: Problem | PathLike) -> Problem:
    if not isinstance(data, Problem):
        try:
            data = read_again(data, claim.header["source"], **claim.header["problem"])
        except InputError as error:
            raise Rejected(f"the data cannot be read as it describes: {error}") from error
    if difference := find_difference(claim, data):
        raise Rejected(difference)
    return data


def verify(
    certificate: PathLike,
    data: Problem | PathLike,
    *,
    threads: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> Verification:
    """Check a certificate's proof, and that it is about `data`.

    Args:
        certificate: The certificate's path.
        data: A Problem, or the path of the file that was solved. The rows may be in any order.
        threads: The number of threads; by default one per core.
        progress: Called with the fraction of the certificate that has been checked.
    """
    thread_count = Options(threads=threads).thread_count
    for path in (certificate, data):
        if not isinstance(path, Problem) and not Path(path).is_file():
            raise InputError(f"cannot read {path}: no such file")
    problems: list[Problem] = []
    try:
        claim = check_file(
            certificate,
            thread_count,
            lambda claim: problems.append(_load_matching_problem(claim, data)),
            progress or bool,
        )
    except Rejected as reason:
        return Verification(False, reason=str(reason))
    except OSError as error:
        raise InputError(f"cannot read {certificate}: {error.strerror}") from error
    return Verification(
        valid=True,
        lower_bound=_round_toward(claim.lower_bound, -math.inf),
        objective=_round_toward(claim.objective, math.inf),
        claim=tuple(claim.format_lines()),
        problem=problems[0],
        gap=_round_toward(claim.gap, math.inf),
    )
