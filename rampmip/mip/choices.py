"""The choices and defaults of `build_model`, importable without Pyomo for `--help`."""

L2_FORMS = ("polyhedral", "quadratic")
TIGHTENINGS = ("none", "lp", "tree")
DEFAULT_ACCURACY = 1e-7
MIN_ACCURACY = 1e-10
# Default integrality tolerances. A file may be read by any solver.
HIGHS_INTEGRALITY_TOLERANCE = 1e-6  # also SCIP's
EXPORT_INTEGRALITY_TOLERANCE = 1e-5  # Gurobi's and GLPK's
