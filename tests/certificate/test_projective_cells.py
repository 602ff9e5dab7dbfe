"""The nodes of projective cells: proofs by hand, forgeries, and an independent evaluation."""

import math
from contextlib import suppress
from itertools import product

import numpy as np
import pytest

from rampmip.certificate import checker
from tests.forging import (
    INSIDE,
    RESTORE,
    NodeProbe,
    assert_accepted,
    assert_rejected,
    convert_to_radial_leaf,
    create_three_node_proof,
    encode_bisection,
    encode_byte_leaf,
    encode_cell,
    encode_drop,
    encode_enclosing_box,
    encode_facets,
    encode_float_leaf,
    encode_group,
    encode_leaf,
    encode_objective_limit,
    encode_probe,
    encode_split,
)

KEPT, ZERO, CAPPED, SLOPED = range(4)
ONE = 127 << 4  # code + offset of alpha = 1


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.proof"


# t_0 = -w and t_1 = w with |w| <= 2. The optimum is 1/2, and 1 at w = 0.
TRUE = create_three_node_proof().with_header(coef=[0.0])
FALSE = TRUE.with_header(lower_bound=0.75)
HARD = FALSE.with_options(loss="hard-margin")
SPHERE, CUBE = encode_facets([-1, 0], [1, 1], True), encode_facets([-1, 0], [1, 1])
LEFT, RIGHT = encode_float_leaf([-1], [0, 1]), encode_float_leaf([1], [1, 0])
# The cells of CUBE: w <= -1, w >= 1, and |w| <= 1.
CUBE_LEAVES = [encode_float_leaf([0, 0], alphas) for alphas in ([0, 1], [1, 0], [0.5, 0.5])]
# Both rows have t = w, so the optimum is 0 at w >= 1.
SEPARABLE = FALSE.with_rows((1, 1, 1), (-1, -1, 1)).with_header(lower_bound=0.25)
NO_ROWS = encode_float_leaf([1], [])

PROOFS = {
    "sphere": TRUE.with_tree(SPHERE, LEFT, RIGHT),
    "cube": TRUE.with_tree(CUBE, *CUBE_LEAVES),
    "bytes": TRUE.with_tree(
        SPHERE, encode_byte_leaf([-1], ONE - 9, [0, 9]), encode_byte_leaf([1], ONE - 255, [255, 0])
    ),
    "negative zero": TRUE.with_tree(SPHERE, encode_float_leaf([-1], [-0.0, 1]), RIGHT),
    "dropped rows": TRUE.with_tree(
        *(SPHERE, encode_drop([ZERO, CAPPED], [-1]), encode_float_leaf([-1], [])),
        *(encode_drop([CAPPED, KEPT], [1]), RESTORE, RIGHT),
    ),
    "sloped rows": TRUE.with_tree(
        *(CUBE, *CUBE_LEAVES[:2], encode_bisection(0, upper_first=True)),
        *(encode_drop([CAPPED, SLOPED]), encode_float_leaf([0, 0], [])),
        *(encode_drop([SLOPED, CAPPED]), encode_float_leaf([0, 0], [])),
    ),
    "bisected q": TRUE.with_tree(CUBE, encode_bisection(1), CUBE_LEAVES[0], *CUBE_LEAVES),
    "enclosed": TRUE.with_tree(
        CUBE, encode_enclosing_box([-2], [-1]), encode_leaf(0b10), *CUBE_LEAVES[1:]
    ),
    "enclosed on the sphere": TRUE.with_tree(
        SPHERE, encode_enclosing_box([-2.001], [-1.999]), encode_leaf(0b10), RIGHT
    ),
    "cell outside the root box": TRUE.with_tree(
        *(CUBE, encode_bisection(1), encode_bisection(1)),  # first q <= 1/4, so w <= -4
        *(encode_enclosing_box([0], [0]), encode_leaf(0b11), CUBE_LEAVES[0], *CUBE_LEAVES),
    ),
    "sign bound": TRUE.with_options(lower=[0.0]).with_tree(
        encode_facets([0, 0], [1, 1], True), RIGHT
    ),
    "hard margin, large alpha": TRUE.with_options(loss="hard-margin").with_tree(
        SPHERE, encode_float_leaf([-1], [0, 2.0**59]), encode_float_leaf([1], [1e6, 0])
    ),
    # w <= 1/2 leaves a loss of 1/2. Beta = 1 adds u - q/2, which cancels the row's slope.
    "upper bound": SEPARABLE.with_options(upper=[0.5])
    .with_header(lower_bound=0.5)
    .with_tree(
        *(encode_facets([-1, 0], [1, 1]), encode_float_leaf([0, 0, 0], [1])),
        *(encode_float_leaf([0, 0, 1], [1]), encode_bisection(0)),
        *(encode_float_leaf([0, 0, 0], [1]), encode_float_leaf([0, 0, 1], [1])),
    ),
}


@pytest.mark.parametrize("name", PROOFS)
def test_a_proof_is_accepted(name, path):
    assert_accepted(PROOFS[name], path)


# A valid proof of SEPARABLE's claim for w <= 0. Each forgery then attempts w > 0.
HALF_PROOF = SPHERE + encode_float_leaf([-1], [1])
CUBE_HALF_PROOF = CUBE + encode_float_leaf([0, 0], [1])
WITH_INTERCEPT = FALSE.with_options(fit_intercept=True).with_header(lo=[-2.0, -4.0], hi=[2.0, 4.0])
PENALISED = FALSE.with_options(radius=None, C=1.0).with_header(lower_bound=1.75)
FORGERIES = {
    "raised claim": (
        TRUE.with_header(lower_bound=math.nextafter(0.5, 1)).with_tree(SPHERE, LEFT, RIGHT),
        "leaf 1",
    ),
    "missing facet": (TRUE.with_tree(SPHERE, LEFT), "truncated"),
    "missing central cell": (TRUE.with_tree(CUBE, *CUBE_LEAVES[:2]), "truncated"),
    "swapped facets": (TRUE.with_tree(CUBE, *CUBE_LEAVES[1::-1], CUBE_LEAVES[2]), "leaf 1"),
    "zero side with no sign bound": (
        SEPARABLE.with_tree(encode_facets([-1, 0], [0, 1], True)),
        "direction",
    ),
    "zero side with the other sign bound": (
        SEPARABLE.with_options(lower=[0.0]).with_tree(encode_facets([-1, 0], [0, 1], True)),
        "direction",
    ),
    "zero side with a positive bound": (
        SEPARABLE.with_options(upper=[1.0]).with_tree(encode_facets([-1, 0], [0, 1])),
        "direction",
    ),
    "zero side with negated axes": (
        SEPARABLE.with_options(lower=[0.0])
        .with_header(axes=[[0, 0, -1.0]])
        .with_tree(encode_facets([0, 0], [1, 1], True)),
        "direction",
    ),
    "inverted facets": (FALSE.with_tree(encode_facets([1, 0], [-1, 1])), "direction"),
    "side that underflows": (FALSE.with_tree(encode_facets([-1e-300, 0], [1, 1e300])), "direction"),
    "side that overflows": (FALSE.with_tree(encode_facets([-1e300, 0], [1, 1e-300])), "malformed"),
    "q above zero": (FALSE.with_tree(encode_facets([-1, 0.5], [1, 1])), "range of q"),
    "negative q": (FALSE.with_tree(encode_facets([1, 0], [-1, -1])), "range of q"),
    "small Q": (FALSE.with_tree(encode_facets([-1, 0], [1, 0.49], True)), "Q is too small"),
    "unknown mode": (FALSE.with_tree(encode_facets([-1, 0], [1, 1], 2)), "mode"),
    "short intercept": (
        WITH_INTERCEPT.with_tree(encode_facets([-1, -2, 0], [1, 1.99, 1])),
        "intercept",
    ),
    "short intercept, high cap": (
        WITH_INTERCEPT.with_options(cap=2.5).with_tree(encode_facets([-1, -2, 0], [1, 2, 1])),
        "intercept",
    ),
    "sphere, penalised": (PENALISED.with_tree(SPHERE), "does not apply"),
    "sphere, high cap": (FALSE.with_options(cap=3.0).with_tree(SPHERE), "does not apply"),
    "sphere with no facets": (
        FALSE.with_options(lower=[0.0], upper=[0.0]).with_tree(encode_facets([0, 0], [0, 1], True)),
        "does not apply",
    ),
    "facets below a split": (FALSE.with_tree(encode_split(0, 0.0), SPHERE), "misplaced"),
    "facets after a probe": (
        TRUE.with_tree(encode_probe(0, -0.5), encode_leaf(), SPHERE),
        "misplaced",
    ),
    "facets in a group": (FALSE.with_tree(encode_group(), encode_cell(1.0), SPHERE), "misplaced"),
    "facets in a cell": (FALSE.with_tree(SPHERE, SPHERE), "misplaced"),
    "facets in an enclosing box": (
        FALSE.with_tree(CUBE, encode_enclosing_box([-2], [2]), CUBE),
        "misplaced",
    ),
    "vertex leaf in a box": (FALSE.with_tree(LEFT), "misplaced"),
    "box leaf in a cell": (FALSE.with_tree(SPHERE, INSIDE), "misplaced"),
    "objective limit in a cell": (
        PENALISED.with_tree(CUBE, encode_objective_limit(2.0)),
        "misplaced",
    ),
    "bisected q on the sphere": (FALSE.with_tree(SPHERE, encode_bisection(1)), "unknown"),
    "unknown coordinate": (FALSE.with_tree(CUBE, encode_bisection(2)), "unknown"),
    "zero gamma": (FALSE.with_tree(SPHERE, encode_float_leaf([0], [1, 1])), "gamma is zero"),
    # With q < 0 the term -q L would be positive.
    "reversed gamma": (
        SEPARABLE.with_tree(HALF_PROOF, encode_float_leaf([-1], [0])),
        "not positive",
    ),
    "NaN gamma": (FALSE.with_tree(SPHERE, encode_float_leaf([math.nan], [1, 1])), "finite"),
    "huge gamma on the sphere": (
        SEPARABLE.with_tree(HALF_PROOF, encode_float_leaf([3e38], [1])),
        "leaf 2",
    ),
    "tiny gamma on the sphere": (
        SEPARABLE.with_tree(HALF_PROOF, encode_float_leaf([1e-45], [1])),
        "leaf 2",
    ),
    "huge gamma": (
        SEPARABLE.with_tree(CUBE_HALF_PROOF, encode_float_leaf([2.0**70, 0], [1])),
        "leaf 2",
    ),
    "huge beta": (
        SEPARABLE.with_options(upper=[1.5]).with_tree(
            CUBE, encode_float_leaf([0, 0, 0], [1]), encode_float_leaf([0, 0, 2.0**70], [1])
        ),
        "leaf 2",
    ),
    "beta with no bound": (
        SEPARABLE.with_options(lower=[-0.5]).with_tree(
            CUBE, encode_float_leaf([0, 0, 0], [1]), encode_float_leaf([0, 0, 9], [0])
        ),
        "leaf 2",
    ),
    # With r < q the scaled losses would be overestimated.
    "negative kappa": (
        SEPARABLE.with_tree(CUBE_HALF_PROOF, encode_float_leaf([0, -1], [0])),
        "kappa",
    ),
    "kappa above 1": (
        SEPARABLE.with_tree(CUBE_HALF_PROOF, encode_float_leaf([0, 2.0**62], [1])),
        "kappa",
    ),
    "kappa of 1": (SEPARABLE.with_tree(CUBE_HALF_PROOF, encode_float_leaf([0, 1], [1])), "leaf 2"),
    "negative alpha": (SEPARABLE.with_tree(HALF_PROOF, encode_float_leaf([1], [-1])), "leaf 2"),
    "ramp alpha above 1": (
        TRUE.with_tree(SPHERE, encode_float_leaf([-1], [0, 1 + 2**-23])),
        "too large",
    ),
    "ramp code above 1": (TRUE.with_tree(SPHERE, encode_byte_leaf([-1], ONE, [0, 1])), "too large"),
    "code with a sign bit": (
        HARD.with_tree(SPHERE, encode_byte_leaf([-1], 4096 + ONE, [1, 1])),
        "too large",
    ),
    "largest code": (
        HARD.with_tree(SPHERE, encode_byte_leaf([-1], 65535, [255, 255])),
        "too large",
    ),
    "alpha beyond the limit": (
        HARD.with_tree(SPHERE, encode_float_leaf([-1], [0, 2.0**60])),
        "too large",
    ),
    "infinite alpha": (HARD.with_tree(SPHERE, encode_float_leaf([-1], [0, math.inf])), "too large"),
    "NaN alpha": (HARD.with_tree(SPHERE, encode_float_leaf([-1], [0, math.nan])), "too large"),
    "largest alphas": (HARD.with_tree(SPHERE, encode_float_leaf([-1], [2.0**59] * 2)), "leaf 1"),
    "one large alpha": (HARD.with_tree(SPHERE, encode_float_leaf([-1], [0, 2.0**59])), "leaf 1"),
    "unknown code": (FALSE.with_tree(CUBE, encode_drop([4, KEPT])), "unknown"),
    "zero row dropped as capped": (
        FALSE.with_tree(SPHERE, encode_drop([CAPPED, CAPPED], [-1])),
        "not capped",
    ),
    "partly capped row": (
        FALSE.with_tree(CUBE, *[encode_drop([KEPT, KEPT])] * 2, encode_drop([CAPPED, KEPT])),
        "not capped",
    ),
    "capped by a reversed gamma": (
        SEPARABLE.with_tree(HALF_PROOF, encode_drop([CAPPED], [-1])),
        "not capped",
    ),
    "capped row dropped as sloped": (
        FALSE.with_tree(SPHERE, encode_drop([KEPT, SLOPED], [-1])),
        "not sloped",
    ),
    "sloped under the hard margin": (
        HARD.with_tree(CUBE, encode_drop([SLOPED, KEPT])),
        "not sloped",
    ),
    "sloped on the sphere with a low cap": (
        FALSE.with_options(cap=0.9).with_tree(SPHERE, encode_drop([SLOPED, KEPT], [-1])),
        "not sloped",
    ),
    # At w = -2 row 0 has a margin of exactly 1, and no loss.
    "hard-margin tie": (
        HARD.with_options(margin=2.0).with_tree(SPHERE, encode_drop([CAPPED, CAPPED], [-1])),
        "not capped",
    ),
    "row counted again after a restore": (
        FALSE.with_tree(SPHERE, encode_drop([ZERO, CAPPED], [-1]), RESTORE, LEFT),
        "leaf 1",
    ),
    "drop kept for the sibling": (
        TRUE.with_tree(
            SPHERE,
            encode_drop([ZERO, CAPPED], [-1]),
            encode_float_leaf([-1], []),
            encode_drop([ZERO, ZERO], [1]),
            NO_ROWS,
        ),
        "leaf 2",
    ),
    "endless restores": (FALSE.with_tree(CUBE, RESTORE * 3_000), "too deep"),
    "endless bisections": (FALSE.with_tree(CUBE, encode_bisection(1) * 20_000), "too deep"),
    "short enclosing box": (FALSE.with_tree(CUBE, encode_enclosing_box([-2], [-1.001])), "enclose"),
    "enclosing box inside the root's end": (
        FALSE.with_tree(CUBE, encode_enclosing_box([-1.999], [-1])),
        "enclose",
    ),
    "inverted enclosing box": (FALSE.with_tree(CUBE, encode_enclosing_box([-1], [-2])), "enclose"),
    "enclosing box off the sphere": (
        FALSE.with_tree(SPHERE, encode_enclosing_box([-1.9], [-1])),
        "enclose",
    ),
    "enclosing box beyond 64 bits": (
        FALSE.with_tree(CUBE, encode_enclosing_box([-(2.0**64)], [2.0**64]), encode_leaf(0b11)),
        "leaf 1",
    ),
    "group in an enclosing box": (
        FALSE.with_tree(CUBE, encode_enclosing_box([-2], [2]), encode_group()),
        "misplaced",
    ),
}


def complete_tree(certificate, path):
    """Append empty leaves, so that the first pass does not reject the tree as truncated."""
    with suppress(checker.Rejected, OverflowError):
        tree = certificate.create_tree_checker(path, worker_index=-1)
        tree.check_block(certificate.tree)
        while tree.state.counters[checker.PENDING_COUNT] >= 0:
            leaf = encode_leaf()
            if tree.state.region[checker.MODE] in (checker.PROJECTIVE, checker.SPHERE):
                leaf = RESTORE + encode_float_leaf(
                    [1] * (checker.get_multiplier_bytes(tree.state, checker.FLOAT_LEAF) // 4),
                    [0] * tree.state.row_count,
                )
            tree.check_block(leaf)
            certificate = certificate.with_tree(certificate.tree, leaf)
    return certificate


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_rejected(name, path):
    forgery, reason = FORGERIES[name]
    assert_rejected(
        forgery if reason == "truncated" else complete_tree(forgery, path), reason, path
    )


@pytest.mark.parametrize("depth", [2, 10, 30])
@pytest.mark.parametrize("claim", [PENALISED, FALSE], ids=["penalised", "bounded"])
def test_a_cell_far_outside_the_ball_needs_no_exact_arithmetic(claim, depth, path):
    """On the facet u = -1 with q <= 2**-depth, the norm is at least 2**depth."""
    certificate = claim.with_tree(CUBE, *[encode_bisection(1)] * depth)
    leaf = encode_float_leaf([-(2.0**depth), 1], [0, 0])
    assert NodeProbe(certificate, path).is_accepted(leaf, 1.75, is_compiled=True)


class RandomCell:
    """A random problem and a path to a cell of its first facet, evaluated with NumPy from the
    formulas in the manual. If `is_radial`, it is penalised and has integer weights."""

    def __init__(self, seed, is_radial=False):
        self.rng = rng = np.random.default_rng(seed)
        self.d = d = 1 + seed % 5
        self.norm, form = (
            ["l2", "l1", "linf"][seed % 3],
            ["sphere", "radius", "C", "bounds"][seed % 4],
        )
        self.bound, form = 0.3 if form == "bounds" else None, "C" if is_radial else form
        self.is_sphere, self.form = form == "sphere", form
        self.is_hard = seed % 7 < (4 if is_radial else 2)
        self.cap = (
            1.0 if self.is_hard or seed % 8 == 0 else rng.uniform(0.4, 1 if self.is_sphere else 3)
        )
        row_count, margin = (900 if seed % 11 == 0 else 40), rng.uniform(0.5, 2)
        x = np.sort(rng.normal(size=(row_count, d)), axis=0, kind="stable")
        x[:, 1:] = rng.permuted(x[:, 1:], axis=0)  # y x is sorted, as the checker numbers the rows
        y, weights = rng.choice([-1.0, 1.0], row_count), rng.uniform(0.1, 2, row_count)
        weights = np.ceil(weights) if is_radial else weights
        axes = np.diag(rng.uniform(0.8, 1.2, d)) + (seed % 2) * 0.1 * rng.normal(size=(d, d))
        centre, self.axes, self.radius = 0.2 * rng.normal(size=d), axes, 3.0
        self.costs = 0.02 * weights * 40 / row_count if form == "C" else weights / weights.sum()
        self.normals = np.column_stack([(x - np.outer(y, centre)) @ axes, 0.7 * y]) / margin
        certificate = TRUE.with_header(
            features=d,
            coef=[0.0] * d,
            lower_bound=0.0,
            centre=centre.tolist(),
            intercept_unit=0.7,
            axes=[[j, k, axes[j, k]] for j, k in np.argwhere(axes).tolist()],
            radius=self.radius,
            lo=[-200.0] * (d + 1),
            hi=[200.0] * (d + 1),
        ).with_options(
            loss="hard-margin" if self.is_hard else "ramp",
            norm=self.norm,
            margin=margin,
            cap=self.cap,
            fit_intercept=True,
            upper=self.bound and [self.bound] * d,
            **(
                {"radius": None, "C": 0.02 * 40 / row_count}
                if form == "C"
                else {"radius": self.radius}
            ),
        )
        self.certificate = certificate.with_rows(*np.column_stack([y[:, None] * x, y, weights]))
        self.lo, self.hi = np.array([*[-1.0] * d, -64, 0]), np.array([*[1.0] * d, 64, 4])
        self.nodes = [encode_facets(self.lo, self.hi, self.is_sphere)]
        self.hi[0] = -1.0
        self.active, self.codes = np.arange(row_count), np.zeros(row_count, int)

    def bisect_side(self, k, upper_first):
        self.nodes.append(encode_bisection(k, upper_first))
        (self.lo if upper_first else self.hi)[k] = (self.lo[k] + self.hi[k]) / 2

    def compute_dual_norm(self, gamma):
        return np.linalg.norm(gamma, {"l2": 2, "l1": np.inf, "linf": 1}[self.norm])

    def evaluate_vertices(self):
        """Gamma; and w q, q and each row's S at every vertex."""
        vertices = np.array(list(product(*map(set, zip(self.lo, self.hi, strict=True)))))
        u, q = vertices[:, :-1], vertices[:, -1]
        w = u[:, :-1] @ self.axes.T
        gamma = (w.mean(axis=0) * (1 if self.is_sphere else 0.02)).astype(np.float32).astype(float)
        if self.is_sphere:
            q = w @ gamma / (self.radius * self.compute_dual_norm(gamma))
        return gamma, w, q[:, None], q[:, None] - u @ self.normals.T

    def drop_rows(self):
        gamma, _, q, shortfalls = self.evaluate_vertices()
        excess = shortfalls - (0 if self.is_hard else self.cap * q)
        has_slopes = not self.is_hard and (self.cap == 1 or not self.is_sphere)
        conditions = [
            shortfalls.max(axis=0) < 0,
            excess.min(axis=0) > 0,
            has_slopes & (excess.max(axis=0) < 0),
        ]
        codes = np.select(conditions, [ZERO, CAPPED, SLOPED])[self.active]
        codes *= self.rng.random(len(codes)) < 0.3
        self.nodes.append(encode_drop(codes.tolist(), gamma if self.is_sphere else ()))
        self.codes[self.active], self.active = codes, self.active[codes == KEPT]

    def descend_to_leaf(self, has_restore):
        for depth in range(7):
            self.bisect_side(self.d, upper_first=depth == 0)  # the intercept ends in [0, 1]
        if not self.is_sphere:
            for upper_first in (False, True):  # q ends in [1, 2]
                self.bisect_side(self.d + 1, upper_first)
        for depth in range(3):
            for k in range(1, self.d):
                self.bisect_side(k, bool(self.rng.integers(2)))
            self.drop_rows()
            if depth == 0 and has_restore:
                self.nodes.append(RESTORE)
                self.active, self.codes = np.arange(len(self.codes)), 0 * self.codes

    def compute_penalty(self, fraction):
        """At this `fraction` of the radius."""
        return (fraction * self.radius) ** 2 / 2 if self.norm == "l2" else fraction * self.radius

    def compute_relative_radius(self, penalty):
        """The inverse of `compute_penalty`, as an f32."""
        return float(
            np.float32((np.sqrt(2 * penalty) if self.norm == "l2" else penalty) / self.radius)
        )

    def fit_secant(self, lower, upper):
        """A and B of the line A - B / rho that interpolates the penalty at these radii."""
        ends = np.array([lower, upper]) * (1 if lower < upper else [1 - 1e-5, 1 + 1e-5])
        penalties = self.compute_penalty(ends)
        slope = (penalties[1] - penalties[0]) / (1 / ends[0] - 1 / ends[1])
        return penalties[0] + slope / ends[0], slope

    def create_leaf(self, use_bytes, secant=None):
        """A leaf, which is radial if it has the radii `secant`; the bound that it proves; and the
        size of the checker's rounding errors."""
        gamma, w, q, shortfalls = self.evaluate_vertices()
        offset = ONE - 255 + 100 * self.is_hard
        codes = self.rng.integers(200, 256, len(self.active)) * (
            self.rng.random(len(self.active)) < 0.9
        )
        alphas = np.where(codes, ((codes + offset) << 19).astype(np.uint32).view(np.float32), 0)
        if not use_bytes:
            alphas = (alphas * self.rng.uniform(0.9, 1, len(alphas))).astype(np.float32)
        sloped = alphas * shortfalls[:, self.active]
        kappa = [] if self.is_sphere else [self.rng.integers(17) / 16]
        r = q + sum(kappa) * (self.hi[-1] - q)
        if secant:
            plane = (w @ gamma)[:, None] / (self.radius * self.compute_dual_norm(gamma))
            kappa = [float(np.float32(plane.min() / 2.001))]
            r = plane / kappa[0]
        values = np.minimum(self.cap * r, sloped) @ self.costs[self.active]
        values += self.cap * r[:, 0] * self.costs[self.codes == CAPPED].sum()
        values += shortfalls[:, self.codes == SLOPED] @ self.costs[self.codes == SLOPED]
        beta = [0.0625] * self.d * (self.bound is not None)
        if secant:
            intercept, slope = self.fit_secant(*secant)
            values += (intercept * r - slope * q / kappa[0])[:, 0]
            values += sum(beta) / self.d * (w - q * (self.bound or 0)).sum(axis=1)
        elif not self.is_sphere:
            size = self.compute_dual_norm(gamma)
            conjugate = self.radius * size
            if self.form == "C":
                conjugate = size**2 / 2 if self.norm == "l2" else self.radius * max(0, size - 1)
            values += w @ (gamma + (beta or 0)) - q[:, 0] * (
                conjugate + sum(beta) * (self.bound or 0)
            )
        ranges = np.ptp(sloped - self.cap * r, axis=0) @ self.costs[self.active]
        multipliers = [*gamma, *kappa, *beta]
        leaf = (
            encode_byte_leaf(multipliers, offset, codes.tolist())
            if use_bytes
            else encode_float_leaf(multipliers, alphas)
        )
        if secant:
            leaf = convert_to_radial_leaf(leaf, len(multipliers), *secant, cutoff=-100.0)
        return leaf, (values / r[:, 0]).min(), 2.0**-17 * ranges / q.min() + 1e-9


@pytest.mark.parametrize("seed", range(60))
def test_a_random_leaf_proves_the_bound_of_the_formula_and_no_more(seed, path):
    cell = RandomCell(seed)
    cell.descend_to_leaf(has_restore=seed % 2)
    probe = NodeProbe(cell.certificate.with_tree(*cell.nodes), path)
    for use_bytes, is_compiled in product([False, True], repeat=2):
        leaf, bound, tolerance = cell.create_leaf(use_bytes)
        assert probe.is_accepted(leaf, bound - tolerance, is_compiled)
        assert not probe.is_accepted(leaf, bound + 1e-11, is_compiled)


@pytest.mark.parametrize("seed", range(36))
def test_a_random_radial_leaf_proves_the_bound_of_the_formula_and_no_more(seed, path):
    cell = RandomCell(seed, is_radial=True)
    cell.descend_to_leaf(has_restore=seed % 2)
    probe = NodeProbe(cell.certificate.with_tree(*cell.nodes), path)
    for use_bytes, is_compiled in product([False, True], repeat=2):
        radius = float(np.float32(cell.rng.uniform(0.1, 0.5)))
        leaf, bound, tolerance = cell.create_leaf(use_bytes, (radius, radius))
        assert probe.is_accepted(leaf, bound - tolerance, is_compiled)
        assert not probe.is_accepted(leaf, bound + 1e-8, is_compiled)


@pytest.mark.parametrize("seed", [1, 2, 3, 7, 8, 9, 10, 15, 23])
def test_a_random_secant_is_accepted_exactly_if_it_spans_no_level(seed, path):
    cell = RandomCell(seed, is_radial=True)
    cell.descend_to_leaf(has_restore=False)
    probe, step = NodeProbe(cell.certificate.with_tree(*cell.nodes), path), cell.costs.min()
    penalty = cell.compute_penalty(cell.rng.uniform(0.15, 0.4))
    secant = [cell.compute_relative_radius(penalty + offset) for offset in (0, step / 2)]
    leaf, bound, _ = cell.create_leaf(seed % 2, secant)
    for goal in bound + step * np.arange(-1.45, 1.1, 0.2):
        levels = goal - step * np.arange(-1_000, 1_000)
        spans_level = ((penalty <= levels) & (levels <= penalty + step / 2)).any()
        for is_compiled in (False, True):
            assert probe.is_accepted(leaf, goal, is_compiled) == (goal < bound and not spans_level)
