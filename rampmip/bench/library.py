"""The instance library: problems with a proved interval around their optimum."""

import csv
import hashlib
import json
import math
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from rampmip.arrays import Floats
from rampmip.errors import InputError
from rampmip.model.problem import Problem

_PACKAGE = Path(__file__).parents[1]
# A wheel holds a copy inside the package; a checkout has only the top-level directory.
LIBRARY_DIRECTORY = (
    _PACKAGE / "instances" if (_PACKAGE / "instances").is_dir() else _PACKAGE.parent / "instances"
)
MANIFEST = "manifest.csv"
SUITES = ("quick", "all")


@dataclass(frozen=True)
class Instance:
    """A named problem.

    Attributes:
        name: Unique in a benchmark.
        problem: The data and options.
        lower_bound: Proved to be at most the optimum.
        upper_bound: At least the optimum. A benchmark solves the instance if this is infinite.
        is_tractable: Whether a benchmark solves it even so, for the time and the certificate.
        optimum_seconds: The time that the proof of the optimum took, if known.
    """

    name: str
    problem: Problem
    lower_bound: float = 0.0
    upper_bound: float = math.inf
    is_tractable: bool = False
    optimum_seconds: float | None = None

    @property
    def digest(self) -> str:
        """Equal for equal numbers and options, whatever the name."""
        return compute_problem_digest(self.problem)


def compute_problem_digest(problem: Problem, *other_arrays: Floats) -> str:
    digest = hashlib.sha256(json.dumps([problem.X.shape, problem.settings]).encode())
    for array in (problem.X, problem.y, problem.weights, *other_arrays):
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def compute_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def read_manifest(directory: Path = LIBRARY_DIRECTORY) -> list[dict[str, str]]:
    """Return one entry per instance, as strings. instances/README.md describes the columns."""
    with (directory / MANIFEST).open(newline="", encoding="utf-8") as manifest:
        return list(csv.DictReader(manifest))


def load_entry_problem(entry: dict[str, str], directory: Path = LIBRARY_DIRECTORY) -> Problem:
    """Return the problem that a manifest `entry` describes."""
    path = directory / entry["file"]
    if compute_checksum(path) != entry["sha256"]:
        raise InputError(f"{path} has changed since the bounds in {MANIFEST} were proved")
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    numbers = ("radius", "C", "margin", "cap", "coef_lower")
    radius, C, margin, cap, lower = (float(entry[n]) if entry[n] else None for n in numbers)
    return Problem(
        table[:, :-1],
        table[:, -1],
        loss=entry["loss"],
        norm=entry["norm"],
        radius=radius,
        C=C,
        margin=margin or 1.0,
        cap=cap or 1.0,
        fit_intercept=entry["fit_intercept"] == "True",
        lower=lower,
    )


def load_instances(selection: str = "all", directory: Path = LIBRARY_DIRECTORY) -> list[Instance]:
    """Return instances of the library.

    Args:
        selection: A suite (`quick` or `all`), or a pattern of names such as `heart-*`.
        directory: Holds the manifest and the problems' files.
    """
    entries = [
        entry
        for entry in read_manifest(directory)
        if selection in ("all", entry["suite"]) or fnmatchcase(entry["name"], selection)
    ]
    if not entries:
        raise InputError(
            f"{selection!r} is no suite ({', '.join(SUITES)}) and matches no library instance"
        )
    return [
        Instance(
            entry["name"],
            load_entry_problem(entry, directory),
            float(entry["lower_bound"]),
            float(entry["upper_bound"]),
            is_tractable=entry["status"] == "optimal",
        )
        for entry in entries
    ]
