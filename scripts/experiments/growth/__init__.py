"""Experiments on how the time of an exact solve grows. docs/hardness.md shows their results."""
