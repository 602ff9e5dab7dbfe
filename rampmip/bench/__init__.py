"""Benchmarks of heuristics against proved optima. docs/benchmarking.md is the manual."""

lazy from rampmip.bench.cross_validation import CrossValidation, cross_validate_path
lazy from rampmip.bench.harness import benchmark
lazy from rampmip.bench.library import Instance, load_instances
lazy from rampmip.bench.report import write_report
lazy from rampmip.bench.results import Benchmark, load_benchmark
lazy from rampmip.bench.scoring import BoundViolation

__all__ = [
    "Benchmark",
    "BoundViolation",
    "CrossValidation",
    "Instance",
    "benchmark",
    "cross_validate_path",
    "load_benchmark",
    "load_instances",
    "write_report",
]
