import math

import pandas as pd
from experiments.forecasts import Series, compute_forecast_ratio, format_summary, measure_series

from rampmip.model.result import Progress


def test_ratio_uses_the_last_record_before_the_fraction():
    forecasts = {0.5: None, 1.0: 18.0, 1.5: 1.0}
    records = [Progress(seconds, 0, 0.0, 1.0, "tree", each) for seconds, each in forecasts.items()]
    assert compute_forecast_ratio(records, 10.0, 0.12) == 2.0
    assert math.isnan(compute_forecast_ratio(records, 10.0, 0.06))


def test_summary_counts_a_missing_forecast_as_wrong():
    run = measure_series(Series("heart", None, 30, 2.0, {"radius": 1.0}), 1, 0.0, threads=1)
    assert run is not None and run["name"] == "heart-30x13-s1"
    runs = [run, run | {"10%": 3.0}, run | {"10%": 5.0}, run | {"10%": 1.0, "status": "time_limit"}]
    summary = format_summary(pd.DataFrame(runs))
    assert "3 of 4 runs finished" in summary
    assert "after 10%: 1 within a factor of 4, 1 with no forecast" in summary
