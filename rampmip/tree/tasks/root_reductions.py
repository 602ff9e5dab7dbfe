"""Root reductions: results that are proved before the root and assumed at every node.

They are found in `tree/reductions/`, encoded in `proof/encoder.py`, and stored by
`search/checkpoint.py`. `groups` is used by `bounds/group_bound.py`, and `probed_lower_bounds` by
`bounds/ranges.py`.
"""

from typing import NamedTuple

import numpy as np

from rampmip.arrays import Floats
from rampmip.convex.program import PROBED_LOWER_BOUND, Program
from rampmip.tree.bounds.group_bound import NO_GROUPS, Groups
from rampmip.tree.nodes.workspace import Workspace, set_row_field


class RootReductions(NamedTuple):
    groups: Groups = NO_GROUPS
    probed_lower_bounds: Floats | None = None  # on each margin; used only with resident rows


NO_REDUCTIONS = RootReductions()


def apply_root_reductions(
    program: Program, workspace: Workspace, reductions: RootReductions
) -> None:
    """Write the probed bounds of `reductions` to the program's rows, replacing earlier ones."""
    if resident_row_count := workspace.constants.resident_row_count:
        data_rows = np.arange(resident_row_count - program.state.first_data_row)
        bounds = (
            -np.inf if reductions.probed_lower_bounds is None else reductions.probed_lower_bounds
        )
        set_row_field(program, workspace, PROBED_LOWER_BOUND, data_rows, bounds)
