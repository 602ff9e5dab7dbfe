from experiments.robustness import create_robustness_figure, measure_robustness


def test_the_robustness_experiment_compares_with_the_exact_optimum():
    table = measure_robustness([0.1], repeats=2)
    best = table.groupby("kind")["objective"].min()
    exact = table.query("method == 'exact'").set_index("kind")
    assert (exact["objective"] <= best[exact.index] * (1 + 1e-6)).all()
    assert not exact["excess"].any()
    assert exact.loc["flips", "accuracy"] > 0.95
    assert [len(ax.lines) for ax in create_robustness_figure(table).axes] == [7] * 4
