"""Max-Cut as Max-2-SAT."""

from collections.abc import Sequence
from itertools import compress

from rampmip.arrays import Flags
from rampmip.errors import InputError
from rampmip.hardness.formula import Formula


class Graph:
    """An undirected multigraph: each entry of `edges` is a pair of vertices, and counts once."""

    def __init__(self, edges: Sequence[tuple[int, int]]) -> None:
        if not edges:
            raise InputError("the graph has no edges")
        self.edges = tuple(edges)
        self.vertices = tuple(sorted({vertex for edge in edges for vertex in edge}))

    def to_formula(self) -> Formula:
        """Variable j is the side of the j-th vertex; an uncut edge leaves one clause false."""
        variable = {vertex: j for j, vertex in enumerate(self.vertices, start=1)}
        clauses = [(s * variable[u], s * variable[v]) for u, v in self.edges for s in (1, -1)]
        return Formula(len(self.vertices), clauses)

    def partition_vertices(self, assignment: Flags) -> tuple[list[int], list[int]]:
        """The two sides of the cut that `assignment` encodes, the first vertex's side first."""
        is_first = assignment == assignment[0]
        return list(compress(self.vertices, is_first)), list(compress(self.vertices, ~is_first))
