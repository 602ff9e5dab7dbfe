"""Writing the model as an MPS or LP file for other solvers."""

import re
from pathlib import Path
from typing import Any

import pyomo.environ as pyo
from pyomo.opt import WriterFactory

from rampmip.errors import InputError
from rampmip.files import PathLike, atomic_path, require_writable
from rampmip.mip.choices import EXPORT_INTEGRALITY_TOLERANCE
from rampmip.mip.model import build_model
from rampmip.model.problem import Problem

# The writer's options for each suffix. GLPK rejects an OBJSENSE section.
WRITER_OPTIONS: dict[str, dict[str, Any]] = {".mps": {"skip_objective_sense": True}, ".lp": {}}


def format_label(component: Any) -> str:
    """A name for `component` that both formats read as one token, whatever the features' names.

    The component's own name comes first, so no label is a number or a keyword, and a feature's
    position keeps its label unique: `w_2_body_mass`, `z_17`, `fold_1_age_3`.
    """
    index = component.index()
    tokens = [component.parent_component().name]
    for part in () if index is None else index if isinstance(index, tuple) else (index,):
        if isinstance(part, str):
            tokens.append(str(component.model().features.ord(part)))
        tokens.append(re.sub(r"[^A-Za-z0-9]+", "_", str(part))[:40])
    return "_".join(tokens)


def write_model(model: pyo.ConcreteModel, path: PathLike) -> None:
    """Write `model` in the format that the suffix of `path` names."""

    def get_label(component: Any) -> str:
        # The writers add a variable of their own for the objective's constant.
        return format_label(component) if component.model() is model else component.name

    suffix = Path(path).suffix.lower()
    options = {"labeler": get_label, **WRITER_OPTIONS[suffix]}
    with atomic_path(path) as temporary_path:
        WriterFactory(suffix[1:])(model, str(temporary_path), lambda _capability: True, options)


def export_model(
    problem: Problem,
    path: PathLike,
    *,
    integrality_tolerance: float = EXPORT_INTEGRALITY_TOLERANCE,
    **options: Any,
) -> pyo.ConcreteModel:
    """Write the big-M model to a file, and return it.

    Args:
        problem: The data and options.
        path: The file to write. Its suffix, .mps or .lp, selects the format.
        integrality_tolerance: That of the solver that will read the file, by default the largest in
            common use.
        **options: The other keywords of `build_model`.
    """
    if Path(path).suffix.lower() not in WRITER_OPTIONS:
        raise InputError(f"cannot infer the format of {path}: its name must end in .mps or .lp")
    require_writable(path)
    model = build_model(problem, integrality_tolerance=integrality_tolerance, **options)
    write_model(model, path)
    return model
