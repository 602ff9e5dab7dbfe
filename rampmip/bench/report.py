"""Writing a benchmark's report: tables, figures, and one page that holds them all."""

from base64 import b64encode
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd

from rampmip.bench import figures, tables
from rampmip.bench.problem_options import describe_options, find_varying_options
from rampmip.bench.results import Benchmark
from rampmip.bench.table_writer import get_column_groups, write_table
from rampmip.errors import InputError
from rampmip.files import PathLike, create_directory, write_text
from rampmip.plots.style import FORMATS, create_figure, save_figure

PAGE = "report.html"
TABLE_NAMES = ("runs", "folds", "summary", "by_options", "instances", "comparison")
FIGURES = {
    "hit_rates": figures.plot_hit_rates,
    "gap_distributions": figures.plot_gap_distributions,
    "quality_profile": figures.plot_quality_profile,
    "time_profile": figures.plot_time_profile,
    "gap_over_time": figures.plot_gap_over_time,
}


def require_inputs_untouched(input_paths: Iterable[PathLike], output_directory: PathLike) -> None:
    """Raise `InputError` if a CSV file of the report would overwrite one of `input_paths`."""
    output_paths = {Path(output_directory, f"{name}.csv").resolve() for name in TABLE_NAMES}
    for path in input_paths:
        if Path(path).resolve() in output_paths:
            raise InputError(f"the report would overwrite {path}; choose another output directory")


def _write_figures(results: Benchmark, directory: Path) -> dict[str, str]:
    """Save each figure in each format, and return the PNG files in base 64."""
    height = max(3.4, 1.0 + 0.3 * len(results.summary))
    for name, plot in FIGURES.items():
        figure, (ax,) = create_figure(size=(7.2, height))
        plot(ax, results)
        for suffix in FORMATS:
            save_figure(figure, directory / f"{name}{suffix}")
    return {name: b64encode((directory / f"{name}.png").read_bytes()).decode() for name in FIGURES}


def _render_page(
    results: Benchmark, printed_tables: dict[str, pd.DataFrame], images: dict[str, str]
) -> str:
    source = files("rampmip.bench").joinpath(f"{PAGE}.jinja").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        results=results,
        session=results.session,
        problem=describe_options(results.by_instance),
        has_varying_options=bool(find_varying_options(results.by_instance)),
        tables=printed_tables,
        failures=tables.create_failure_table(results),
        images=images,
        get_column_groups=get_column_groups,
    )


def write_report(results: Benchmark, output_directory: PathLike) -> None:
    """Write the tables, the figures and report.html.

    Args:
        results: From `benchmark` or `load_benchmark`.
        output_directory: Created if it is missing.
    """
    directory = Path(output_directory)
    create_directory(directory)
    data_tables = {
        "runs": results.runs,
        "folds": results.fold_runs,
        "summary": results.summary.reset_index(),
        "by_options": results.summary_by_options,
        "instances": results.by_instance.reset_index(),
        "comparison": results.comparison.reset_index(),
    }
    printed_tables = {
        "summary": tables.create_summary_table(results),
        "by_options": tables.create_options_table(results),
        "instances": tables.create_instance_table(results),
        "comparison": tables.create_comparison_table(results),
    }
    for name in TABLE_NAMES:
        write_table(directory / f"{name}.csv", data_tables[name])
    for name, table in printed_tables.items():
        for suffix in (".md", ".tex"):
            write_table(directory / f"{name}{suffix}", table, describe_options(results.by_instance))
    page = _render_page(results, printed_tables, _write_figures(results, directory))
    write_text(directory / PAGE, page)
