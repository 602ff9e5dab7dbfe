"""The local search's hit rate and time against CCCP's, on the library and on fresh instances."""

import click
from experiments.library.recipes import create_fresh_problems

from rampmip.bench import benchmark
from rampmip.bench.table_writer import format_markdown
from rampmip.bench.tables import create_summary_table

LOCAL_SEARCH = "local-search"
METHODS = (LOCAL_SEARCH, "cccp", "cccp-multistart")


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=3, help="Runs on each instance.")
@click.option("--fresh", type=click.IntRange(1), multiple=True, default=(1, 2), help="Data seeds.")
def main(seeds: int, fresh: tuple[int, ...]) -> None:
    problems = {name: each for seed in fresh for name, each in create_fresh_problems(seed).items()}
    for title, instances, limit in (("Library", "all", 0), ("Fresh instances", problems, 60)):
        results = benchmark(
            METHODS, instances, baselines=(), seeds=seeds, proof_limit=limit, progress=True
        )
        total_seconds = results.summary["total_seconds"]
        ratios = total_seconds[LOCAL_SEARCH] / total_seconds
        runs = results.runs.query("method == @LOCAL_SEARCH and proved")
        misses = runs.loc[~runs["hit"], "instance"].value_counts().to_dict()
        print(f"{title}\n\n{format_markdown(create_summary_table(results))}")
        print(f"{LOCAL_SEARCH}: {runs['hit'].sum()} hits in {len(runs)} runs; misses: {misses}")
        print(f"Its total time is that of {ratios['cccp']:.1f} runs of cccp,")
        print(f"and {ratios['cccp-multistart']:.2f} times that of cccp-multistart.\n")


if __name__ == "__main__":
    main()
