"""Forecasts, against the work that the searches really take."""

import numpy as np
import pytest

from rampmip import Problem, load_result, save_result, solve
from rampmip.cli.formatting import format_forecast
from rampmip.cli.progress import format_progress
from rampmip.cli.report import describe_outcome
from rampmip.generators import generate
from rampmip.model.result import Progress
from rampmip.tree.search.forecast import Forecaster


def record_forecasts(monkeypatch, problem, **options):
    """Return the result, and the tree's work and the forecast after each round."""
    records, update_forecast = [], Forecaster.update_forecast

    def record_update(forecaster, *arguments):
        update_forecast(forecaster, *arguments)
        records.append((forecaster._search.state.work, forecaster._run.remaining_work))

    with monkeypatch.context() as context:
        context.setattr(Forecaster, "update_forecast", record_update)
        return solve(problem, **options), records


def test_forecast_is_near_the_work_that_remained(monkeypatch):
    problem = Problem(*generate("brooks-a", 200, 8, 101), radius=3.0)
    result, records = record_forecasts(monkeypatch, problem, threads=1)
    assert result.status == "optimal" and result.remaining_seconds == 0.0
    total_work = records[-1][0]
    ratios = [forecast / (total_work - work) for work, forecast in records if forecast]
    assert len(ratios) >= 3 and 0.2 < np.median(ratios) < 5.0


@pytest.mark.parametrize("thread_count", [1, 2])
def test_forecast_work_repeats_exactly(monkeypatch, thread_count):
    problem = Problem(*generate("brooks-b", 200, 14, 3), radius=3.0)
    options = {"threads": thread_count, "work_limit": 0.25 * thread_count}
    (first, records), (second, repeated) = (
        record_forecasts(monkeypatch, problem, **options) for _ in range(2)
    )
    assert records == repeated and records[-1][1] > 0.0 and first.nodes == second.nodes


def test_intractable_run_gets_advice_and_saves_its_forecast(tmp_path):
    problem = Problem(*generate("brooks-b", 300, 30, 1), radius=3.0)
    result = solve(problem, threads=1, work_limit=0.6)
    report = " ".join(describe_outcome(problem, result))
    assert "out of reach" in report and "--max-features" in report and "--gap" in report
    save_result(result, tmp_path / "result.json")
    loaded = load_result(tmp_path / "result.json")
    assert loaded.remaining_seconds == result.remaining_seconds and loaded.trace == result.trace


def test_run_that_stops_before_a_sample_has_no_forecast():
    problem = Problem(*generate("brooks-b", 200, 14, 3), radius=3.0)
    result = solve(problem, node_limit=50)
    assert result.remaining_seconds is None
    assert "Forecast" not in " ".join(describe_outcome(problem, result))


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (0.01, "about 1 second"),
        (44.0, "about 40 seconds"),
        (200.0, "about 3 minutes"),
        (90_000.0, "about 1 day"),
        (1e10, "about 300 years"),
        (1e21, "over 1,000 years"),
    ],
)
def test_forecast_is_formatted_to_one_digit(seconds, expected):
    assert format_forecast(seconds) == expected
    assert format_progress(Progress(2.0, 5, 0.25, 0.5, "tree", seconds)).endswith(
        f"{expected} left"
    )
