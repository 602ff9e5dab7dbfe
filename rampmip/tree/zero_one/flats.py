"""Detecting a flat: a point at which every undecided row has a margin of 0.

No bisection prunes such a cell, since the vertex bound counts all those rows as correct there. This
test is approximate. It decides when to leave the cell, and no bound depends on it.
"""

from rampmip.arrays import Floats
from rampmip.compiled.jit import inline, kernel
from rampmip.tree.proof.vertex_nodes import KEEP
from rampmip.tree.vertex.cell import CENTRE, HALF_WIDTH
from rampmip.tree.vertex.workspace import (
    CANDIDATE,
    DROP_CODE,
    NORMALS,
    ROW_INDEX,
    TEMPORARY,
    VertexWorkspace,
)
from rampmip.tree.zero_one.frame import Frame, Frames
from rampmip.tree.zero_one.rank import eliminate_rows

NO_FLAT, NEAR_FLAT, EXACT_FLAT = range(3)
# The root mean square of the margins: a few roundings of float32, and what no cell can resolve.
EXACT_RESIDUAL, NEAR_RESIDUAL = 2.0**-23, 2.0**-17
# A flat just outside the cell counts too, or bisection would continue down to its distance.
SEARCH_FACTOR = 1.1
MAX_POINT_COORDINATE = 4.0
MIN_PIVOT = 1e-12  # per row, for a direction that counts towards the numerical rank
RIDGE = 1e-12  # relative; selects the solution that is nearest to the cell's centre


@inline
def _write_gram_matrix(workspace: VertexWorkspace, gram: Floats, size: int, stride: int) -> int:
    """Sum over every `stride`-th active row, if it is undecided. Return their number."""
    state, normal, count = workspace.state, workspace.vectors[TEMPORARY], 0
    for j in range(size):
        for k in range(size):
            gram[j, k] = 0.0
    for i in range(0, state.row_count, stride):
        if workspace.row_data[DROP_CODE, i] == KEEP:
            count += 1
            for j in range(size):
                normal[j] = workspace.rows[NORMALS + j, state.row_start + i]
                for k in range(j + 1):
                    gram[j, k] += normal[j] * normal[k]
    for j in range(size):
        for k in range(j):
            gram[k, j] = gram[j, k]
    return count


@inline
def _solve_least_squares(gram: Floats, system: Floats, point: Floats, widths: Floats) -> None:
    """Write to the last column of `system` the least step from `point`, in units of `widths`, that
    minimises the quadratic form `gram`."""
    size, trace = len(widths), 1e-200
    for j in range(size):
        system[j, size] = 0.0
        for k in range(size):
            system[j, k] = widths[j] * gram[j, k] * widths[k]
            system[j, size] -= widths[j] * gram[j, k] * point[k]
        trace += system[j, j]
    for j in range(size):
        system[j, j] += RIDGE * trace
        for other in range(j + 1, size):
            factor = system[other, j] / system[j, j]
            for k in range(j + 1, size + 1):
                system[other, k] -= factor * system[j, k]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            system[j, size] -= system[j, k] * system[k, size]
        system[j, size] /= system[j, j]


@kernel
def _find_common_point(
    workspace: VertexWorkspace, matrices: Floats, size: int, stride: int, is_clamped: bool
) -> int:
    """Write to CANDIDATE the point nearest to the centre at which every `stride`-th undecided row
    is about 0, and return how nearly. If `is_clamped`, its worst coordinate is clamped to the cell
    until all are inside."""
    gram, system, vectors = matrices[0], matrices[1], workspace.cell.vectors
    count = _write_gram_matrix(workspace, gram, size, stride)
    point, widths = workspace.vectors[CANDIDATE], workspace.vectors[TEMPORARY, :size]
    for j in range(size):
        point[j], width = vectors[CENTRE, j], vectors[HALF_WIDTH, j]
        widths[j] = SEARCH_FACTOR * width + NEAR_RESIDUAL * size * (width > 0.0)
    while True:
        _solve_least_squares(gram, system, point, widths)
        worst, residual = 0, 0.0
        for j in range(size):
            worst = j if abs(system[j, size]) > abs(system[worst, size]) else worst
            for k in range(size):
                term = gram[j, k] * (point[k] + widths[k] * system[k, size])
                residual += term * (point[j] + widths[j] * system[j, size])
        if not residual <= count * NEAR_RESIDUAL**2:
            return NO_FLAT
        if not (is_clamped and abs(system[worst, size]) > 1.0 and widths[worst] > 0.0):
            for j in range(size):
                point[j] += widths[j] * system[j, size]
                if not abs(point[j]) < MAX_POINT_COORDINATE:
                    return NO_FLAT
            return EXACT_FLAT if residual <= count * EXACT_RESIDUAL**2 else NEAR_FLAT
        point[worst] += widths[worst] if system[worst, size] > 0.0 else -widths[worst]
        widths[worst] = 0.0


@inline
def _compute_numerical_rank(matrices: Floats, size: int, row_count: int) -> int:
    """Return the rank of the last Gram matrix's `row_count` rows in float32."""
    gram = matrices[0]
    for rank in range(size):
        pivot = 0
        for j in range(size):
            pivot = j if gram[j, j] > gram[pivot, pivot] else pivot
        if gram[pivot, pivot] <= MIN_PIVOT * row_count:
            return rank
        for j in range(size):
            factor = gram[j, pivot] / gram[pivot, pivot] if j != pivot else 0.0
            for k in range(size):
                gram[j, k] -= factor * gram[pivot, k]
        for k in range(size):
            gram[pivot, k] = 0.0
    return size


@inline
def _list_tied_rows(workspace: VertexWorkspace, frames: Frames, frame: Frame) -> int:
    """Make the rows of `frame` that are 0 at CANDIDATE the members, and return their number. Return
    0 instead if another row is undecided on the cell, or is correct there and not at CANDIDATE."""
    vectors, point, count = workspace.cell.vectors, workspace.vectors[CANDIDATE], 0
    for k in range(frame.row_start, frame.row_start + frame.row_count):
        centre_margin = margin_range = margin = 0.0
        for j in range(frame.rank):
            normal = workspace.rows[NORMALS + j, k]
            centre_margin += normal * vectors[CENTRE, j]
            margin_range += abs(normal) * vectors[HALF_WIDTH, j]
            margin += normal * point[j]
        if abs(margin) < NEAR_RESIDUAL / 2:
            frames.members[count], count = int(workspace.rows[ROW_INDEX, k]), count + 1
        elif abs(centre_margin) < margin_range + 2 * NEAR_RESIDUAL or (
            centre_margin > 0.0 and margin < 4 * NEAR_RESIDUAL
        ):
            return 0
    return count


@kernel
def _confirm_flat(workspace: VertexWorkspace, frames: Frames, frame: Frame) -> tuple[int, int]:
    """Return the kind of flat that CANDIDATE is in, and the number of its rows."""
    count = _list_tied_rows(workspace, frames, frame)
    if count == 0:
        return NO_FLAT, 0
    rank = _compute_numerical_rank(frames.matrices, frame.rank, workspace.state.kept_row_count)
    exact_rank = eliminate_rows(frames.modular_rows, frames.members[:count], 0)
    return EXACT_FLAT if exact_rank <= min(rank, frame.rank - 1) else NEAR_FLAT, count


@inline
def find_flat(workspace: VertexWorkspace, frames: Frames, frame: Frame) -> tuple[int, int]:
    """Return the kind of flat that the undecided rows of the cell in `frame` have.

    An EXACT_FLAT may be outside the cell, if the other rows that are correct on the cell are
    correct on it. Its rows, which may include decided ones, are the members, and their number is
    returned too. A NEAR_FLAT is in the cell, and has few rows.
    """
    state, size, matrices = workspace.state, frame.rank, frames.matrices
    stride = 1 + state.row_count // (3 * size)  # a sample of the rows excludes most cells
    kind = _find_common_point(workspace, matrices, size, stride, False)
    while kind != NO_FLAT and stride > 1:
        stride = (stride + 3) // 4
        kind = _find_common_point(workspace, matrices, size, stride, False)
    if kind == NO_FLAT:
        return NO_FLAT, 0
    kind, count = _confirm_flat(workspace, frames, frame) if kind == EXACT_FLAT else (kind, 0)
    if kind != EXACT_FLAT:
        kind = _find_common_point(workspace, matrices, size, 1, True)
        kind, count = _confirm_flat(workspace, frames, frame) if kind == EXACT_FLAT else (kind, 0)
    return NO_FLAT if kind == NEAR_FLAT and state.kept_row_count > 4 * size else kind, count
