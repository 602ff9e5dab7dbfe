"""The options of a session's problems, as table columns and as a sentence."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

OPTION_COLUMNS = ["loss", "norm", "radius", "C", "margin", "cap", "max_features", "other_options"]


def _describe_other_options(facts: Mapping[str, Any]) -> str | None:
    if "settings" not in facts:  # records of version 1
        return None
    settings = {k: v for k, v in facts["settings"].items() if k not in OPTION_COLUMNS}
    words = [] if settings.pop("fit_intercept") else ["no intercept"]
    words += [f"{side} bounds" for side in ("lower", "upper") if settings.pop(side)]
    for name, value in (settings | facts["source"]).items():
        if value is not None:
            words.append(name if value == "True" else f"{name} {value}")
    return ", ".join(words) or None


def get_options(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `OPTION_COLUMNS` of an instance that `facts` describe; None if not applicable."""
    settings = facts.get("settings", {}) | {"other_options": _describe_other_options(facts)}
    if settings.get("loss") == "zero-one":
        settings |= {"margin": None, "cap": None}
    return {name: settings.get(name) for name in OPTION_COLUMNS}


def format_option(value: Any) -> str:
    return "" if pd.isna(value) else value if isinstance(value, str) else f"{value:g}"


def find_varying_options(table: pd.DataFrame) -> list[str]:
    return [name for name in OPTION_COLUMNS if table[name].nunique(dropna=False) > 1]


def describe_options(table: pd.DataFrame) -> str:
    """Return a sentence with the options that all rows of `table` share, and those that vary."""
    varying, first = find_varying_options(table), table.iloc[0]
    shared = [
        first[name] if name == "other_options" else f"{name} {format_option(first[name])}"
        for name in OPTION_COLUMNS
        if name not in varying and pd.notna(first[name])
    ]
    clauses = [", ".join(shared)] if shared else []
    if varying:
        clauses.append(f"varying {', '.join(varying).replace('_', ' ')}")
    return f"Problem: {'; '.join(clauses) or 'not recorded'}."
