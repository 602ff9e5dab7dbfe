"""Time exact solvers, and measure heuristics' gaps, on reduced formulas of growing size."""

from experiments.growth.command import create_growth_command
from experiments.growth.experiments import FORMULAS

if __name__ == "__main__":
    create_growth_command(FORMULAS, __doc__)()
