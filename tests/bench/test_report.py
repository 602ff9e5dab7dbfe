import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from rampmip import InputError, Problem, benchmark
from rampmip.bench import figures, load_benchmark, tables, write_report
from rampmip.bench.metrics import compare_paired, compute_wilson_interval
from rampmip.plots.style import create_figure

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "benchmark-v1"
VERSION_2 = VERSION_1.with_name("benchmark-v2")
NAME = "=<b>_a|b & $x^$ 5% \\end"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_records_of_version_1_give_these_gaps():
    """`proved` has the optimum 0.2; `open` lies in [0.1, 0.5] until `good` finds 0.2."""
    results = load_benchmark(VERSION_1)
    runs = results.runs.set_index(["method", "instance"])[["gap_low", "gap_high", "hit"]]
    assert list(runs.loc["good", "proved"]) == [0, 0, True]
    assert list(runs.loc["good", "open"]) == [0, 0.5, False]
    assert list(runs.loc["poor", "open"]) == pytest.approx([0.5, 0.75, False])
    assert list(runs.loc["poor", "proved"]) == [1, 1, False]
    summary = tables.create_summary_table(results).set_index("Method")
    assert list(summary["Hit rate"]) == ["100%", "0%"]
    assert list(summary["Mean gap to best"]) == ["0.0%", "75.0%"]
    assert list(results.summary["mean_gap_high"]) == pytest.approx([0.25, 0.875])
    assert list(summary["Failed"]) == ["0 of 2", "1 of 2"]


def test_records_of_version_1_give_a_report_and_survive_a_new_session(tmp_path, monkeypatch):
    monkeypatch.setattr("rampmip.bench.report.FORMATS", [".png"])
    directory = shutil.copytree(VERSION_1, tmp_path / "out")
    write_report(load_benchmark(directory), directory)
    assert "Problem: not recorded." in (directory / "report.html").read_text("utf-8")
    (table := tmp_path / "table.csv").write_text("instance,w\na,1\n")
    options = {"baselines": (), "proof_limit": 0, "report": False}
    benchmark(table, {"a": Problem([[0], [1]], [0, 1])}, output=directory, **options)
    header, *lines = (directory / "records.jsonl").read_text().splitlines()
    assert '"version": 2' in header
    assert lines[:6] == (VERSION_1 / "records.jsonl").read_text().splitlines()[1:]


def test_records_of_version_2_give_these_statistics():
    """The optimum is 0.2 and the limit 10 s. `anytime` has 0.4 after 1 s and 0.2 after 3 s, and
    test errors of 0.1 and 0.3. `plain` returns 0.25 after 2 s, and fails on one fold."""
    results = load_benchmark(VERSION_2)
    runs = results.runs.set_index("method")
    assert list(runs["primal_integral"]) == pytest.approx([1 + 2 * 0.5, 2 + 8 * 0.2])
    assert list(runs["seconds_to_best"]) == [3, 2]
    assert list(runs["cv_error"]) == pytest.approx([0.2, np.nan], nan_ok=True)
    assert runs.loc["anytime", "cv_error_std"] == pytest.approx(0.02**0.5)
    assert list(results.comparison.loc["anytime", ["wins", "ties", "losses"]]) == [0, 0, 1]
    assert list(tables.create_instance_table(results).iloc[0]) == [
        *("line", "5", "1", "0.200000", "1.50"),
        *("0.00%", "3.00", "20.0 ± 14.1%", "20.00%", "2.00", "n/a"),
    ]
    _, (ax,) = create_figure()
    figures.plot_gap_over_time(ax, results)
    assert np.interp([0.7, 2.0, 5.0], *ax.lines[0].get_data()) == pytest.approx([1, 0.5, 0])


def test_paired_test_has_the_exact_p_value_of_five_wins():
    gaps = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 1e-7])
    assert compare_paired(np.zeros(6), gaps, 1e-5) == pytest.approx((5, 1, 0, 2 / 2**5))
    assert compare_paired(gaps, gaps, 1e-5) == (0, 6, 0, 1.0)


def test_method_keeps_its_style_whatever_its_rank():
    results = load_benchmark(VERSION_1)
    styles = []
    for _ in range(2):
        results.summary = results.summary[::-1]
        _, (ax,) = create_figure()
        figures.plot_quality_profile(ax, results)
        styles.append(
            {line.get_label(): (line.get_color(), line.get_marker()) for line in ax.lines}
        )
    assert styles[0] == styles[1]
    assert styles[0]["good"] != styles[0]["poor"]


def test_profiles_count_failures_against_a_method():
    _, (quality, speed) = create_figure(column_count=2)
    figures.plot_quality_profile(quality, load_benchmark(VERSION_1))
    figures.plot_time_profile(speed, load_benchmark(VERSION_1))
    assert [list(line.get_ydata()) for line in quality.lines] == [[1, 1], [0, 0.5, 0.5]]
    assert [line.get_ydata()[-1] for line in speed.lines] == [1, 0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"version": 1', '"version": 3', "version 1 to 2"), ('"seed"', '"sed"', "corrupt")],
)
def test_other_records_are_refused_and_left_alone(tmp_path, old, new, cause):
    path = shutil.copytree(VERSION_1, tmp_path / "out") / "records.jsonl"
    path.write_text(text := path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        benchmark(output=path.parent)
    assert path.read_text() == text


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_the_interval_is_wilsons(hits):
    expected = binomtest(hits, 20).proportion_ci(method="wilson")
    assert compute_wilson_interval(hits / 20, 20) == pytest.approx(tuple(expected))


@pytest.mark.filterwarnings("error")
def test_names_stay_text_even_when_every_run_fails_and_nothing_is_proved(tmp_path):
    table = tmp_path / "answers.csv"
    table.write_text(f"instance,w\n{NAME},9\n")
    problem = Problem([[0], [1]], [0, 1])
    benchmark({NAME: table}, {NAME: problem}, baselines=(), proof_limit=0, output=tmp_path)

    page = Page(tmp_path / "report.html")
    assert page.texts.count(NAME) == 5
    assert page.tags.count("b") == page.tags.count("img") == 5  # the captions' own
    assert all(link.startswith("data:image/png") for link in page.links)
    assert r"| =\<b\>\_a\|b \& \$x^\$ 5% \\end | 0% |" in (tmp_path / "summary.md").read_text()
    latex = (tmp_path / "summary.tex").read_text()
    assert r"\_a\textbar{}b \& \$x\textasciicircum{}\$ 5\% \textbackslash{}end &" in latex
    for name in ("runs.csv", "summary.csv"):
        assert set(pd.read_csv(tmp_path / name)["method"]) == {"'" + NAME}
    assert pd.read_csv(tmp_path / "instances.csv").columns[-1] == f"'{NAME} seconds"
    assert "Mean gap to best" in page.texts and "Hit rate" not in page.texts
    assert len([*tmp_path.glob("*.pdf")]) == len([*tmp_path.glob("*.png")]) == 5
