"""Compare the forecasts of the remaining time with the time that the runs took. Each series of
problems grows until a run takes --min-seconds. The ratios are forecast / actual."""

import click
import pandas as pd
from experiments.forecasts import SERIES, format_summary, measure_series


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--seed", "seeds", type=click.IntRange(0), multiple=True, default=(1, 2))
@click.option("--min-seconds", type=click.FloatRange(0), default=5.0)
@click.option("--time-limit", type=click.FloatRange(0, min_open=True), default=40.0)
@click.option("--threads", type=click.IntRange(1), default=1)
def main(seeds: tuple[int, ...], min_seconds: float, time_limit: float, threads: int) -> None:
    runs = []
    for seed in seeds:
        for series in SERIES:
            run = measure_series(series, seed, min_seconds, time_limit=time_limit, threads=threads)
            if run is not None:
                runs.append(run)
                print(pd.DataFrame([run]).to_string(index=False, float_format="%.3g"), flush=True)
    print(f"\n{format_summary(pd.DataFrame(runs))}")


if __name__ == "__main__":
    main()
