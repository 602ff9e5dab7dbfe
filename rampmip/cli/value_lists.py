"""The flags --radii, --Cs and --feature-counts, which `path` and `bench` share."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rampmip.cli.options import add_option
from rampmip.errors import InputError
from rampmip.model import validation

MAX_VALUE_COUNT = 1_000
SYNTAX = "A list such as 0.5,1,2, or LOW:HIGH:COUNT for equal steps on a log scale."


def add_value_list_flags[F: Callable[..., Any]](function: F) -> F:
    """Decorate a command with the lists that `parse_value_list` reads from its flags."""
    for flag, name, text in (
        ("--feature-counts", "feature_counts", "Of --max-features: 1,2,4, or LOW:HIGH for all."),
        ("--Cs", "Cs", "Of C, likewise."),
        ("--radii", "radii", SYNTAX),
    ):
        option = add_option(flag, name, metavar="VALUES", multiple=True, help=text)
        function = option(function)
    return function


def parse_value_list(flags: Mapping[str, Any]) -> tuple[str, list[float]] | None:
    """Return the parameter's name and its values, or None if no list is among the `flags`."""
    if flags["feature_counts"]:
        if flags["radii"] or flags["Cs"] or flags["max_features"] is not None:
            raise InputError("--feature-counts excludes --radii, --Cs and --max-features")
        counts = [count for text in flags["feature_counts"] for count in _parse_counts(text)]
        _require_value_count(len(counts))
        return "max_features", counts
    if not (flags["radii"] or flags["Cs"]):
        return None
    if (flags["radii"] and flags["Cs"]) or flags["radius"] is not None or flags["C"] is not None:
        raise InputError("give either --radii or --Cs, and neither --radius nor --C")
    name = "C" if flags["Cs"] else "radius"
    values = [value for text in flags["Cs"] or flags["radii"] for value in _parse_text(name, text)]
    _require_value_count(len(values))
    return name, values


def _require_value_count(count: int) -> None:
    if not 1 <= count <= MAX_VALUE_COUNT:
        raise InputError(f"a list has from 1 to {MAX_VALUE_COUNT:,} points, not {count:,}")


def _parse_text(name: str, text: str) -> list[float]:
    is_range = ":" in text
    try:
        if is_range:
            low, high, steps = text.split(":")
            numbers, count = [float(low), float(high)], int(steps)
        else:
            numbers = [float(word) for word in text.split(",")]
            count = len(numbers)
    except ValueError as error:
        raise InputError(f"expected numbers with commas or LOW:HIGH:COUNT, not {text!r}") from error
    numbers = [validation.require_positive_number(name, number) for number in numbers]
    _require_value_count(count)
    return np.geomspace(numbers[0], numbers[1], count).tolist() if is_range else numbers


def _parse_counts(text: str) -> list[float]:
    try:
        if ":" in text:
            low, high = map(int, text.split(":"))
        else:
            counts = [int(word) for word in text.split(",")]
    except ValueError as error:
        raise InputError(f"expected integers with commas or LOW:HIGH, not {text!r}") from error
    if ":" in text:
        _require_value_count(high - low + 1)
        counts = list(range(low, high + 1))
    return [validation.require_positive_integer("max_features", count) for count in counts]
