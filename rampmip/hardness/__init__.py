"""The reduction from Max-2-SAT that makes ramp-loss minimisation NP-hard, as running code."""

from rampmip.hardness.decision import RoundTrip, round_trip
from rampmip.hardness.dimacs import read_dimacs, write_dimacs
from rampmip.hardness.edge_lists import read_edge_list
from rampmip.hardness.formula import Formula
from rampmip.hardness.generators import planted_formula, random_formula
from rampmip.hardness.graphs import Graph
from rampmip.hardness.reduction import decode_assignment, encode_assignment, reduce_formula

__all__ = [
    "Formula",
    "Graph",
    "RoundTrip",
    "decode_assignment",
    "encode_assignment",
    "planted_formula",
    "random_formula",
    "read_dimacs",
    "read_edge_list",
    "reduce_formula",
    "round_trip",
    "write_dimacs",
]
