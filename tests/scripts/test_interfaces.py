from experiments import interfaces


def test_the_best_time_after_the_first_round_is_kept(monkeypatch):
    clock = iter([0, 1, 0, 1, 0, 5, 0, 7, 0, 3, 0, 9])
    monkeypatch.setattr(interfaces.time, "perf_counter", lambda: next(clock))
    assert interfaces.measure_min_seconds([list, list], repeats=2) == [3, 7]


def test_the_table_gives_ratio_and_difference():
    table = interfaces.format_comparisons([interfaces.Comparison("ours", 0.003, "theirs", 0.002)])
    assert table.endswith("| ours | 3.0 | theirs | 2.0 | 1.50 | 1.0 |\n")
