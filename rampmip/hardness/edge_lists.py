"""Graphs as edge lists: plain, CSV, DIMACS and rudy."""

import re
from collections import Counter
from typing import NamedTuple

from rampmip.data.opening import prefix_errors_with_path
from rampmip.errors import InputError
from rampmip.files import PathLike
from rampmip.hardness.formula import ROWS_PER_CLAUSE, require_reducible
from rampmip.hardness.graphs import Graph
from rampmip.hardness.lines import Lines, parse_integer, read_lines
from rampmip.model.validation import MAX_ROWS

_COMMENT = r"%.*|#(?!N/A|[A-Z/0]+[!?]).*|^c(\s.*|$)"  # but not a spreadsheet's #DIV/0!
# Also a DIMACS graph's problem line, node lines and edge tags; CSV's punctuation; and NetworkX's
# empty attributes.
_IGNORED = re.compile(_COMMENT + r'|^[pn]\s.*|^e\s|[,;"]|\{\}$')
MAX_LINES = MAX_ROWS // ROWS_PER_CLAUSE  # an edge is two clauses, and can take two lines


class _Record(NamedTuple):
    line_number: int
    tokens: list[str]

    def parse_integers(self) -> list[int]:
        return [parse_integer(token, self.line_number) for token in self.tokens]


def _split_records(lines: Lines) -> tuple[list[_Record], bool]:
    """The tokens of each line that has any, and whether the file is in the DIMACS format."""
    records: list[_Record] = []
    is_dimacs = False
    for number, line in lines:
        if re.match(r"p\s+w?cnf|%%MatrixMarket", line):
            raise InputError(f"line {number}: this is a formula or a matrix, not a graph's edges")
        is_dimacs |= bool(re.match(r"[pe]\s", line))
        if tokens := _IGNORED.sub(" ", line).split():
            if len(tokens) not in (2, 3):
                raise InputError(f"line {number}: expected two vertices and at most a weight")
            records.append(_Record(number, tokens))
        if len(records) > MAX_LINES:
            raise InputError(f"more than {MAX_LINES:,} edges are too many to reduce")
    return records, is_dimacs


def _detect_size_line(first: _Record, edges: list[_Record]) -> bool:
    """Whether `first` holds the counts of `edges`. Raise if it could equally be an edge."""
    *vertex_counts, edge_count = first.parse_integers()
    vertices = {vertex for edge in edges for vertex in edge.parse_integers()[:2]}
    if not (
        len(set(vertex_counts)) == 1  # a matrix's size line repeats it
        and len(edges) in (edge_count, 2 * edge_count)
        and 0 < len(vertices) <= vertex_counts[0]
        and max(vertices) <= vertex_counts[0]
    ):
        return False
    if len(first.tokens) == len(edges[0].tokens):
        raise InputError(
            f"line {first.line_number}: {' '.join(first.tokens)!r} is either an edge or the counts "
            "of vertices and edges; pass --size-line or --no-size-line (size_line= in Python)"
        )
    return True


def _select_edges(records: list[_Record], is_dimacs: bool, size_line: bool | None) -> list[_Record]:
    """`records` without a heading or a size line."""
    if not records:
        return records
    first, rest = records[0], records[1:]
    has_heading = all(token[0].isalpha() for token in first.tokens)  # such as source,target
    if has_heading and "weight" in " ".join(first.tokens[:2]).lower():
        raise InputError(f"line {first.line_number}: the weight must be the last column")
    if size_line is None:
        size_line = not (has_heading or is_dimacs) and _detect_size_line(first, rest)
    columns = rest if size_line else records
    for record in columns:
        if len(record.tokens) != len(columns[0].tokens):
            raise InputError(
                f"line {record.line_number} has {len(record.tokens)} entries but line "
                f"{columns[0].line_number} has {len(columns[0].tokens)}; remove any column of row "
                "numbers, or pass --size-line to skip a first line with the graph's size"
            )
    return rest if has_heading or size_line else records


def _sum_weights(edges: list[_Record], is_dimacs: bool) -> Counter[tuple[int, int]]:
    """The weight of each undirected edge. Its two directions are one edge in a DIMACS file, and
    in any file that lists every edge both ways."""
    weights: Counter[tuple[int, int]] = Counter()
    for edge in edges:
        u, v, weight = [*edge.parse_integers(), 1][:3]
        if weight < 1:
            raise InputError(f"line {edge.line_number}: a weight must be at least 1, not {weight}")
        weights[u, v] += weight
    if not is_dimacs and any(weight != weights[v, u] for (u, v), weight in weights.items()):
        return weights
    merged: Counter[tuple[int, int]] = Counter()
    for u, v in weights:
        if (v, u) not in merged:
            merged[u, v] = max(weights[u, v], weights[v, u])
    return merged


def read_edge_list(path: PathLike, size_line: bool | None = None) -> Graph:
    """Read lines of `u v` or `u v weight`, or a DIMACS graph. A weight repeats its edge.

    Args:
        path: The file.
        size_line: Whether the first line holds the counts of vertices and edges. None detects that,
            and raises InputError if the line could be either.
    """
    with prefix_errors_with_path(path):
        records, is_dimacs = _split_records(read_lines(path))
        weights = _sum_weights(_select_edges(records, is_dimacs, size_line), is_dimacs)
        if weights:
            vertex_count = len({vertex for edge in weights for vertex in edge})
            require_reducible(vertex_count, 2 * weights.total())
        return Graph(list(weights.elements()))
