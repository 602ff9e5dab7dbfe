import pandas as pd
from experiments.published_bounds import format_summary, read_reference, solve_reference

# Rows at -1 and 1 are separated by w = 1, which costs 1/2.
REFERENCE = """file,C,lower,upper,proved_optimal
pair.csv,1,0.25,1,0
pair.csv,10,0.6,0.6,1
pair.csv,100,0.4,0.4,1
missing.csv,1,0,1,0
"""


def test_summary_counts_contradictions_and_second_call_reuses_records(tmp_path):
    (tmp_path / "pair.csv").write_text("x,y\n-1,-1\n1,1\n")
    (tmp_path / "reference.csv").write_text(REFERENCE)
    rows = read_reference(tmp_path / "reference.csv", ["pair,*"])
    first, second = (
        list(solve_reference(rows, tmp_path, tmp_path / "runs", 60.0, 1, False)) for _ in range(2)
    )
    assert first == second
    assert format_summary(pd.DataFrame(first)).splitlines() == [
        "Proved: 3 of 3 (published: 2)",
        "Either end worse than published: 2",
        "  lower bound: 1 pair,C=10",
        "  predictor: 1 pair,C=100",
        "Mean gap on the 1 runs that they leave open: 0.0% (published: 75.0%)",
        "Contradictions: 2 pair,C=10 pair,C=100",
    ]
