"""Reading data files into problems, and saving results."""

from rampmip.data.reading import read_again, read_problem
from rampmip.data.standardization import Standardization

__all__ = ["Standardization", "read_again", "read_problem"]
