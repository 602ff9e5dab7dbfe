"""Certificates built from docs/certificate-format.md, or parsed to be altered."""

import hashlib
import json
import struct
import zlib
from compression import zstd
from dataclasses import dataclass, replace

import pytest

from rampmip.certificate import checker, fixed_point
from rampmip.certificate.parallel import ParallelChecker

INSIDE, GROUP_SUM, RESTORE, UNCAP = b"\x04", b"\x08", b"\x0d", b"\x13"


def encode_split(k, cut, upper_first=False):
    return struct.pack("<BHd", upper_first, k, cut)


def encode_row_split(i):
    return struct.pack("<BI", 2, i)


def encode_leaf(flags=0, gamma=0.0, alphas=()):
    """For one feature and at most eight rows."""
    pairs = b"".join(struct.pack("<Id", *pair) for pair in alphas)
    return struct.pack("<BBdI", 3, flags, gamma, len(alphas)) + pairs


def encode_precise_leaf(gamma=(0.0, 0.0), alphas=()):
    """For one feature. Each of `alphas` is (row, high, low)."""
    triples = b"".join(struct.pack("<Idd", *triple) for triple in alphas)
    return struct.pack("<BddI", 10, *gamma, len(alphas)) + triples


def encode_objective_limit(value):
    return struct.pack("<Bd", 5, value)


def encode_group(*fractions):
    pairs = b"".join(struct.pack("<Id", *pair) for pair in fractions)
    return struct.pack("<BI", 6, len(fractions)) + pairs


def encode_subset(weight, goal, *factors):
    return struct.pack("<Bdd", 18, weight, goal) + encode_group(*factors)[1:]


def encode_shell(radius, goal):
    return struct.pack("<Bdd", 20, radius, goal)


def encode_cell(bound):
    return struct.pack("<Bd", 7, bound)


def encode_probe(i, level):
    return struct.pack("<BId", 9, i, level)


def encode_floats(numbers):
    return struct.pack(f"<{len(numbers)}f", *numbers)


def encode_facets(lo, hi, is_sphere=False):
    """The last entries of `lo` and `hi` are those of q."""
    return struct.pack(f"<BB{2 * len(lo)}d", 11, is_sphere, *lo, *hi)


def encode_bisection(k, upper_first=False):
    return bytes([12, k + 128 * upper_first])


def encode_drop(codes, gamma=()):
    return b"\x0e" + encode_floats(gamma) + bytes(codes)


def encode_byte_leaf(gamma, offset, codes):
    """In this and the next, `gamma` continues with kappa and beta where they apply."""
    return b"\x0f" + encode_floats(gamma) + struct.pack("<H", offset) + bytes(codes)


def encode_float_leaf(gamma, alphas):
    return b"\x10" + encode_floats([*gamma, *alphas])


def convert_to_radial_leaf(leaf, multiplier_count, lower_radius, upper_radius, cutoff=0.0):
    """The vertex `leaf` with a secant after its `multiplier_count` values of gamma, kappa and beta.
    Its kappa becomes the inner radius."""
    offset, secant = (
        1 + 4 * multiplier_count,
        struct.pack("<ffd", lower_radius, upper_radius, cutoff),
    )
    return bytes([leaf[0] + 6]) + leaf[1:offset] + secant + leaf[offset:]


def encode_enclosing_box(lo, hi):
    return struct.pack(f"<B{2 * len(lo)}d", 17, *lo, *hi)


def encode_block(payload, method=0):
    return struct.pack("<BI", method, len(payload)) + payload


@dataclass(frozen=True)
class Certificate:
    header: dict
    data: bytes
    tree: bytes  # uncompressed
    version: int = 2

    @classmethod
    def from_file(cls, path):
        magic, line, rest = path.read_bytes().split(b"\n", 2)
        header, version = json.loads(line), int(magic.split()[-1])
        size = 8 * header["rows"] * (header["features"] + 2)
        tree, offset = rest[size:] if version == 1 else b"", size
        while version == 2 and offset < len(rest):
            method, length = struct.unpack_from("<BI", rest, offset)
            offset += 5 + length
            tree += (zlib, zstd)[method].decompress(rest[offset - length : offset])
        return cls(header, rest[:size], tree, version)

    def encode_prefix(self):
        """Everything before the tree."""
        return (
            f"rampmip certificate {self.version}\n{json.dumps(self.header)}\n".encode() + self.data
        )

    def __bytes__(self):
        tree = self.tree if self.version == 1 else encode_block(zlib.compress(self.tree))
        return self.encode_prefix() + tree

    def with_header(self, **fields):
        return replace(self, header=self.header | fields)

    def with_options(self, **options):
        return self.with_header(problem=self.header["problem"] | options)

    def with_tree(self, *nodes):
        return replace(self, tree=b"".join(nodes))

    def with_rows(self, *rows):
        """Other data, with the matching hash."""
        data = b"".join(struct.pack(f"<{len(row)}d", *row) for row in rows)
        digest = hashlib.sha256(data).hexdigest()
        return replace(self, data=data).with_header(rows=len(rows), data_sha256=digest)

    def create_tree_checker(self, path, worker_index=0):
        """A checker at the root of the tree. `path` is overwritten."""
        path.write_bytes(bytes(self))
        with path.open("rb") as file:
            claim = checker.Claim(file)
        return checker.TreeChecker(claim, checker.create_grid(claim), worker_index, 1)

    def list_nodes(self, path):
        """The tree's nodes, as the checker delimits them. `path` is overwritten."""
        tree, nodes, offset = self.create_tree_checker(path, worker_index=-1), [], 0
        while offset < len(self.tree):
            tree.state.counters[checker.OFFSET] = offset
            nodes.append(self.tree[offset : offset + tree.find_next_node(self.tree)])
            tree.check_block(nodes[-1])
            offset += len(nodes[-1])
        return nodes


def create_three_node_proof():
    """The example in the manual: t_0 = -w, t_1 = w and |w| <= 2. Its optimum is 1/2."""
    problem = {"loss": "ramp", "norm": "l2", "radius": 2.0, "C": None, "margin": 1.0, "cap": 1.0}
    header = {
        "features": 1,
        "problem": problem | {"fit_intercept": False, "lower": None, "upper": None},
        "source": None,
        "coef": [1.0],
        "intercept": 0.0,
        "lower_bound": 0.5,
        "centre": [0.0],
        "axes": [[0, 0, 1.0]],
        "intercept_unit": 1.0,
        "radius": 2.0,
        "lo": [-2.0],
        "hi": [2.0],
        "precision": 80,
    }
    empty = Certificate(header, b"", b"").with_rows((1, -1, 1), (1, 1, 1))
    return empty.with_tree(encode_split(0, 0.0), encode_leaf(0b10), encode_leaf(0b01))


def check_interpreted(path):
    with path.open("rb") as file:
        return checker.check_certificate(file)


def check_compiled(path, thread_count=2):
    """As `verify` checks a large certificate."""
    parallel = ParallelChecker(thread_count, file_size=10**12, report_progress=bool)
    with path.open("rb") as file:
        return checker.check_certificate(file, check_tree=parallel.check_tree)


class NodeProbe:
    """Visits one more node after the incomplete tree of `certificate`, in either arithmetic."""

    def __init__(self, certificate, path):
        self.tree = tree = certificate.create_tree_checker(path)
        tree.check_block(certificate.tree)
        self.grids = [
            fixed_point.FixedPointGrid(tree.grid, box, is_for_cells).grid
            for box, is_for_cells in ((tree.root_box, False), (tree.facet_box, True))
        ]
        self.workspaces = fixed_point.create_workspaces(tree)

    def skip_node(self, node):
        """Move past `node` without checking it."""
        tree = self.tree
        tree.state = tree.state._replace(worker_index=-1)
        tree.check_block(node)
        tree.state = tree.state._replace(worker_index=0)

    def is_accepted(self, node, goal, is_compiled):
        """Whether `node` is accepted if the claimed bound is `goal`; if `is_compiled`, in 64 bits
        with no fallback."""
        state = self.tree.state
        state.counters[checker.OFFSET] = 0
        trail = state.trail[: state.counters[checker.TRAIL_SIZE] + 1]
        saved = [(array, array.tobytes()) for array in (state.counters, state.region, trail)]
        state.region[checker.GOAL] = goal
        try:
            if is_compiled:
                fixed_point.visit_nodes(*self.grids, state, *self.workspaces, node)
            else:
                self.tree.check_block(node)
        except checker.Rejected, fixed_point.Unconfirmed:
            return False
        finally:
            is_visited = state.counters[checker.OFFSET] == len(node)
            for array, content in saved:
                array.cast("B")[:] = content
        assert is_visited
        return True


def assert_accepted(certificate, path):
    path.write_bytes(bytes(certificate))
    for check in (check_interpreted, check_compiled):
        assert check(path).lower_bound == certificate.header["lower_bound"]


def assert_rejected(forgery, reason, path):
    path.write_bytes(bytes(forgery))
    for check in (check_interpreted, check_compiled):
        with pytest.raises(checker.Rejected, match=reason):
            check(path)
