"""Time exact solvers and CCCP as the noise, the radius and the requested accuracy grow."""

from experiments.growth.command import create_growth_command
from experiments.growth.experiments import DIFFICULTY

if __name__ == "__main__":
    create_growth_command(DIFFICULTY, __doc__)()
