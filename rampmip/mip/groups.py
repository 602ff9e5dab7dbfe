"""The bounds of the groups of sparse rows, as valid rows of the model."""

import itertools
from dataclasses import replace

import numpy as np

from rampmip.mip.budget import check_limits
from rampmip.mip.formulation import Formulation, GroupBound
from rampmip.model.presolve import PresolvedProblem
from rampmip.model.state import SolveState
from rampmip.tree.bounds.group_bound import MAX_SUPPORT, NO_COORDINATE, POSITIVE, UNKNOWN_SIGN
from rampmip.tree.nodes.open_nodes import create_root_node
from rampmip.tree.reductions.groups import find_groups, solve_groups

GAP_FRACTION = 0.04  # of the run's gap, of which HiGHS is allowed a quarter
MIN_SIGN_GAIN = 1e-3  # of a group's bound, for its signs to get a row


def add_group_bounds(
    run: SolveState, presolved: PresolvedProblem, form: Formulation
) -> Formulation:
    """Add to `form` each group's bound on `presolved`, and a higher one for each choice of signs
    that has one. `run` is charged for solving the groups."""
    if run.is_gap_closed or not form.is_unfixed.any():
        return form
    groups = solve_groups(run, presolved, create_root_node(presolved), False, GAP_FRACTION).groups
    check_limits(run)
    if not groups.exist:
        return form
    bounds = []
    for group, padded, flat_table in zip(find_groups(presolved), *groups, strict=True):
        coordinates, table = padded[padded != NO_COORDINATE], flat_table.reshape((3,) * MAX_SUPPORT)
        costs, minimum = group.cost_fractions * presolved.costs[group.rows], float(flat_table[-1])
        unknown_signs, cells = (UNKNOWN_SIGN,) * (MAX_SUPPORT - len(coordinates)), []
        for signs in itertools.product(range(UNKNOWN_SIGN), repeat=len(coordinates)):
            if (bound := float(table[*signs, *unknown_signs])) > (1.0 + MIN_SIGN_GAIN) * minimum:
                cells.append((np.equal(signs, POSITIVE), bound))
        if minimum > 0.0 or cells:
            bounds.append(GroupBound(group.rows, costs, minimum, coordinates, cells))
    return replace(form, group_bounds=tuple(bounds))
