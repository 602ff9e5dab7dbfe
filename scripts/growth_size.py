"""Time exact solvers and CCCP as the rows grow, and as the features do."""

from experiments.growth.command import create_growth_command
from experiments.growth.experiments import SIZE

if __name__ == "__main__":
    create_growth_command(SIZE, __doc__)()
