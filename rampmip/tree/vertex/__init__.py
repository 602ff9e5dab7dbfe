"""The vertex bound on projective boxes. docs/tree.md derives it."""
