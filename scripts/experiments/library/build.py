"""Building the instance library: write each problem's file, solve it, and check the proof."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import rampmip
from experiments.library.recipes import Recipe
from rampmip.bench.library import (
    LIBRARY_DIRECTORY,
    MANIFEST,
    compute_checksum,
    load_entry_problem,
    read_manifest,
)
from rampmip.bench.table_writer import write_table
from rampmip.generators import GENERATORS, generate, to_dataframe

DECIMALS = 4  # the files are the instances, so that every language reads the same numbers


def _sample_real_table(recipe: Recipe) -> pd.DataFrame:
    table = pd.read_csv(LIBRARY_DIRECTORY / "real" / f"{recipe.source}.csv")
    labels = table.pop("label")
    columns = table.corrwith(labels).abs().nlargest(recipe.feature_count).index
    table = table.loc[:, table.columns.isin(columns)]
    standardised = ((table - table.mean()) / table.std(ddof=0)).assign(label=labels)
    rows = np.random.default_rng(recipe.seed).permutation(len(table))[: recipe.row_count]
    return standardised.iloc[np.sort(rows)]


def _write_data(recipe: Recipe, directory: Path) -> dict[str, str]:
    """Write the recipe's file, and return its manifest entry without the bounds."""
    if recipe.source in GENERATORS:
        table = to_dataframe(
            *generate(recipe.source, recipe.row_count, recipe.feature_count, recipe.seed)
        )
        source, licence = f"generator {recipe.source} with seed {recipe.seed}", "MIT"
    else:
        table, source, licence = (
            _sample_real_table(recipe),
            f"real/{recipe.source}.csv",
            "CC BY 4.0",
        )
    file = f"problems/{recipe.data_name}.csv"
    write_table(directory / file, table.round(DECIMALS))
    options = rampmip.Problem(table.iloc[:, :-1], table["label"], **recipe.options).settings
    del options["lower"], options["upper"]
    entry = {"name": recipe.name, "file": file, "suite": recipe.suite}
    entry |= {"rows": str(len(table)), "features": str(table.shape[1] - 1)}
    entry |= {name: "" if value is None else str(value) for name, value in options.items()}
    entry |= {"coef_lower": str(recipe.options.get("lower", ""))}
    return entry | {
        "sha256": compute_checksum(directory / file),
        "source": source,
        "licence": licence,
    }


def _prove_entry(entry: dict[str, str], work_limit: float, directory: Path) -> dict[str, Any]:
    """The bound that goes into the manifest is the checker's, not the solver's."""
    problem = load_entry_problem(entry, directory)
    with TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "certificate")
        result = rampmip.solve(problem, certificate=path, work_limit=work_limit, threads=1)
        if result.status == rampmip.Status.INTERRUPTED:
            raise KeyboardInterrupt
        verification = rampmip.verify(path, problem)
    if verification.lower_bound is None:
        raise RuntimeError(
            f"the certificate of {entry['name']} was rejected: {verification.reason}"
        )
    return {
        "lower_bound": min(float(verification.lower_bound), result.objective),
        "upper_bound": result.objective,
        "status": str(result.status),
        "nodes": result.nodes,
    }


def build_library(
    recipes: tuple[Recipe, ...], directory: Path, jobs: int, only_missing: bool = False
) -> pd.DataFrame:
    """Write the problems and the manifest into `directory`, and return the manifest.

    With `only_missing`, a recipe that is already in the manifest keeps its entry.
    """
    existing = {entry["name"]: entry for entry in read_manifest(directory)} if only_missing else {}
    names = [recipe.name for recipe in recipes]
    recipes = tuple(recipe for recipe in recipes if recipe.name not in existing)
    (directory / "problems").mkdir(parents=True, exist_ok=True)
    entries = [_write_data(recipe, directory) for recipe in recipes]
    limits = [recipe.work_limit for recipe in recipes]
    with ProcessPoolExecutor(jobs) as pool:
        proofs = list(pool.map(partial(_prove_entry, directory=directory), entries, limits))
    existing |= {entry["name"]: entry | proof for entry, proof in zip(entries, proofs, strict=True)}
    manifest = pd.DataFrame([existing[name] for name in names])
    write_table(directory / MANIFEST, manifest)
    return manifest
